"""From a cell's words to its env, agent and plug-ins."""
