"""The Gymnasium wrappers that hold plug-ins, for single envs and for vector envs."""
