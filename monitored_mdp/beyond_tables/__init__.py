"""Envs that offer no state indices: a continuous maze, a grid seen as pictures, and a garden."""
