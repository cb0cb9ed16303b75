"""A learned model of the env, and the policies that are trained in it."""
