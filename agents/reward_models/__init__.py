"""Estimates of the env rewards that were not seen."""
