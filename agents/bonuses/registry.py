"""The bonuses by name."""

from agents.core.registry import Registry

BONUSES = Registry(
    "bonus",
    {
        "constant": "agents.bonuses.constant:ConstantBonus",
        "count": "agents.bonuses.count:CountBonus",
        "count-episodic": "agents.bonuses.count:episodic_count",
        "hash": "agents.bonuses.simhash:HashBonus",
        "disagreement": "agents.bonuses.deep.disagreement:DisagreementBonus",
        "e3b": "agents.bonuses.deep.e3b:E3BBonus",
        "etd": "agents.bonuses.deep.etd:ETDBonus",
        "icm": "agents.bonuses.deep.icm:ICMBonus",
        "ngu": "agents.bonuses.deep.ngu:NGUBonus",
        "ngu-episodic": "agents.bonuses.deep.ngu:episodic_part",
        "noveld": "agents.bonuses.deep.noveld:NovelDBonus",
        "re3": "agents.bonuses.deep.re3:RE3Bonus",
        "ride": "agents.bonuses.deep.ride:RIDEBonus",
        "rnd": "agents.bonuses.rnd:RNDBonus",
        "smtw": "agents.smtw.bonus:SmtWBonus",
    },
)
