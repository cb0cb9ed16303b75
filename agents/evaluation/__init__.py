"""Exact returns, and records of a run."""
