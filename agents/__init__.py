"""Tabular agents, and exploration plug-ins for any agent. `agents.sb3` has those for SB3."""

import importlib.util
from typing import TYPE_CHECKING, Any

from agents.bonuses.base import Bonus
from agents.bonuses.constant import ConstantBonus
from agents.bonuses.count import CountBonus
from agents.bonuses.registry import WITH_TORCH
from agents.bonuses.rnd import RNDBonus
from agents.bonuses.simhash import HashBonus
from agents.bonuses.vector import VectorBonusWrapper
from agents.bonuses.wrapper import BonusWrapper
from agents.core.registry import imported
from agents.core.schedules import ExponentialDecay, InverseSqrtDecay, LinearDecay
from agents.core.storage import FileFormatError
from agents.core.transitions import Transition, Transitions
from agents.evaluation.exact import optimal_return, policy_return
from agents.explorers.base import Explorer
from agents.explorers.directed import DirectedExplorer
from agents.explorers.guided import GuideExplorer
from agents.explorers.neural import NeuralExplorer
from agents.explorers.planner import PlannerExplorer
from agents.explorers.wrapper import ExploreWrapper
from agents.guides.base import Guide
from agents.networks import make_encoder
from agents.registry import load_agent, make_agent
from agents.reward_models.base import RewardModel
from agents.reward_models.ensemble import EnsembleRewardModel
from agents.reward_models.network import NetworkRewardModel
from agents.reward_models.table import TableRewardModel
from agents.reward_models.wrapper import RewardModelWrapper
from agents.smtw.bonus import SmtWBonus
from agents.smtw.demonstrations import Demonstration, Demonstrations, Episode
from agents.smtw.minari_io import from_minari, to_minari
from agents.smtw.recording import record_demonstration
from agents.smtw.training import train_bonus
from agents.smtw.transforms import AgentCentred, Symmetry, grid_symmetries

if TYPE_CHECKING:
    from agents.bonuses.deep.base import NetworkBonus
    from agents.bonuses.deep.disagreement import DisagreementBonus
    from agents.bonuses.deep.e3b import E3BBonus
    from agents.bonuses.deep.etd import ETDBonus
    from agents.bonuses.deep.icm import ICMBonus
    from agents.bonuses.deep.ngu import NGUBonus
    from agents.bonuses.deep.noveld import NovelDBonus
    from agents.bonuses.deep.re3 import RE3Bonus
    from agents.bonuses.deep.ride import RIDEBonus

__all__ = [
    "AgentCentred",
    "Bonus",
    "BonusWrapper",
    "ConstantBonus",
    "CountBonus",
    "Demonstration",
    "Demonstrations",
    "DirectedExplorer",
    "DisagreementBonus",
    "E3BBonus",
    "ETDBonus",
    "EnsembleRewardModel",
    "Episode",
    "ExploreWrapper",
    "Explorer",
    "ExponentialDecay",
    "FileFormatError",
    "Guide",
    "GuideExplorer",
    "HashBonus",
    "ICMBonus",
    "InverseSqrtDecay",
    "LinearDecay",
    "NGUBonus",
    "NetworkBonus",
    "NetworkRewardModel",
    "NeuralExplorer",
    "NovelDBonus",
    "PlannerExplorer",
    "RE3Bonus",
    "RIDEBonus",
    "RNDBonus",
    "RewardModel",
    "RewardModelWrapper",
    "SmtWBonus",
    "Symmetry",
    "TableRewardModel",
    "Transition",
    "Transitions",
    "VectorBonusWrapper",
    "from_minari",
    "grid_symmetries",
    "load_agent",
    "make_agent",
    "make_encoder",
    "optimal_return",
    "policy_return",
    "record_demonstration",
    "to_minari",
    "train_bonus",
]


def __getattr__(name: str) -> Any:
    if name == "plots":  # it loads matplotlib
        return importlib.import_module(f"{__name__}.plots")
    if name not in WITH_TORCH:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    if importlib.util.find_spec("torch") is None:  # so that `from agents import *` still works
        return lambda *given, **named: imported(WITH_TORCH[name])
    return imported(WITH_TORCH[name])
