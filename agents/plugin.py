"""What bonuses, explorers and reward models share: attaching to envs, learning and saving."""

import copy
import hashlib
import inspect
from abc import ABC
from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np

from agents.core import checks, seeds
from agents.core.batches import stack
from agents.core.env_spec import EnvSpec
from agents.core.observations import as_arrays
from agents.core.reader import StepReader
from agents.core.saving import Stateful
from agents.core.transitions import Transitions
from agents.io import formats, plug_ins, storage, trees


class SignatureOfInit:
    """`help` would otherwise show the arguments of `__new__`."""

    def __get__(self, instance: object, owner: type["PlugIn"]) -> inspect.Signature | None:
        if instance is not None:
            return None
        if owner.__init__ is object.__init__:
            return inspect.Signature()
        signature = inspect.signature(owner.__init__)
        return signature.replace(parameters=list(signature.parameters.values())[1:])


class PlugIn(Stateful, ABC):
    """Something that learns from the transitions of one or more envs of one kind.

    A subclass may define `setup`, to build itself for the env; `restart`, if it keeps a history
    per env; and `saved_fields`, or else `state_dict` with `load_state_dict`, to be saved. To learn
    in batches, it sets `fit_every` and defines `fit`. One with networks keeps them on `device`.
    """

    __signature__ = SignatureOfInit()
    needs_rewards_apart: ClassVar[bool] = False  # whether it learns the env's reward from a step
    fit_every: int | None = None
    device: Any = "cpu"
    settings: dict[str, Any]
    layout: EnvSpec

    n_slots = 0  # one for each env that it serves
    _was_restored = False
    _seed = 0
    _run_seed: int | None = None  # that it has followed
    _is_unseeded = _awaits_seed = False
    _digest_at_setup = b""
    _examples: tuple[dict[str, np.ndarray], ...] = ()
    _n_examples = 0
    _pending: tuple[storage.PathLike, Mapping[str, Any]] | None = None

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        plug_ins.allow(cls)

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        self = super().__new__(cls)
        self.settings = plug_ins.settings_of(inspect.signature(cls), args, kwargs)
        return self

    def adapt(self, spec: EnvSpec) -> EnvSpec:
        """The env as this plug-in wants to see it."""
        return spec

    def setup(self) -> None:
        """Called once `self.layout`, the env's spec, is known. Raise here if it does not suit."""

    def _take_seed(self, seed: int | None) -> None:
        """For `__init__`. `setup` is to draw from `self._seed`, and may be called again."""
        self._is_unseeded = self._awaits_seed = seed is None
        self._seed = 0 if seed is None else checks.whole("seed", seed)

    def follow_seed(self, seed: int | None) -> None:
        """At a reset. One that was given no seed is built anew from the run's, unless it has since
        learned or been given anything. A reset with no seed leaves it open to a later one's.
        """
        if self._awaits_seed and self._digest() == self._digest_at_setup:
            self._awaits_seed = seed is None
            self._set_seed(seeds.or_global(seed))
        else:
            self._awaits_seed = False

    def _set_seed(self, seed: int | None) -> None:
        if self._is_unseeded:
            self._run_seed, earlier, self._seed = seed, self._seed, seed or 0
            if "seed" in self.settings:  # a user's subclass may not take one
                self.settings["seed"] = seed
            if self._seed != earlier:
                self._set_up()

    def _set_up(self) -> None:
        self.setup()
        self._digest_at_setup = self._digest() if self._awaits_seed else b""

    def _digest(self) -> bytes:
        arrays: dict[str, np.ndarray] = {}
        digest = hashlib.sha256(repr(trees.encode(self.state_dict(), arrays)).encode())
        for array in arrays.values():
            digest.update(array.tobytes())
        return digest.digest()

    def restart(self, slot: int) -> None:
        """The env in `slot` begins a new run, so forget its history."""

    def examples(self, transitions: Transitions) -> dict[str, np.ndarray]:
        """What `fit` needs of some steps, as arrays with a row for each."""
        space = self.layout.observation_space
        return {
            "observations": as_arrays(space, transitions.observations),
            "actions": transitions.actions,
            "rewards": transitions.rewards,
            "next_observations": as_arrays(space, transitions.next_observations),
            "terminated": transitions.terminated,
        }

    def fit(self, examples: dict[str, np.ndarray]) -> None:
        """Learn from `fit_every` rows of what `examples` returned, oldest first."""

    def gather(self, transitions: Transitions) -> None:
        """Keep the steps until there are enough for `fit`."""
        if self.fit_every is None or not len(transitions):
            return
        size = checks.whole("fit_every", self.fit_every, 1)
        self._examples += (self.examples(transitions),)
        self._n_examples += len(transitions)
        if self._n_examples >= size:
            rows, used = self._waiting(), self._n_examples // size * size
            self._keep({name: column[used:] for name, column in rows.items()})
            for first in range(0, used, size):
                self.fit({name: column[first : first + size] for name, column in rows.items()})

    def _waiting(self) -> dict[str, np.ndarray]:
        return stack(self._examples, np.concatenate) if self._examples else {}

    def _keep(self, rows: dict[str, np.ndarray]) -> None:
        self._n_examples = len(next(iter(rows.values()), ()))
        self._examples = (rows,) if self._n_examples else ()

    def attach(self, spec: EnvSpec, n_envs: int = 1) -> StepReader:
        """Serve `n_envs` more envs, each in a slot of its own. Returns a reader of their steps."""
        spec = self.adapt(spec)
        if self.n_slots == 0:
            self.layout = spec
            self._set_up()
            if self._pending is not None:
                self.restore(*self._pending)
        elif self._outline(spec) != self._outline(self.layout):
            raise ValueError(
                f"this {type(self).__name__} serves an env with {self._outline(self.layout)}, so "
                f"it cannot serve one with {self._outline(spec)}; make another"
            )
        self.n_slots += n_envs
        return StepReader(
            spec, np.arange(self.n_slots - n_envs, self.n_slots), self.needs_rewards_apart
        )

    def _outline(self, spec: EnvSpec) -> str:
        return f"{spec.outline}, in {spec.factors}" if self.needs_rewards_apart else spec.outline

    def save(self, path: storage.PathLike) -> None:
        """Write the settings and all that was learned.

        Args:
            path: The file to write.
        """
        storage.write(path, formats.PLUG_IN, self.as_tree())

    @classmethod
    def load(cls, path: storage.PathLike, **settings: Any) -> Self:
        """Read what `save` wrote.

        Args:
            path: The file to read.
            settings: These replace the saved ones. No file holds a function, so pass those again.
        """
        with storage.reading(path, formats.PLUG_IN) as tree:
            return cls.from_tree(path, tree, **settings)

    def as_tree(self) -> dict[str, Any]:
        learned = dict(self._pending[1]) if self._pending else {}
        if self.n_slots:
            learned = {"env": self.layout.outline, "state": self.state_dict()}
            learned["examples"] = self._waiting()
            learned |= {} if self._run_seed is None else {"run seed": self._run_seed}
        return learned | plug_ins.describe(self)

    @classmethod
    def from_tree(cls, path: storage.PathLike, tree: Mapping[str, Any], **given: Any) -> Self:
        plug_in: Self = plug_ins.rebuild(cls, path, tree, given)
        plug_in.restore(path, tree)
        return plug_in

    def restore(self, path: storage.PathLike, tree: Mapping[str, Any]) -> None:
        """Take the learned state from `as_tree`'s output, now or once an env is attached."""
        if tree["class"] != type(self).__name__:
            raise ValueError(f"it holds a {tree['class']}, not a {type(self).__name__}")
        if "state" not in tree:
            return
        if not hasattr(self, "layout"):
            self._pending = path, tree
            return
        with storage.faults_of(path):
            if tree["env"] != self.layout.outline:
                raise ValueError(f"it was saved for {tree['env']}, not {self.layout.outline}")
            before = None if self._pending else copy.deepcopy(self.state_dict())
            own_seed, given = self._run_seed, tree["settings"].get("seed", {}).get("value")
            try:
                # What follows from the seed alone, such as a hash's planes, is not in the state.
                self._set_seed(tree.get("run seed", given))
                self.load_state_dict(tree["state"])
                self._keep(tree["examples"])
            except Exception:  # a load changes all or nothing
                self._set_seed(own_seed)
                if before is not None:
                    self.load_state_dict(before)
                raise
        self._pending, self._was_restored = None, True

    def copied(self) -> Self:
        """A copy that shares the user's functions, which may hold what cannot be copied."""
        shared = {id(function): function for function in plug_ins.functions_of(self)}
        return copy.deepcopy(self, shared)

    def __repr__(self) -> str:
        shown = (f"{n}={v!r}" for n, v in self.settings.items() if not isinstance(v, Mapping))
        return f"{type(self).__name__}({', '.join(shown)})"
