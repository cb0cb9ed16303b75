"""A folder of results."""
