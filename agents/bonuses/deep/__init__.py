"""Bonuses with torch networks, one file each. `agents` imports them when first asked for."""

from agents.core import checks

checks.import_extra("torch", "deep")
