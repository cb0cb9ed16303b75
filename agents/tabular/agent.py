"""A tabular algorithm bound to an env: `learn`, `predict` and `save`."""

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from dataclasses import asdict
from typing import Any

import gymnasium as gym
import numpy as np

from agents.bonuses.base import Bonus, CountTable, scale_of
from agents.core import checks
from agents.core.batches import Observations, rows_of
from agents.core.copies import OwnsArrays
from agents.core.env_spec import EnvSpec
from agents.core.layers import ask_for_states
from agents.io import formats, storage
from agents.tabular.algorithm import Algorithm
from agents.tabular.compiling.kernels import call
from agents.tabular.core import steps_of
from agents.tabular.files import export_tables, import_tables
from agents.tabular.guidance import Guidance
from agents.tabular.pictures import StateFinder
from agents.tabular.rollout import Rollout

_CHUNK = 20_000  # steps between chances to grow arrays


def spec_for_tables(env: gym.Env) -> EnvSpec:
    ask_for_states(env)
    return EnvSpec.of(env).numbered().with_monitor_apart()


class TabularAgent(OwnsArrays):
    """What `make_agent` returns. `watching` shows how a run is going."""

    def __init__(
        self,
        algorithm: Algorithm,
        env: gym.Env,
        *,
        seed: int,
        budget: int,
        bonus: Bonus | None,
        bonus_scale: float | None,
        guide: Any,
        watching: Callable[..., AbstractContextManager[Callable[["TabularAgent"], None]]],
    ) -> None:
        self._spec = spec = spec_for_tables(env)
        spec.require_discrete_actions(algorithm.name)
        if not spec.n_states:
            raise TypeError(
                f'{algorithm.name} needs Discrete observations, or n_states with info["state"], '
                f"but the env has {env.observation_space}. Discretise them in a wrapper."
            )
        self.env, self._algorithm, self._watching = env, algorithm, watching
        self._options: dict[str, Any] = {
            "seed": checks.whole("seed", seed),
            "budget": checks.whole("budget", budget, 1),
            "bonus_scale": 1.0 if bonus is None else _scale(bonus, bonus_scale),
        }
        self._arrays = algorithm.start(spec.factors, int(seed), int(budget))
        self._finder = StateFinder(env, spec)
        for plug_in in (bonus, guide):
            spec = spec if plug_in is None else plug_in.adapt(spec)
        self._bonus = bonus
        self._bonus_slots = np.zeros(1, np.int64) if bonus is None else bonus.attach(spec).slots
        if bonus is not None:
            bonus.follow_seed(int(seed))
        self._guide = None if guide is None else Guidance(guide, spec, algorithm.guide_successes)
        self._rollout = Rollout(env, spec, int(seed))
        self._tie_breaker = np.random.default_rng([seed, 2])
        self.bonus_paid = 0.0  # since this object was made, for reports
        self._planned: tuple[int, np.ndarray] | None = None

    @property
    def q_values(self) -> np.ndarray:
        """A (states, actions) copy. The learned policy is greedy in it."""
        return np.array(self._values())

    def _values(self) -> np.ndarray:
        # A model-based agent plans for these, and `predict` asks on every call.
        if self._planned is None or self._planned[0] != self.steps:
            self._planned = self.steps, self._algorithm.q_values(self._arrays)
        return self._planned[1]

    @property
    def visits(self) -> np.ndarray:
        """A (states, actions) copy of the visit counts."""
        return np.array(self._arrays.core.visits)

    @property
    def steps(self) -> int:
        """The env steps taken so far."""
        return int(self._arrays.core.steps[0])

    @property
    def settings(self) -> dict[str, Any]:
        """Every setting, defaults included."""
        return self._options | asdict(self._algorithm)

    def view(self) -> dict[str, Any]:
        return self._algorithm.view(self._arrays)

    def learn(
        self,
        steps: int,
        callback: Callable[["TabularAgent"], Any] | None = None,
        *,
        every: int = 1_000,
        progress_bar: bool = False,
        tensorboard_log: storage.PathLike | None = None,
    ) -> "TabularAgent":
        """Take more steps, going on mid-episode. Many short calls equal one long call.

        Args:
            steps: How many.
            callback: Called with the agent every so many steps. Returning False stops the learning.
            every: Those steps.
            progress_bar: Whether to show one.
            tensorboard_log: A folder in which to log as often. It needs the [tensorboard] extra.
        """
        remaining, every = checks.whole("steps", steps), checks.whole("every", every, 1)
        if not (callback or progress_bar or tensorboard_log):
            return self._learn(remaining)
        with self._watching(self, remaining, progress_bar, tensorboard_log) as report:
            while remaining:
                remaining -= (chunk := min(remaining, every))
                report(self._learn(chunk))
                if callback and (answer := callback(self)) is not None and not answer:
                    break
        return self

    def _learn(self, remaining: int) -> "TabularAgent":
        self._rollout.resume()
        counts: CountTable | None = CountTable(np.zeros((0, 0), np.int64), False)
        if self._bonus is not None:
            counts = None if self._options["bonus_scale"] is None else self._bonus.as_table()
        is_plain = counts is not None and self._rollout.is_plain
        while remaining:
            chunk = min(remaining, _CHUNK)
            self._arrays = self._algorithm.make_room(self._arrays, chunk)
            if counts is not None and is_plain and not self._is_guided:
                self._run_fused(chunk, counts)
                remaining -= chunk
            else:
                remaining -= self._run_stepwise(chunk, until_unguided=is_plain)
        self._rollout.pause()
        return self

    @property
    def _is_guided(self) -> bool:
        return self._guide is not None and self._guide.is_active

    def _run_fused(self, steps: int, counts: CountTable) -> None:
        scale = self._options["bonus_scale"]
        rollout = self._rollout.for_fused_loop(counts, scale, float(self.bonus_paid))
        self._algorithm.kernels.run(self._arrays, rollout, self.env.np_random, steps)
        self.bonus_paid = rollout.bonus_paid.item()
        if self._bonus is not None:
            self._bonus.steps += steps
        self._rollout.place(*rollout.position.tolist())

    def _run_stepwise(self, steps: int, until_unguided: bool) -> int:
        for taken in range(1, steps + 1):
            self._step(self._guide if self._is_guided else None)
            if until_unguided and not self._is_guided:
                return taken
        return steps

    def _step(self, guide: Guidance | None) -> None:
        kernels, arrays, rollout = self._algorithm.kernels, self._arrays, self._rollout
        core, state = arrays.core, rollout.state
        if self._finder.needs(state):
            self._finder.meet(rows_of(rollout.reader.observations)[0], state)
        if guide is not None:
            core.guidance[:] = self._algorithm.guide_weight * guide.advise(
                rows_of(rollout.reader.observations)[0]
            )
        action = call(kernels.act, arrays, state)
        batch, parts = rollout.step(action + self._spec.first_action)

        bonus = parts.bonus.item()
        if self._bonus is not None:
            batch.slots = self._bonus_slots
            bonus += self._bonus(batch, self._options["bonus_scale"]).item()
        self.bonus_paid += abs(bonus)
        core.bonus[state, action] = bonus
        (step,) = steps_of(batch, [state], [action], [rollout.state])
        call(kernels.update, arrays, step)
        if guide is not None:
            pair = state * self._spec.n_actions + action
            guide.follow(batch, pair, is_new=bool(core.visits.flat[pair] == 1))
            core.guidance[:] = 0
        if step.terminated or step.truncated:
            rollout.reset()

    def predict(
        self,
        observation: Observations,
        state: object = None,
        episode_start: object = None,
        deterministic: bool = True,
    ) -> tuple[Any, None]:
        """The greedy action for an observation or a batch, as in Stable-Baselines3.

        Args:
            observation: One, or a batch.
            state: Unused, as the policy has no memory.
            episode_start: Likewise.
            deterministic: Ties go to the lowest action, or else to a random one.
        """
        values = self._values()[self._finder.find(observation)]
        is_best = values == values.max(axis=-1, keepdims=True)
        if not deterministic:
            is_best = is_best * (1 + self._tie_breaker.random(values.shape))
        return is_best.argmax(axis=-1) + self._spec.first_action, None

    def save(self, path: storage.PathLike) -> None:
        """Write the agent, with its bonus and guide, for `load_agent`.

        Args:
            path: The file to write.
        """
        bonus, guide = self._bonus, self._guide
        tree = {
            "name": self._algorithm.name,
            "settings": self.settings,
            "factors": self._spec.factors,
            "tables": export_tables(self._algorithm, self._arrays),
            "rollout": self._rollout.as_tree(),
            "tie_breaker": self._tie_breaker.bit_generator.state,
            "pictures": np.array(list(self._finder.states.items()), np.int64).reshape(-1, 2),
            "bonus": None
            if bonus is None
            else bonus.as_tree() | {"slot": self._bonus_slots.item()},
            "guide": None if guide is None else guide.as_tree(),
        }
        storage.write(path, formats.AGENT, tree)

    def _restore(self, tree: Mapping[str, Any]) -> None:
        self._arrays = import_tables(self._algorithm, self._arrays, tree["tables"])
        self._rollout.restore(tree["rollout"], self.steps)
        if tree["tie_breaker"] is not None:
            self._tie_breaker.bit_generator.state = tree["tie_breaker"]
        last = self._spec.n_states - 1
        self._finder.states = {
            k: checks.whole("a state", s, 0, last) for k, s in tree["pictures"].tolist()
        }
        if self._bonus is not None and tree["bonus"]:
            self._bonus_slots = np.array([checks.whole("the bonus's slot", tree["bonus"]["slot"])])
        if self._guide is not None and tree["guide"]:
            self._guide.restore(tree["guide"])

    def __repr__(self) -> str:
        return f"<{self._algorithm.name} agent after {self.steps:,} steps: {self.settings}>"


def _scale(bonus: Bonus, given: float | None) -> float | None:
    """The papers' scale for their bonuses, and None for one that is scaled automatically."""
    scale = scale_of(bonus, given, "bonus_scale")
    return bonus.tabular_scale if scale is None else scale
