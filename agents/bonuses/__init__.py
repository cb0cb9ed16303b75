"""Bonuses, and the Gymnasium wrappers that add them to the reward."""
