"""What bonuses, explorers and reward models share: attaching to envs, saving and loading."""

import inspect
from collections.abc import Mapping
from typing import Any, ClassVar, NamedTuple, Self

from agents.bonuses.schedules import Decay
from agents.core import storage
from agents.core.env_spec import EnvSpec, is_success, read_feedback


class Transition(NamedTuple):
    """One step of one env, as an agent may see it. States and discrete actions count from 0."""

    slot: int  # which of the attached envs
    observation: Any
    state: int | None  # None where the env has no state indices
    action: Any
    reward: float  # the env's, or 0 when not observed
    observed: bool
    monitor_reward: float
    next_observation: Any
    next_state: int | None
    terminated: bool
    truncated: bool
    first: bool  # of its episode

    def in_slot(self, slot: int) -> "Transition":
        return self if slot == self.slot else self._replace(slot=slot)

    @property
    def success(self) -> bool:
        return is_success(self.terminated, self.reward)


class Tracker:
    """Turns the resets and steps of one env into transitions."""

    def __init__(self, spec: EnvSpec, slot: int) -> None:
        self._spec, self.slot = spec, slot
        self.observation: Any = None
        self.state: int | None = None
        self.first = True

    def reset(self, observation: Any, info: Mapping[str, Any]) -> None:
        # Some envs write each observation over the last, so keep a copy.
        self.observation, self.first = _snapshot(observation), True
        self.state = self._spec.state(observation, info)

    def step(
        self,
        action: Any,
        observation: Any,
        reward: Any,
        terminated: Any,
        truncated: Any,
        info: Mapping[str, Any],
    ) -> Transition:
        before, first = (self.observation, self.state), self.first
        self.reset(observation, info)
        self.first = False
        seen = read_feedback(reward, info)
        return Transition(
            self.slot,
            *before,
            self._spec.action(action),
            seen.env_reward,
            seen.observed,
            seen.monitor_reward,
            self.observation,
            self.state,
            bool(terminated),
            bool(truncated),
            first,
        )


def _snapshot(observation: Any) -> Any:
    if isinstance(observation, dict):
        return {name: _snapshot(part) for name, part in observation.items()}
    if isinstance(observation, tuple):
        return tuple(map(_snapshot, observation))
    return observation.copy() if hasattr(observation, "copy") else observation


class PlugIn:
    """Something that learns from the transitions of one or more envs of one kind.

    A subclass may define `setup`, to build itself for the env; `restart`, if it keeps a history
    per env; and `state_dict` with `load_state_dict`, to be saved.
    """

    _kinds: ClassVar[dict[str, type["PlugIn"]]] = {}
    settings: dict[str, Any]
    spec: EnvSpec
    _slots = 0
    _pending: tuple[storage.PathLike, Mapping[str, Any]] | None = None

    def __init_subclass__(cls) -> None:
        # A file names a class that is already imported; it never makes us import one.
        PlugIn._kinds[cls.__name__] = cls

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        self = super().__new__(cls)
        names = list(inspect.signature(cls.__init__).parameters)[1:]
        self.settings = dict(zip(names, args, strict=False)) | kwargs
        return self

    def setup(self) -> None:
        """Called once `self.layout` is known. Raise here if the env does not suit."""

    def restart(self, slot: int) -> None:
        """The env in `slot` begins a new run, so forget its history."""

    def state_dict(self) -> dict[str, Any]:
        """All that was learned, as plain values and NumPy arrays."""
        return {}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Take up what `state_dict` returned. `setup` has run."""

    def attach(self, spec: EnvSpec, n_envs: int = 1) -> list[Tracker]:
        """Serve `n_envs` more envs, each in a slot of its own."""
        if self._slots == 0:
            self.layout = spec
            self.setup()
            if self._pending is not None:
                self.restore(*self._pending)
        elif _shape_of(spec) != _shape_of(self.layout):
            raise ValueError(
                f"this {type(self).__name__} serves an env with {_shape_of(self.layout)}, so it "
                f"cannot serve one with {_shape_of(spec)}; make another"
            )
        self._slots += n_envs
        return [Tracker(spec, slot) for slot in range(self._slots - n_envs, self._slots)]

    def save(self, path: storage.PathLike) -> None:
        """Write the settings and all that was learned."""
        storage.write(path, "plug-in", self.as_tree())

    @classmethod
    def load(cls, path: storage.PathLike, **settings: Any) -> Self:
        """Read what `save` wrote. Functions are not stored, so pass those settings again."""
        with storage.reading(path, "plug-in") as tree:
            return cls.from_tree(path, tree, **settings)

    def as_tree(self) -> dict[str, Any]:
        if self._slots:
            learned = {"env": _shape_of(self.layout), "state": self.state_dict()}
        else:
            learned = dict(self._pending[1]) if self._pending else {}
        settings = {name: _pack(value) for name, value in self.settings.items()}
        return learned | {"class": type(self).__name__, "settings": settings}

    @classmethod
    def from_tree(cls, path: storage.PathLike, tree: Mapping[str, Any], **given: Any) -> Self:
        kind = cls if cls.__name__ == tree["class"] else PlugIn._kinds.get(tree["class"])
        if kind is None:
            raise ValueError(f"it holds a {tree['class']}; import that class before loading it")
        if not issubclass(kind, cls):
            raise ValueError(f"it holds a {tree['class']}, not a {cls.__name__}")
        stored = {
            n: _unpack(path, n, value) for n, value in tree["settings"].items() if n not in given
        }
        plug_in = kind(**stored, **given)
        plug_in.restore(path, tree)
        return plug_in

    def restore(self, path: storage.PathLike, tree: Mapping[str, Any]) -> None:
        """Take the learned state from `as_tree`'s output, now or once an env is attached."""
        if tree["class"] != type(self).__name__:
            raise ValueError(f"it holds a {tree['class']}, not a {type(self).__name__}")
        if "state" not in tree:
            return
        if not hasattr(self, "spec"):
            self._pending = path, tree
            return
        with storage.faults_of(path):
            if tree["env"] != _shape_of(self.layout):
                raise ValueError(f"it was saved for {tree['env']}, not {_shape_of(self.layout)}")
            self.load_state_dict(tree["state"])
        self._pending = None

    def __repr__(self) -> str:
        shown = (f"{n}={v!r}" for n, v in self.settings.items() if not isinstance(v, Mapping))
        return f"{type(self).__name__}({', '.join(shown)})"


def _shape_of(spec: EnvSpec) -> str:
    space = spec.observation_space
    return (
        f"{type(space).__name__} observations of shape {space.shape}, {spec.n_states} states "
        f"and {spec.n_actions} actions"
    )


def name_of_function(function: Any) -> str:
    return str(getattr(function, "__name__", type(function).__name__))


def _pack(value: Any) -> dict[str, Any]:
    if isinstance(value, PlugIn):
        return {"plug-in": value.as_tree()}
    if isinstance(value, Decay):
        return {"decay": value.as_tree()}
    if callable(value):
        return {"function": name_of_function(value)}
    return {"value": value}


def _unpack(path: storage.PathLike, name: str, packed: Mapping[str, Any]) -> Any:
    if "function" in packed:
        raise ValueError(
            f"it was saved with {name}={packed['function']}, and files hold no code; "
            f"pass {name}= again"
        )
    if "plug-in" in packed:
        return PlugIn.from_tree(path, packed["plug-in"])
    return Decay.from_tree(packed["decay"]) if "decay" in packed else packed["value"]
