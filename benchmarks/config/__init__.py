"""From an experiment file to cells: one env and one agent each."""
