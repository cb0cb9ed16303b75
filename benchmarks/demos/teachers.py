"""Scripted teachers that are shaky, slow or wrong, and ways to learn from one episode of each."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

import agents
from agents.build import AGENTS, assemble
from agents.core import checks
from benchmarks.build.environments import expand_env, make_env
from benchmarks.config import files
from benchmarks.config.sources import Attachments, Sources

SHAKE = 0.5  # the deviation of the noise on each action, whose range is from −1 to 1
_CLONING_UPDATES = 1_000
# The corners of the way through the suite's PointMaze, and its goal.
_CORNERS = np.array([[0.0, 2.0], [0.0, 0.0], [2.0, 0.0], [2.0, -2.0]])

Script = Callable[[np.ndarray, np.random.Generator], Any]


class Teacher(NamedTuple):
    env: Callable[[], gym.Env]
    script: Script


def _outside(label: str) -> Callable[[], gym.Env]:
    def make() -> gym.Env:
        study = next(files.studies_of(files.read(files.locate("outside"))))
        entry, attachments = next(e.given for e in study["envs"] if e.label == label), Attachments()
        return make_env(next(expand_env(entry, Sources(Path(), None), attachments)), 0, attachments)

    return make


def _shaken(action: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return rng.normal(action.clip(-1, 1), SHAKE).clip(-1, 1).astype(np.float32)


def _pumps(seen: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return _shaken(np.sign(seen[1:]), rng)


def _steers(seen: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    (x, y), speed = seen[:2], seen[2:]
    legs_done = 3 if x > 1.6 else 2 if y < 0.4 else 1 if x > -0.4 else 0
    return _shaken(3 * (_CORNERS[legs_done] - (x, y)) - speed, rng)


def _dawdles(seen: np.ndarray, rng: np.random.Generator) -> int:
    return 1 if rng.random() < 0.5 else 2 * int(seen[1] > 0)


TEACHERS = {
    "shaky car": Teacher(_outside("MountainCarContinuous"), _pumps),
    "shaky ball": Teacher(_outside("PointMaze"), _steers),
    "slow car": Teacher(lambda: gym.make("MountainCar-v0", max_episode_steps=400), _dawdles),
    "toppling cart": Teacher(_outside("CartPole"), lambda seen, rng: int(seen[2] + seen[3] < 0)),
    "braking acrobat": Teacher(_outside("Acrobot"), lambda seen, rng: 2 * int(seen[5] < 0)),
}


def one_episode(teacher: str, seed: int) -> agents.Demonstrations:
    """It holds the actions that were taken, slips and all, and no rewards."""
    checks.one_of("teacher", teacher, TEACHERS)
    make, script = TEACHERS[teacher]
    env, rng = make(), np.random.default_rng([seed, 9])
    # A start that no env of the run's own is given.
    shown = agents.record_demonstration(
        env, lambda seen, info: script(seen, rng), seed=2**30 + seed
    )
    (episode,) = shown.episodes
    bare = agents.Demonstration([agents.Episode(episode.observations, episode.actions)])
    return agents.Demonstrations(env.observation_space, env.action_space, [bare])


def guide(teacher: str, seed: int) -> agents.SmtWBonus:
    return agents.train_bonus(one_episode(teacher, seed))


def cloned(env: Any, seed: int, budget: int, learner: str, teacher: str, **settings: Any) -> Any:
    """The baseline: a learner that starts as a clone, fitted by the loss that teaches ours."""
    from agents.sb3.policies import imitation_for

    shown = one_episode(teacher, seed)
    (episode,) = next(iter(shown)).episodes
    every = np.ones(len(episode.actions), np.float32)
    steps = {
        "observations": episode.observations[:-1],
        "actions": episode.actions,
        "weights": every,
    }
    model = assemble(AGENTS.find(learner), env, seed, budget, settings)
    method = agents.ExplorationSettings()
    imitation = imitation_for(model.policy, shown.actions, lambda seen: seen, method, seed)
    rates = [method.learning_rate] * _CLONING_UPDATES
    imitation.fit({name: column[:, None] for name, column in steps.items()}, rates)
    return model
