"""Tabular agents, and exploration plug-ins for any agent. `agents.sb3` has those for SB3."""

from agents.bonuses.base import Bonus
from agents.bonuses.constant import ConstantBonus
from agents.bonuses.count import CountBonus
from agents.bonuses.rnd import RNDBonus
from agents.bonuses.schedules import ExponentialDecay, InverseSqrtDecay, LinearDecay
from agents.bonuses.vector import VectorBonusWrapper
from agents.bonuses.wrapper import BonusWrapper
from agents.core.plugin import Transition
from agents.core.storage import FileFormatError
from agents.evaluation.exact import optimal_return, policy_return
from agents.explorers.base import Explorer
from agents.explorers.guided import GuideExplorer
from agents.explorers.tabular import DirectedExplorer, PlannerExplorer
from agents.explorers.wrapper import ExploreWrapper
from agents.reward_models.base import NetworkRewardModel, TableRewardModel
from agents.reward_models.wrapper import RewardModelWrapper
from agents.smtw.bonus import SmtWBonus
from agents.smtw.demonstrations import Demonstrations
from agents.smtw.minari_io import from_minari, to_minari
from agents.smtw.recording import record_demonstration
from agents.smtw.training import train_bonus
from agents.tabular.registry import load_agent, make_agent

__all__ = [
    "Bonus",
    "BonusWrapper",
    "ConstantBonus",
    "CountBonus",
    "Demonstrations",
    "DirectedExplorer",
    "ExploreWrapper",
    "Explorer",
    "ExponentialDecay",
    "FileFormatError",
    "GuideExplorer",
    "InverseSqrtDecay",
    "LinearDecay",
    "NetworkRewardModel",
    "PlannerExplorer",
    "RNDBonus",
    "RewardModelWrapper",
    "SmtWBonus",
    "TableRewardModel",
    "Transition",
    "VectorBonusWrapper",
    "from_minari",
    "load_agent",
    "make_agent",
    "optimal_return",
    "policy_return",
    "record_demonstration",
    "to_minari",
    "train_bonus",
]
