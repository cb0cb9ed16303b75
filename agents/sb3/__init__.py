"""Plug-ins for Stable-Baselines3. They need the [deep] extra."""

from agents.core import checks

checks.import_extra("stable_baselines3", "deep")

from agents.sb3.algorithms import with_explorer  # noqa: E402
from agents.sb3.callback import ExplorationCallback  # noqa: E402
from agents.sb3.checkpoint import load_checkpoint, save_checkpoint  # noqa: E402
from agents.sb3.vec_bonus import VecBonus  # noqa: E402
from agents.sb3.vector_adapter import VectorEnvAdapter  # noqa: E402

__all__ = [
    "ExplorationCallback",
    "VecBonus",
    "VectorEnvAdapter",
    "load_checkpoint",
    "save_checkpoint",
    "with_explorer",
]
