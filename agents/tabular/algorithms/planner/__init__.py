"""The planner, our own agent. docs/planner.md states the algorithm."""
