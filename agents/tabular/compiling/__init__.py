"""How kernels are compiled and cached. Nothing else knows numba's internals."""
