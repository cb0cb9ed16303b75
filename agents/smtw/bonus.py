"""A trained Show me the Way network as a bonus, or as a guide."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Self

import numpy as np
from gymnasium import spaces

from agents.bonuses.base import Bonus, Schedule
from agents.core import checks, storage
from agents.core.env_spec import EnvSpec
from agents.core.indices import env_part
from agents.core.observations import array_shape, as_array, as_arrays, in_order_of, require_arrays
from agents.core.stored_spaces import space_from_tree
from agents.core.transitions import Transition, Transitions
from agents.smtw.architecture import Architecture
from agents.smtw.histories import Histories
from agents.smtw.inference import Inference
from agents.smtw.transforms import AgentCentred

PRETRAINED = Path(__file__).parent / "pretrained"
_FOR_ANY_AGENT = "keysdoors-{size}-recovering"
_FEWEST_AT_ONCE = 32  # envs, below which products of matrices save nothing


class SmtWBonus(Bonus):
    """B(h, a): how well an action continues the demonstrated way of exploring.

    From Hussenot et al., "Show me the Way" (AAMAS 2021). Get one from `pretrained`, `load` or
    `train_bonus`. Each env has its own history. In a monitored env the network sees the env's part.

    Args:
        model: The architecture, weights and training record; or the name of shipped ones. By
            default, the shipped ones that suit the env.
        transform: The observation transform used in training. By default, the env's view of the
            same name.
        encoder: A torch module like the one that it was trained with, if that was your own.
        episodic: Start a new history with each episode. By default, if each demonstration did.
        decay: A schedule, as for `Bonus`.

    Example:
        >>> env = agents.BonusWrapper(gym.make("KeysDoors-5-v0"), agents.SmtWBonus())
        >>> _ = env.reset(seed=0)
        >>> env.step(6)[4]["bonus"] < -5  # the demonstrator never waits
        True
    """

    def __init__(
        self,
        model: Mapping[str, Any] | str | None = None,
        *,
        transform: Callable[[np.ndarray], np.ndarray] | None = None,
        encoder: Any = None,
        episodic: bool | None = None,
        decay: Schedule = None,
    ) -> None:
        super().__init__(decay=decay)
        self.settings.pop("transform", None)  # the model names it
        self._transform, self._encoder = transform, encoder
        self._episodic = None if episodic is None else checks.flag("episodic", episodic)
        # What was last rated, by slot or as a whole batch; its values; and the next memory.
        self._rated: dict[int, tuple[Any, np.ndarray, np.ndarray]] = {}
        self._rated_batch: tuple[Transitions, np.ndarray, np.ndarray] | None = None
        self._origin = "the bonus"
        self.model: Mapping[str, Any] = {}
        if model is not None:
            self._use(self.pretrained(model).model if isinstance(model, str) else model)

    def _use(self, model: Mapping[str, Any]) -> None:
        self.model = self.settings["model"] = model
        architecture = Architecture(**model["architecture"])
        self._network = Inference(architecture, model["weights"], self._encoder)
        self._histories = Histories(self._network.blank_memory())
        self._shape = tuple(model["observation_shape"])
        if self._episodic is None:
            self._episodic = bool(model.get("episodic"))
        if self._transform is None and model.get("centring"):
            self._transform = AgentCentred(**model["centring"])

    @classmethod
    def pretrained(cls, name: str, **settings: Any) -> Self:
        """A bonus that ships with the package.

        Args:
            name: One that `explore-gym list` prints, such as "keysdoors-5-recovering".
            settings: Other arguments of the class.
        """
        checks.one_of("pretrained bonus", name, pretrained_names())
        return cls.load(PRETRAINED / f"{name}.safetensors", **settings)

    @property
    def patience(self) -> int | None:
        """The steps within which it should lead to a win, where its demonstrations say."""
        return self.model.get("patience")

    def restore(self, path: storage.PathLike, tree: Mapping[str, Any]) -> None:
        self._origin = str(path)
        super().restore(path, tree)

    def adapt(self, spec: EnvSpec) -> EnvSpec:
        wants_pictures = spec.pictures and (not self.model or spec.pictures[0].shape == self._shape)
        return spec.with_pictures() if wants_pictures else spec

    def setup(self) -> None:
        spec = self.layout
        spec.require_discrete_actions("SmtWBonus")
        require_arrays(spec.observation_space, "SmtWBonus")
        if not self.model:
            self._use(self.pretrained(shipped_for(spec)).model)
        trained_for = self._shape, self._network.architecture.n_actions
        self._sees_env_part = (array_shape(spec.observation_space), spec.n_actions) != trained_for
        self._space = spec.env_observation_space if self._sees_env_part else spec.observation_space
        self._actions_each = spec.factors.monitor_actions if self._sees_env_part else 1
        if (array_shape(self._space), spec.n_actions // self._actions_each) != trained_for:
            raise ValueError(
                f"{self._origin} was trained for observations of shape {self._shape} and "
                f"{trained_for[1]} actions, but this env has {spec.observation_space} and "
                f"{spec.n_actions} actions"
            )
        if "observation_space" in self.model:  # a Dict is flattened in the order of its keys
            self._space = in_order_of(space_from_tree(self.model["observation_space"]), self._space)
        if (name := self.model["transform"]) and self._transform is None:
            if name not in spec.views:
                raise ValueError(
                    f"{self._origin} was trained with the transform {name}, which this env does "
                    "not offer; pass it as transform= when loading"
                )
            self._transform = spec.views[name]

    def action_values(self, slot: int, observation: Any) -> np.ndarray:
        """B(h, ·), for a history that now reaches an observation.

        Args:
            slot: Which env's history.
            observation: What that env now shows.
        """
        self._histories.reach(slot)
        inputs = as_array(self._space, self._seen(observation))
        if self._transform is not None:
            inputs = np.asarray(self._transform(inputs))
        action, won, memory = self._histories[slot]
        values, memory = self._network.step(inputs, int(action), bool(won), memory)
        if self._actions_each > 1:
            values = values.repeat(self._actions_each)
        self._rated[slot] = observation, values, memory
        return values

    def _seen(self, observation: Any) -> Any:
        return self.layout.env_observation(observation) if self._sees_env_part else observation

    def compute(self, transitions: Transitions) -> Any:
        batch = Transitions.of(transitions)
        if (rated := self._rate_batch(batch)) is None:
            return [self._rate(step)[0].item(step.action) for step in batch]
        return rated[0][np.arange(len(batch)), env_part(batch.actions, self._actions_each)]

    def follow(self, transitions: Transitions) -> None:
        batch = Transitions.of(transitions)
        if (rated := self._rate_batch(batch)) is None:
            for step in batch:
                action = env_part(step.action, self._actions_each)
                self._histories[step.slot] = action, step.success, self._rate(step)[1]
                del self._rated[step.slot]
                if self._episodic and (step.terminated or step.truncated):
                    self.restart(step.slot)
        else:
            actions = env_part(batch.actions, self._actions_each)
            self._histories[batch.slots] = actions, batch.successes, rated[1]
            if self._episodic:
                self._histories.clear(batch.slots[batch.terminated | batch.truncated])
            self._rated = {}
        self._rated_batch = None

    def restart(self, slot: int) -> None:
        if self.model:
            self._forget_ratings(slot)
            self._histories.clear(slot)

    def copy_history(self, source: int, target: int) -> None:
        """Give slot `target` the history of slot `source`."""
        self._histories.reach(source)
        self._forget_ratings(target)
        self._histories[target] = self._histories[source]

    def _forget_ratings(self, slot: int) -> None:
        self._histories.reach(slot)
        self._rated.pop(slot, None)
        self._rated_batch = None

    def _rate(self, step: Transition) -> tuple[np.ndarray, np.ndarray]:
        if step.slot not in self._rated or self._rated[step.slot][0] is not step.observation:
            self.action_values(step.slot, step.observation)
        return self._rated[step.slot][1:]

    def _rate_batch(self, batch: Transitions) -> tuple[np.ndarray, np.ndarray] | None:
        """A step of many different envs at once, or None where they must go one by one."""
        if len(batch) < _FEWEST_AT_ONCE or not self._network.takes_batches:
            return None
        if self._rated_batch is None or self._rated_batch[0] is not batch:
            if not (np.diff(batch.slots) > 0).all():
                return None
            self._histories.reach(batch.slots[-1])
            inputs = as_arrays(self._space, self._seen(batch.observations))
            transform: Any = self._transform
            # A decorator copies the attribute, though it may change the function.
            if hasattr(transform, "of_batch") and not hasattr(transform, "__wrapped__"):
                inputs = transform.of_batch(inputs)
            elif transform is not None:
                inputs = np.array([transform(one) for one in inputs])
            self._rated_batch = batch, *self._network.steps(inputs, *self._histories[batch.slots])
        return self._rated_batch[1:]

    def state_dict(self) -> dict[str, Any]:
        return {"histories": self._histories.as_rows() if self.model else []}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self._histories.load_rows(state["histories"])
        self._rated, self._rated_batch = {}, None


def pretrained_names() -> list[str]:
    return sorted(path.stem for path in PRETRAINED.glob("*.safetensors"))


def shipped_for(spec: EnvSpec) -> str:
    """The name of the shipped weights that suit an env."""
    space = spec.with_pictures().env_observation_space
    is_keysdoors = "egocentric_view" in spec.views and isinstance(space, spaces.Box)
    name = _FOR_ANY_AGENT.format(size=space.shape[0] if is_keysdoors else None)  # type: ignore[index]
    if name not in pretrained_names():
        raise ValueError(
            f"no shipped SmtW weights suit an env with {spec.observation_space}: they are for "
            "KeysDoors of sizes 3 to 7. Train your own with train_bonus."
        )
    return name
