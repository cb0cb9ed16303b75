"""The bonuses by name."""

from agents.core.registry import Registry

BONUSES = Registry(
    "bonus",
    {
        "constant": "agents.bonuses.constant:ConstantBonus",
        "count": "agents.bonuses.count:CountBonus",
        "rnd": "agents.bonuses.rnd:RNDBonus",
        "smtw": "agents.smtw.bonus:SmtWBonus",
    },
)
