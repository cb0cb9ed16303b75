"""Guides, which rate actions before the step, and how far to trust one."""
