"""Rewards that are not always seen: models that estimate them, and queries for labels."""
