"""Tabular agents, and exploration plug-ins for any agent. `agents.sb3` has those for SB3."""

from agents.bonuses.base import Bonus
from agents.bonuses.constant import ConstantBonus
from agents.bonuses.count import CountBonus
from agents.bonuses.rnd import RNDBonus
from agents.bonuses.vector import VectorBonusWrapper
from agents.bonuses.wrapper import BonusWrapper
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

__all__ = [
    "AgentCentred",
    "Bonus",
    "BonusWrapper",
    "ConstantBonus",
    "CountBonus",
    "Demonstration",
    "Demonstrations",
    "DirectedExplorer",
    "EnsembleRewardModel",
    "Episode",
    "ExploreWrapper",
    "Explorer",
    "ExponentialDecay",
    "FileFormatError",
    "Guide",
    "GuideExplorer",
    "InverseSqrtDecay",
    "LinearDecay",
    "NetworkRewardModel",
    "NeuralExplorer",
    "PlannerExplorer",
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
