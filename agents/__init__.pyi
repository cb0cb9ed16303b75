from .analysis.diagnosis.report import Diagnosis, diagnose
from .analysis.exact import optimal_return, policy_return
from .bonuses.base import Bonus
from .bonuses.constant import ConstantBonus
from .bonuses.count import CountBonus
from .bonuses.deep.base import NetworkBonus
from .bonuses.deep.disagreement import DisagreementBonus
from .bonuses.deep.e3b import E3BBonus
from .bonuses.deep.etd import ETDBonus
from .bonuses.deep.icm import ICMBonus
from .bonuses.deep.ngu import NGUBonus
from .bonuses.deep.noveld import NovelDBonus
from .bonuses.deep.re3 import RE3Bonus
from .bonuses.deep.ride import RIDEBonus
from .bonuses.guides import Guide
from .bonuses.rnd import RNDBonus
from .bonuses.simhash import HashBonus
from .build import load_agent, make_agent
from .core.decay import ExponentialDecay, InverseSqrtDecay, LinearDecay
from .core.transitions import Transition, Transitions
from .explore.explorers.auto import AutoExplorer
from .explore.explorers.base import Explorer
from .explore.explorers.directed import DirectedExplorer
from .explore.explorers.guided import GuideExplorer
from .explore.explorers.model import ModelExplorer
from .explore.explorers.neural import NeuralExplorer
from .explore.explorers.planner import PlannerExplorer
from .explore.settings import ExplorationSettings
from .io.storage import FileFormatError
from .networks import make_encoder
from .rewards.base import RewardModel
from .rewards.ensemble import EnsembleRewardModel
from .rewards.network import NetworkRewardModel
from .rewards.table import TableRewardModel
from .smtw.bonus import SmtWBonus
from .smtw.demonstrations import Demonstration, Demonstrations, Episode
from .smtw.minari_io import from_minari, to_minari
from .smtw.nearest import NearestStepBonus
from .smtw.recording import record_demonstration
from .smtw.training import train_bonus
from .smtw.transforms import AgentCentred, Symmetry, grid_symmetries
from .wrappers.bonus import BonusWrapper
from .wrappers.explore import ExploreWrapper
from .wrappers.query import QueryWrapper
from .wrappers.reward_model import RewardModelWrapper
from .wrappers.vector_bonus import VectorBonusWrapper
from .wrappers.vector_explore import VectorExploreWrapper

__all__ = [
    "AgentCentred",
    "AutoExplorer",
    "Bonus",
    "BonusWrapper",
    "ConstantBonus",
    "CountBonus",
    "Demonstration",
    "Demonstrations",
    "Diagnosis",
    "DirectedExplorer",
    "DisagreementBonus",
    "E3BBonus",
    "ETDBonus",
    "EnsembleRewardModel",
    "Episode",
    "ExplorationSettings",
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
    "ModelExplorer",
    "NGUBonus",
    "NearestStepBonus",
    "NetworkBonus",
    "NetworkRewardModel",
    "NeuralExplorer",
    "NovelDBonus",
    "PlannerExplorer",
    "QueryWrapper",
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
    "VectorExploreWrapper",
    "diagnose",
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
