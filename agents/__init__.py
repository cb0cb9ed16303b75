"""Tabular agents, and exploration plug-ins for any agent."""

from agents.exact import optimal_return, policy_return
from agents.tabular.registry import load_agent, make_agent

__all__ = ["load_agent", "make_agent", "optimal_return", "policy_return"]
