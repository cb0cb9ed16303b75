import re
import runpy
import subprocess
import sys
from pathlib import Path
from unittest import mock

import gymnasium as gym
import numpy as np
import pytest

import agents
from benchmarks.run.scoring import solving_return

ROOT = Path(__file__).parents[1]
DATA = ROOT / "tests" / "data"
NEURIPS_AGENTS = ["q-learning", "optimism", "ucb", "intrinsic", "q-counts", "directed"]
FIRST_AGENTS = [*NEURIPS_AGENTS, "r-max", "mon-mbie-eb", "planner"]
AGENTS = [*FIRST_AGENTS, "psrl", "mbie-eb", "ucbvi"]


def slow(*cases):
    """Cases of a test that `make test` leaves to `make test-slow`."""
    return [pytest.param(case, marks=pytest.mark.slow) for case in cases]


def pair(name, **arguments):
    return gym.make(f"MonMDP/{name}-v0", **arguments)


def is_solved(env, agent, worst_reward=None):
    """By the published rule."""
    best = agents.optimal_return(env, worst_reward=worst_reward)
    earned = agents.policy_return(env, agent.q_values, worst_reward=worst_reward)
    return earned >= solving_return(best, best, "published")


def play(env, actions, seed=0):
    """What each step returned, going on through episode ends."""
    env.reset(seed=seed)
    steps = []
    for action in actions:
        steps.append(env.step(action))
        if steps[-1][2] or steps[-1][3]:
            env.reset()
    return steps


def random_actions(env, count, seed=0):
    return np.random.default_rng(seed).integers(env.action_space.n, size=count).tolist()


def python(*arguments, check=True, **options):
    done = subprocess.run(
        [sys.executable, *map(str, arguments)], capture_output=True, text=True, **options
    )
    assert not check or done.returncode == 0, done.stdout + done.stderr
    return done


def command(*arguments, **options):
    return python("-m", "benchmarks", *arguments, **options)


class Tape(gym.Wrapper):
    """Keeps each (observation, action, reward, next observation, terminated, truncated, info)."""

    def __init__(self, env):
        super().__init__(env)
        self.tape = []

    def reset(self, **arguments):
        self.observation, info = self.env.reset(**arguments)
        return self.observation, info

    def step(self, action):
        observation, reward, terminated, truncated, info = result = self.env.step(action)
        self.tape.append(
            (self.observation, int(action), reward, observation, terminated, truncated, dict(info))
        )
        self.observation = observation
        return result


def assert_vector_env_matches_single(single, vector, actions, seed=0):
    """One copy of a native vector env must give exactly what Gymnasium makes of the single env."""
    from gymnasium.utils.env_checker import data_equivalence

    mode = vector.metadata["autoreset_mode"]
    reference = gym.vector.SyncVectorEnv([lambda: single], autoreset_mode=mode)
    assert data_equivalence(vector.reset(seed=seed), reference.reset(seed=seed), exact=True)
    for action in actions:
        ours, theirs = vector.step(np.array([action])), reference.step(np.array([action]))
        np.testing.assert_equal(ours[:4], theirs[:4])
        for infos in (ours[4], theirs[4]):
            infos["final_obs"] = [np.asarray(o).tolist() for o in infos.get("final_obs", [])]
        np.testing.assert_equal(ours[4], theirs[4])
        if mode is gym.vector.AutoresetMode.DISABLED and (ours[2] | ours[3]).any():
            resets = [
                env.reset(options={"reset_mask": np.array([True])}) for env in (vector, reference)
            ]
            np.testing.assert_equal(*resets)


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def run_snippets(page):
    """In the working folder, which first gets the files that the page shows."""
    for name, text in re.findall(
        r"^```(?:py|toml)\n# (\w+\.\w+)\n(.*?)^```", page.read_text(), re.M | re.S
    ):
        Path(name).write_text(text)
    names = {"__name__": "__main__"}
    for block in blocks(page, "python"):
        exec(compile(block, page.name, "exec"), names)


def run_example(path, arguments):
    with mock.patch.object(sys, "argv", [path.name, *arguments]):
        runpy.run_path(str(path), run_name="__main__")


class Drawn(gym.Env):
    """Of any spaces. It shows random observations, and insists on valid actions."""

    def __init__(self, observations, actions, length=7):
        self.observation_space, self.action_space = observations, actions
        self.length, self.taken = length, []

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.observation_space.seed(int(self.np_random.integers(2**31)))
        self.clock = 0
        return self.observation_space.sample(), {}

    def step(self, action):
        space = self.action_space
        given = np.asarray(action, space.dtype)
        assert space.contains(
            given if space.shape or isinstance(space, gym.spaces.Box) else action
        ), action
        self.taken.append(given)
        self.clock += 1
        reward = float(self.np_random.integers(2))
        return self.observation_space.sample(), reward, self.clock == self.length, False, {}


def play_at_random(env, count, seed=0):
    env.action_space.seed(seed)
    return play(env, [env.action_space.sample() for _ in range(count)], seed)


class Lock(gym.Env):
    """Four right actions in a row open it, and a wrong one starts it again."""

    observation_space, action_space = gym.spaces.Box(0, 4, (1,)), gym.spaces.Discrete(2)
    code = 1, 0, 0, 1

    def __init__(self, prize=1.0, cost=0.0):
        self.prize, self.cost = prize, cost

    def reset(self, *, seed=None, options=None):
        self.place = self.clock = 0
        return np.float32([0]), {}

    def step(self, action):
        self.place = (self.place + 1) * int(action == self.code[self.place])
        self.clock += 1
        is_open = self.place == 4
        reward = self.prize * is_open - self.cost
        return np.float32([self.place]), reward, is_open, self.clock == 6, {}


# With no learning of its own, all that a policy knows was taught.
BRIEF = {"horizon": 2, "teacher_rollouts": 1, "explorer_rollouts": 1, "action_repeat": 2}
TAUGHT_ALONE = {"learning_rate": 0, "n_steps": 64, "batch_size": 64, "n_epochs": 1, "seed": 0}
