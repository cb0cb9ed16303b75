"""Cells: a division of any observation space, found from the observations themselves."""
