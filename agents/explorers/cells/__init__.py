"""S-functions on a graph of cells, which the explorer finds for itself."""
