"""Performing and scoring runs, on this machine or on a cluster."""
