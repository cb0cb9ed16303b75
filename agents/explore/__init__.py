"""Exploring for a learner: who acts, what is imitated, and the one driver of both."""
