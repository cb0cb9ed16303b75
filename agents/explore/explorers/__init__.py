"""Explorers, which pick actions in place of the agent."""
