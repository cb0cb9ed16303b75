"""Choosing each agent's settings on some seeds, and scoring them on others."""
