"""One file for each algorithm, with its `act` and `update` kernels."""
