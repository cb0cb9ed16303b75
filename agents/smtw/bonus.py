"""A trained Show me the Way network as a bonus, or as a guide."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from agents.bonuses.base import Bonus
from agents.core import checks, storage
from agents.core.observations import array_shape, as_array, require_arrays
from agents.core.plugin import Transition
from agents.smtw.architecture import Architecture
from agents.smtw.inference import Inference

PRETRAINED = Path(__file__).parent / "pretrained"


@dataclass
class _History:
    memory: np.ndarray
    previous_action: int = -1
    just_won: bool = False
    rated: tuple[Any, np.ndarray, np.ndarray] | None = None  # observation, values, next memory


class SmtWBonus(Bonus):
    """B(h, a): how well an action continues the demonstrated way of exploring.

    Get one from `pretrained`, `load` or `train_bonus`. Each env has its own history, which spans
    episodes unless `episodic`. In a monitored env the network sees the env's part alone.

    Args:
        model: The architecture, weights and training record.
        transform: The observation transform used in training. By default, the env's view of the
            same name.
        encoder: The torch module, if the network was trained with a custom encoder.
    """

    def __init__(
        self,
        model: Mapping[str, Any],
        *,
        transform: Callable[[np.ndarray], np.ndarray] | None = None,
        encoder: Any = None,
        episodic: bool = False,
        decay: Callable[[int], float] | None = None,
    ) -> None:
        super().__init__(decay=decay)
        self.settings.pop("transform", None)  # the model names it
        self.model, self._transform = model, transform
        self._episodic = checks.flag("episodic", episodic)
        self._network = Inference(Architecture(**model["architecture"]), model["weights"], encoder)
        self._shape = tuple(model["observation_shape"])
        self._histories: dict[int, _History] = {}
        self._origin = "the bonus"

    @classmethod
    def pretrained(cls, name: str, **settings: Any) -> Self:
        """A bonus that ships with the package, such as "keysdoors-5"."""
        checks.one_of("pretrained bonus", name, pretrained_names())
        return cls.load(PRETRAINED / f"{name}.safetensors", **settings)

    def restore(self, path: storage.PathLike, tree: Mapping[str, Any]) -> None:
        self._origin = str(path)
        super().restore(path, tree)

    def setup(self) -> None:
        spec, n_actions = self.layout, self._network.architecture.n_actions
        spec.require_discrete_actions("SmtWBonus")
        require_arrays(spec.observation_space, "SmtWBonus")
        trained_for = self._shape, n_actions
        whole = array_shape(spec.observation_space), spec.n_actions
        self._sees_env_part = whole != trained_for
        self._space = spec.env_observation_space if self._sees_env_part else spec.observation_space
        self._actions_each = spec.factors.monitor_actions if self._sees_env_part else 1
        if (array_shape(self._space), spec.n_actions // self._actions_each) != trained_for:
            raise ValueError(
                f"{self._origin} was trained for observations of shape {self._shape} and "
                f"{n_actions} actions, but this env has {spec.observation_space} and "
                f"{spec.n_actions} actions"
            )
        if (name := self.model["transform"]) and self._transform is None:
            if name not in spec.views:
                raise ValueError(
                    f"{self._origin} was trained with the transform {name}, which this env does "
                    "not offer; pass it as transform= when loading"
                )
            self._transform = spec.views[name]

    def action_values(self, slot: int, observation: Any) -> np.ndarray:
        """B(h, ·) for the history in `slot`, if it now reaches `observation`."""
        history = self._history(slot)
        seen = self.layout.env_observation(observation) if self._sees_env_part else observation
        inputs = as_array(self._space, seen)
        if self._transform is not None:
            inputs = np.asarray(self._transform(inputs))
        values, memory = self._network.step(
            inputs, history.previous_action, history.just_won, history.memory
        )
        if self._actions_each > 1:
            values = values.repeat(self._actions_each)
        history.rated = observation, values, memory
        return values

    def compute(self, transitions: Sequence[Transition]) -> list[float]:
        return [self._rated(step)[1].item(step.action) for step in transitions]

    def follow(self, transitions: Sequence[Transition]) -> None:
        for step in transitions:
            action = step.action // self._actions_each
            self._histories[step.slot] = _History(self._rated(step)[2], action, step.success)
            if self._episodic and (step.terminated or step.truncated):
                self.restart(step.slot)

    def restart(self, slot: int) -> None:
        self._histories.pop(slot, None)

    def copy_history(self, source: int, target: int) -> None:
        """Give slot `target` the history of slot `source`."""
        self._histories[target] = replace(self._history(source), rated=None)

    def _history(self, slot: int) -> _History:
        if slot not in self._histories:
            self._histories[slot] = _History(self._network.blank_memory())
        return self._histories[slot]

    def _rated(self, step: Transition) -> tuple[Any, np.ndarray, np.ndarray]:
        history = self._history(step.slot)
        if history.rated is None or history.rated[0] is not step.observation:
            self.action_values(step.slot, step.observation)
        assert history.rated is not None
        return history.rated

    def state_dict(self) -> dict[str, Any]:
        each = self._histories.items()
        return {"histories": [(slot, h.memory, h.previous_action, h.just_won) for slot, h in each]}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        blank = self._network.blank_memory()
        self._histories = {
            slot: _History(storage.same_shape("a memory", memory, blank), int(action), bool(won))
            for slot, memory, action, won in state["histories"]
        }


def pretrained_names() -> list[str]:
    return sorted(path.stem for path in PRETRAINED.glob("*.safetensors"))
