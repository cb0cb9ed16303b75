"""A tabular algorithm bound to an env: `learn`, `predict` and `save`."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import gymnasium as gym
import numpy as np

from agents.bonuses.base import Bonus, require_bonus
from agents.core import checks, storage
from agents.core.compiled import call
from agents.core.env_spec import EnvSpec, read_feedback
from agents.core.plugin import Transition
from agents.tabular.algorithm import Algorithm, named_arrays
from agents.tabular.core import Step
from agents.tabular.guidance import Guide
from agents.tabular.pictures import StateFinder
from agents.tabular.rollout import Rollout

_CHUNK = 20_000  # steps between chances to grow arrays and to notice Ctrl-C


class TabularAgent:
    """What `make_agent` returns."""

    def __init__(
        self,
        algorithm: Algorithm,
        env: gym.Env,
        *,
        seed: int,
        budget: int,
        bonus: Bonus | None,
        guide: Any,
    ) -> None:
        self._spec = spec = EnvSpec.of(env)
        spec.require_discrete_actions(algorithm.name)
        if not spec.n_states:
            raise TypeError(
                f'{algorithm.name} needs Discrete observations, or n_states with info["state"], '
                f"but the env has {env.observation_space}. Discretise them in a wrapper."
            )
        self.env, self._algorithm = env, algorithm
        self._options = {
            "seed": checks.whole("seed", seed),
            "budget": checks.whole("budget", budget, 1),
        }
        self._arrays = algorithm.start(spec.factors, int(seed), int(budget))
        self._bonus = bonus
        self._bonus_slot = 0 if bonus is None else require_bonus(bonus).attach(spec)[0].slot
        self._guide = None if guide is None else Guide(guide, spec, algorithm.guide_successes)
        self._episode = Rollout(env, spec, int(seed))
        self._finder = StateFinder(env, spec)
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

    def learn(self, steps: int) -> "TabularAgent":
        """Take `steps` more steps, going on mid-episode. Many short calls equal one long call."""
        remaining = checks.whole("steps", steps)
        self._episode.resume()
        is_plain = self._bonus is None and self._episode.is_plain
        while remaining:
            chunk = min(remaining, _CHUNK)
            self._arrays = self._algorithm.make_room(self._arrays, chunk)
            if is_plain and not self._is_guided:
                self._run_fused(chunk)
                remaining -= chunk
            else:
                remaining -= self._run_stepwise(chunk, until_unguided=is_plain)
        self._episode.pause()
        return self

    @property
    def _is_guided(self) -> bool:
        return self._guide is not None and self._guide.is_active

    def _run_fused(self, steps: int) -> None:
        rollout = self._episode.rollout()
        self._algorithm.kernels.run(self._arrays, rollout, self.env.np_random, steps)
        self._episode.place(*rollout.position.tolist())

    def _run_stepwise(self, steps: int, until_unguided: bool) -> int:
        algorithm, arrays, episode, guide = (
            self._algorithm,
            self._arrays,
            self._episode,
            self._guide,
        )
        tracker, core, first_action = episode.tracker, arrays.core, self._spec.first_action
        for taken in range(1, steps + 1):
            assert tracker.state is not None
            self._finder.meet(tracker.observation, tracker.state)
            if guide is not None and guide.is_active:
                core.guidance[:] = algorithm.guide_weight * guide.advise(tracker.observation)
            action = call(algorithm.kernels.act, arrays, tracker.state) + first_action
            observation, reward, terminated, truncated, info = self.env.step(action)
            step = tracker.step(action, observation, reward, terminated, truncated, info)
            episode.elapsed += 1

            bonus = read_feedback(reward, info).bonus if "bonus" in info else 0.0
            if self._bonus is not None:
                bonus += self._bonus([step.in_slot(self._bonus_slot)])[0]
            self.bonus_paid += bonus
            core.bonus[step.state, step.action] = bonus
            call(algorithm.kernels.update, arrays, as_step(step, step.state, step.next_state))
            if guide is not None and guide.is_active:
                guide.follow(step)
                core.guidance[:] = 0
            if terminated or truncated:
                episode.reset()
            if until_unguided and not self._is_guided:
                return taken
        return steps

    def predict(
        self,
        observation: Any,
        state: Any = None,
        episode_start: Any = None,
        deterministic: bool = True,
    ) -> tuple[Any, None]:
        """The greedy action for an observation or a batch, as in Stable-Baselines3.

        Ties go to the lowest action, or to a random one if not `deterministic`.
        """
        values = self._values()[self._finder.find(observation)]
        is_best = values == values.max(axis=-1, keepdims=True)
        if not deterministic:
            is_best = is_best * (1 + self._tie_breaker.random(values.shape))
        return is_best.argmax(axis=-1) + self._spec.first_action, None

    def save(self, path: storage.PathLike) -> None:
        """Write the agent, with its bonus and guide, for `load_agent`."""
        tree = {
            "name": self._algorithm.name,
            "settings": self.settings,
            "factors": self._spec.factors,
            "arrays": dict(named_arrays(self._algorithm.compact(self._arrays))),
            "episode": self._episode.as_tree(),
            "pictures": np.array(list(self._finder.states.items()), np.int64).reshape(-1, 2),
            "bonus": self._bonus and self._bonus.as_tree() | {"slot": self._bonus_slot},
            "guide": self._guide and self._guide.as_tree(),
        }
        storage.write(path, "agent", tree)

    def _restore(self, tree: Mapping[str, Any]) -> None:
        self._arrays = self._algorithm.load(self._arrays, tree["arrays"])
        self._episode.restore(tree["episode"], self.steps)
        last = self._spec.n_states - 1
        self._finder.states = {
            k: checks.whole("a state", s, 0, last) for k, s in tree["pictures"].tolist()
        }
        if self._bonus is not None and tree["bonus"]:
            self._bonus_slot = checks.whole("the bonus's slot", tree["bonus"]["slot"])
        if self._guide is not None and tree["guide"]:
            self._guide.restore(tree["guide"])

    def __repr__(self) -> str:
        return f"<{self._algorithm.name} agent after {self.steps:,} steps: {self.settings}>"


def as_step(step: Transition, state: Any, next_state: Any) -> Step:
    seen = step.reward, step.observed, step.monitor_reward
    return Step(state, step.action, *seen, next_state, step.terminated, step.truncated, step.first)
