"""Where an agent stands in its env, across calls to `learn`."""

from collections.abc import Mapping
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.wrappers import TimeLimit

from agents.bonuses.base import CountTable
from agents.core import checks
from agents.core.copies import OwnsArrays
from agents.core.env_spec import EnvSpec
from agents.core.layers import is_made_by_gym, layers, time_limit
from agents.core.reader import StepReader
from agents.core.rewards import RewardParts
from agents.core.transitions import Transitions
from agents.tabular.env_tables import EnvTables, find_tables
from agents.tabular.loop import RolloutState
from agents.tabular.tally import new_tally


def _is_recorder(wrapper: gym.Env) -> bool:
    return hasattr(type(wrapper), "only_tallies")


def _only_tallies(wrapper: Any) -> bool:
    return _is_recorder(wrapper) and wrapper.only_tallies


class Rollout(OwnsArrays):
    def __init__(self, env: gym.Env, spec: EnvSpec, seed: int) -> None:
        self.env, self._spec = env, spec
        self.reader = StepReader(spec, np.zeros(1, np.int64), must_split=True)
        self._next_seed: int | None = seed
        self._limits: list[Any] = [layer for layer in layers(env) if isinstance(layer, TimeLimit)]
        self._base: Any = env.unwrapped
        self._left_at: tuple[Any, ...] | None = None
        self._to_restore: Mapping[str, Any] | None = None
        self._tables: tuple[Any, EnvTables | None] = None, None
        is_discrete = isinstance(env.observation_space, gym.spaces.Discrete)
        self._checks_numbers = is_discrete and spec.states_from in ("info", "either")
        self.elapsed = 0

    @property
    def is_plain(self) -> bool:
        """Whether the env is its tables and nothing more, so that the fused loop can stand in."""
        *wrappers, base = layers(self.env)
        return (
            all(is_made_by_gym(wrapper) or _only_tallies(wrapper) for wrapper in wrappers)
            # A subclass does not inherit the promise, since it may have changed `step`.
            and vars(type(base)).get("steps_by_tables", False)
            and not any(
                "step" in vars(layer) or "reset" in vars(layer) for layer in layers(self.env)
            )
            and base.render_mode != "human"
            and self._base.tables is not None
        )

    def resume(self) -> None:
        """Go on from where `pause` was called, unless someone else has used the env since."""
        if self._left_at is None or self._left_at != self._whereabouts():
            self.reset()
        if self._to_restore is not None and self.is_plain:
            self._base.np_random.bit_generator.state = self._to_restore["random"]
            self.place(self._to_restore["state"], self._to_restore["elapsed"])
        self._left_at = self._to_restore = None

    def pause(self) -> None:
        self._left_at = self._whereabouts()

    def _whereabouts(self) -> tuple[Any, ...]:
        state = getattr(self._base, "state", getattr(self._base, "s", None))
        elapsed = [limit._elapsed_steps for limit in self._limits]
        return (
            state if isinstance(state, int | np.integer) else None,
            elapsed,
            self._base.np_random,
        )

    def reset(self) -> None:
        self.reader.reset_one(*self.env.reset(seed=self._next_seed))
        self._next_seed = None
        self.elapsed = 0

    @property
    def state(self) -> int:
        return self.reader.states.item()  # type: ignore[union-attr]

    def step(self, action: int) -> tuple[Transitions, RewardParts]:
        result = self.env.step(action)
        step = self.reader.step_one(action, result)
        self.elapsed += 1
        if self._checks_numbers and self._spec.shown_state(result[0]) != self.state:
            raise ValueError(
                "a wrapper renumbered this monitored env's observations, so the env's state cannot "
                "be told from the monitor's. Put that wrapper inside the monitor."
            )
        return step

    def place(self, state: int, elapsed: int) -> None:
        """Move a plain env, and all that follows it, to a point in an episode."""
        self._base.place(state)
        for limit in self._limits:
            limit._elapsed_steps = elapsed
        observation_of = getattr(self._base, "observation_of", int)
        info_at = getattr(self._base, "info_at", lambda state: {"state": state})
        self.reader.reset_one(observation_of(state), info_at(state))
        self.reader.first = np.array([elapsed == 0])
        self.elapsed = elapsed
        if _is_recorder(self.env):
            self.env.state = state  # type: ignore[attr-defined]

    def for_fused_loop(self, bonus: CountTable, scale: float, paid: float) -> RolloutState:
        if self._tables[0] is not self._base.tables:
            self._tables = self._base.tables, find_tables(self._base)
        tables = self._tables[1]
        assert tables is not None
        if (tables.n_states, tables.n_actions) != (self._spec.n_states, self._spec.n_actions):
            raise ValueError("the env's spaces have changed since the agent was made")
        recorders = [layer for layer in layers(self.env) if _is_recorder(layer)]
        tally = recorders[0].tally if recorders else new_tally()
        position = np.array([self.state, self.elapsed], np.int64)
        limit = time_limit(self.env) or 0
        return RolloutState(tables, limit, position, tally, bonus, float(scale), np.array([paid]))

    def as_tree(self) -> Mapping[str, Any] | None:
        if self._left_at is None or not self.is_plain:
            return self._to_restore
        random = self._base.np_random.bit_generator.state
        if random["bit_generator"] != "PCG64":
            return None
        return {"state": self.state, "elapsed": self.elapsed, "random": random}

    def restore(self, tree: Mapping[str, Any] | None, steps: int) -> None:
        """A plain env goes on mid-episode. Any other starts an episode, with a new seed."""
        if tree is not None:
            checks.whole("the saved state", tree["state"], 0, self._spec.n_states - 1)
            checks.whole("the saved episode step", tree["elapsed"])
            np.random.PCG64().state = tree["random"]
        self._to_restore = tree
        if steps and self._next_seed is not None:
            self._next_seed = int(
                np.random.SeedSequence([self._next_seed, steps]).generate_state(1)[0]
            )
