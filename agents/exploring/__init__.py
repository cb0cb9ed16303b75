"""Exploring for a learner: an explorer, a schedule of who plays, and teaching. No framework."""
