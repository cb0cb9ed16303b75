"""Scoring, recording, diagnosing and drawing a run. Nothing that learns imports this."""
