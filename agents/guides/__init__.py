"""Guides, which rate actions before the step."""
