"""The rules that no task of `outside-ablation` bears on, each beside a run without it."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete
from stable_baselines3 import PPO
from stable_baselines3.common.env_util import make_vec_env

import agents
from agents.analysis.recorder import Recorder
from agents.sb3 import with_explorer
from tests.agents.explore.test_beyond_tables import disguised
from tests.agents.explore.test_guides import Always
from tests.agents.explore.test_schedule import Costly
from tests.agents.explore.test_teaching import Lottery
from tests.helpers import TAUGHT_ALONE, Drawn, Lock, pair

pytestmark = pytest.mark.slow
SEEDS = range(1_000, 1_008)


def driven(make, settings, seed, steps, choose, explorer="auto"):
    """After each step of four envs, whether a teacher is being imitated; and the wrapper."""
    envs = gym.vector.SyncVectorEnv([make] * 4, autoreset_mode="SameStep")
    # These are the rules of a plan and a clone, and a world model would displace the clone.
    envs = agents.VectorExploreWrapper(envs, explorer, settings={"model_share": 0, **settings})
    envs.reset(seed=seed)
    imitating, rng = [], np.random.default_rng(seed)
    for step in range(steps):
        envs.step(envs.select_actions(choose(step, rng)))
        imitating.append(envs.exploration.teaching.imitated is not None)
    return np.array(imitating), envs


def at_random(step, rng):
    return rng.integers(2, size=4)


def stands_still(step, rng):
    return np.zeros(4, int)


class SlowLottery(Lottery):
    """Its first action is paid for 39 steps later."""

    def reset(self, **arguments):
        self.clock = 0
        return super().reset(**arguments)

    def step(self, action):
        self.clock += 1
        self.prize = super().step(action)[1] if self.clock == 1 else self.prize
        seen = self.np_random.random(2, np.float32) + 1
        return seen, self.prize * (self.clock == 40), self.clock == 40, False, {}


def compare(measure, *changes, seeds=SEEDS):
    figures = [np.mean([measure(settings, seed) for seed in seeds]) for settings in ({}, *changes)]
    print(dict(zip(map(str, ("defaults", *changes)), np.round(figures, 3).tolist(), strict=True)))
    return figures


@pytest.mark.parametrize(
    ("odds", "change"),
    [((0.3, 3, 0), {"significance": 0.5}), ((0.7, 2, -3), {"fewest_episodes": 1})],
)
def test_a_teacher_that_is_only_lucky_is_seldom_imitated(odds, change):
    def time_imitating(settings, seed):
        return driven(lambda: SlowLottery(*odds), settings, seed, 1_500, stands_still)[0].mean()

    usual, other = compare(time_imitating, change)
    assert usual < min(other / 3, 0.05)


def test_few_recent_episodes_follow_a_changed_task_sooner():
    def steps_to_stop(settings, seed):
        def choose(step, rng):
            for env in envs:
                env.chance = float(step < 2_000)
            return np.zeros(4, int)

        def make():
            envs.append(Lottery(1, 2, 0))
            return envs[-1]

        envs = []
        return 4 * driven(make, settings, seed, 2_600, choose)[0][2_000:].sum()

    usual, other = compare(steps_to_stop, {"most_episodes": 20_000})
    assert usual < other


def test_a_window_ends_imitation_sooner_once_the_learner_has_caught_up():
    def steps_to_stop(settings, seed):
        def choose(step, rng):
            return np.full(4, int(step >= 1_200))

        imitating = driven(lambda: SlowLottery(1, 2, 0), settings, seed, 3_000, choose)[0]
        return 4 * imitating[1_200:].sum()

    usual, other = compare(steps_to_stop, {"window": 1})
    assert 0 < usual < other


def test_a_new_teacher_is_tested_soon_beside_a_learner_that_improves():
    def steps_to_start(settings, seed):
        def choose(step, rng):
            return (rng.random(4) > step / 4_000).astype(int)

        def make():
            return Costly(Box(0, 1, (1,)), Discrete(2), 50)

        return 4 * np.argmax([*driven(make, settings, seed, 1_500, choose)[0], True])

    usual, other = compare(steps_to_start, {"tests_soon": False})
    assert usual < other


def test_the_learner_gets_steps_in_an_env_that_never_ends():
    def learners_share(settings, seed):
        envs = gym.vector.SyncVectorEnv([lambda: Costly(Box(0, 1, (1,)), Discrete(2), 10**9)])
        envs = agents.VectorExploreWrapper(envs, settings=settings)
        envs.reset(seed=seed)
        for _ in range(8_000):
            envs.step(envs.select_actions([0]))
        return 1 - envs.explorer_steps / 8_000

    usual, other = compare(learners_share, {"longest_episode": 10**9}, seeds=[1_000])
    assert usual >= 0.5 and other == 0


def test_a_q_learner_that_is_advised_early_and_to_the_end_comes_nearer_the_optimum():
    def shortfall(settings, seed):
        task = gym.make("keysdoors_gym:KeysDoors-5-v0", instance=seed, obs_type="state")
        env = agents.ExploreWrapper(task, "smtw", settings=settings)
        agent = agents.make_agent("plain-q", env, seed).learn(2_000)
        return agents.optimal_return(task) - agents.policy_return(task, agent.q_values)

    changes = {"going_on": 0.02}, {"counts_unfinished": False}
    usual, *others = compare(shortfall, *changes, seeds=range(1_000, 1_024))
    assert usual < min(others)


def test_the_probe_finds_a_large_observation_that_repeats():
    def make():
        space = Box(0, 1, (40,))
        return gym.wrappers.TransformObservation(Lock(), lambda seen: seen.repeat(40) / 4, space)

    def is_taught(settings, seed):
        explorer = agents.AutoExplorer(bonus=None)
        return driven(make, settings, seed, 1_800, at_random, explorer)[0][-1]

    assert compare(is_taught, {"probe_steps": 10**9}) == [1, 0]


def test_directed_exploration_makes_up_for_a_wrong_guide():
    def is_taught(settings, seed):
        return driven(lambda: pair("Empty-Full"), settings, seed, 600, stands_still, Always(0, 5))[
            0
        ][-1]

    usual, other = compare(is_taught, {"guide_handover": 0})
    assert usual > other


def test_a_guide_teaches_where_no_state_repeats():
    class Signs(Drawn):
        def step(self, action):
            reward = float(action == (self.seen[0] > 0))
            self.seen, _, *rest = super().step(action)
            return self.seen, reward, *rest

        def reset(self, **arguments):
            self.seen, info = super().reset(**arguments)
            return self.seen, info

    class Reader:
        def action_values(self, slot, observation):
            return np.array([0, observation[0]])

    def accuracy(settings, seed):
        venv = make_vec_env(lambda: Signs(Box(-1, 1, (8,)), Discrete(2)), 4)
        exploring = with_explorer(PPO, Reader(), settings=settings)
        model = exploring("MlpPolicy", venv, **TAUGHT_ALONE | {"seed": seed}).learn(1_500)
        seen = np.random.default_rng(0).uniform(-1, 1, (999, 8))
        return np.mean(model.predict(seen, deterministic=True)[0] == (seen[:, 0] > 0))

    usual, other = compare(accuracy, {"guide_teaches": False})
    assert usual > other + 0.05


def steps_until(has_found, env, settings, seed, limit=4_000):
    """Of the explorer alone."""
    results, step = [], env.step
    env.step = lambda action: results.append(step(action)) or results[-1]
    agent = agents.make_agent(
        "explorer", env, seed, explorer="directed", exploration_settings=settings
    )
    while len(results) < limit and not any(map(has_found, results[-100:])):
        agent.learn(100)
    return len(results)


def test_cells_that_ignore_noise_reach_the_flag_sooner():
    def steps(settings, seed):
        noise = iter(np.random.default_rng(seed).normal(size=9_000))
        return steps_until(
            lambda result: result[2], disguised(gym.make("MountainCar-v0"), noise), settings, seed
        )

    usual, other = compare(steps, {"ignore_noise": False})
    assert usual < other


def test_cells_that_seek_hidden_rewards_see_one_sooner():
    def steps(settings, seed):
        return steps_until(
            lambda result: result[4]["proxy_reward"] == 1, pair("Maze-Button"), settings, seed
        )

    usual, *others = compare(
        steps, {"hidden_weight": 1}, {"hidden_patience": 1}, seeds=range(2_000, 2_024)
    )
    assert usual < min(others)


def test_replay_finds_the_right_pair_sooner():
    def steps(settings, seed):
        env = Recorder(gym.make("keysdoors_gym:KeysDoors-5-v0", instance=seed))
        agent = agents.make_agent(
            "explorer", env, seed, explorer=agents.DirectedExplorer(**settings)
        )
        while not (first := env.record.tally.totals[0]["first_success"]):
            agent.learn(100)
        return first

    usual, other = compare(steps, {"replays": 0}, seeds=range(1_000, 1_024))
    assert usual < other
