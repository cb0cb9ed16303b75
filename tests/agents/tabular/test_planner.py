import gymnasium as gym
import numpy as np
import pytest

import agents
import monitored_mdp
from agents.analysis.recorder import Recorder
from benchmarks.build.from_tables import from_tables
from benchmarks.speed.scale import maze
from monitored_mdp import Outcome
from monitored_mdp.monitors import MONITORS
from tests.helpers import is_solved, pair, slow


def solves(env, steps, seed=500, worst_reward=None, **settings):
    agent = agents.make_agent("planner", env, seed, worst_reward=worst_reward, **settings).learn(
        steps
    )
    return is_solved(env, agent, worst_reward)


@pytest.mark.parametrize("monitor", MONITORS)
@pytest.mark.parametrize("world", ["Empty", *slow("Hazard", "RiverSwim")])
def test_benchmark_pairs_take_hundreds_of_steps(world, monitor):
    # Where chance matters, a run may take longer; none may take long.
    env, seeds = pair(f"{world}-{monitor}"), range(500, 509)
    assert sum(solves(env, 900, seed) for seed in seeds) >= (9 if world == "Empty" else 7)
    assert all(solves(env, 10_000, seed) for seed in seeds)


def test_sharing_is_what_makes_it_fast():
    env, seeds = pair("Empty-LevelUp"), range(500, 520)
    solved = [sum(solves(env, 900, s, sharing=shares) for s in seeds) for shares in (True, False)]
    assert solved == [20, 0]


def test_the_button_is_found_to_be_an_exception():
    env = pair("Empty-Button")
    for seed in range(500, 505):
        agent = agents.make_agent("planner", env, seed).learn(3000)
        assert agent.q_values[1].argmax() == 0  # it pushes the button off, before anything else
        assert is_solved(env, agent) and not solves(env, 3000, seed, exceptions=False)


def test_it_turns_to_exploiting():
    earned = {}
    for exploiting in (True, False):
        env = Recorder(pair("Empty-Ask"))
        agents.make_agent("planner", env, exploiting=exploiting).learn(20_000)
        earned[exploiting] = env.tally.totals["reward"][0]
    assert earned[True] > 0.6 * 20_000 / 11 > 0 > earned[False]


@pytest.mark.parametrize(
    ("make", "steps"),
    [
        (lambda: monitored_mdp.AskMonitor(gym.make("FrozenLake-v1")), 20_000),
        (lambda: monitored_mdp.ButtonMonitor(gym.make("CliffWalking-v1"), button_state=36), 1_000),
        (lambda: monitored_mdp.AskMonitor(gym.make("Taxi-v4")), 6_000),
        (lambda: monitored_mdp.AskMonitor(gym.make("KeysDoors-3-v0")), 1_000),
        (lambda: monitored_mdp.from_map("S.#..\n..~.X\nc.#.C", "LevelUp"), 3_000),
        (
            lambda: monitored_mdp.from_map("S..x.\n.#.#.\nc...C", "Ask", reward_noise_std=0.05),
            20_000,
        ),
    ],
    ids=["FrozenLake", "CliffWalking", "Taxi", "KeysDoors", "quicksand gate", "noisy rewards"],
)
@pytest.mark.slow
def test_other_envs(make, steps):
    assert solves(make(), steps)


def test_it_converges_where_sharing_is_wrong():
    class Mirror(monitored_mdp.Monitor):
        """In its second state the env's left and right are swapped."""

        monitor_states = 2
        tables = None

        def outcomes(self, state, action, step):
            return [Outcome(True, next_state=state)]

        def step(self, action):
            return super().step({0: 2, 2: 0}.get(action, action) if self.monitor_state else action)

    agent = agents.make_agent("planner", Mirror(monitored_mdp.from_map("c.S...C"))).learn(3000)
    assert agent.q_values[4:12].argmax(axis=1).tolist() == [2, 0] * 4


@pytest.mark.parametrize("observability", [1.0, 0.05])
def test_it_settles_on_the_cautious_policy(observability):
    env = pair("OneWay-Ask", blind_states=[5, 6], observability=observability)
    assert solves(env, 30_000, worst_reward=-10.0)
    agent = agents.make_agent("planner", env, worst_reward=-10.0).learn(60_000)
    before = agent.visits[5:7].sum()
    assert agent.learn(20_000).visits[5:7].sum() - before < 0.05 * 20_000
    assert agent.q_values[4].argmax() == 4 * 2  # takes the small coin, without asking


@pytest.mark.slow
def test_a_large_maze_with_memory_in_proportion_to_what_was_seen(tmp_path):
    env = monitored_mdp.from_map(maze(50), "Button", max_episode_steps=2500)
    agent = agents.make_agent("planner", env, discount=0.999).learn(25_000)
    assert agents.policy_return(env, agent.q_values, 0.999) == pytest.approx(
        agents.optimal_return(env, 0.999)
    )
    agent.save(tmp_path / "agent")
    assert (tmp_path / "agent").stat().st_size < 200 * agent.visits.size  # bytes, not pairs squared


def test_novelty_beyond_the_time_limit_is_given_up():
    env = Recorder(monitored_mdp.from_map("CS" + "." * 30, max_episode_steps=10))
    agents.make_agent("planner", env).learn(20_000)
    assert env.tally.totals["reward"][0] > 0.5 * 20_000 / 2


def recorded(env, steps, seed):
    agent = agents.make_agent("planner", env := Recorder(env), seed).learn(steps)
    return agent, env.tally.totals["reward"][0]


@pytest.mark.parametrize(("world", "least"), [("ClassicRiverSwim", 2.9e6), ("SixArms", 10e6)])
def test_the_classic_totals(world, least):
    assert (
        np.mean([recorded(pair(f"{world}-Full"), 5_000, seed)[1] for seed in range(500, 530)])
        > least
    )


def test_deep_sea_takes_about_an_episode_for_each_pair_on_the_diagonal():
    env = pair("DeepSea-Ask", size=20)
    assert all(solves(env, 20 * 200, seed) for seed in range(500, 505))


def test_the_scale_of_rewards_changes_nothing():
    def visits(unit):
        env = pair("ClassicRiverSwim-Full", bank_reward=unit, far_reward=2048 * unit)
        return agents.make_agent("planner", env).learn(3_000).visits

    assert np.abs(visits(2.0**-20) - visits(2.0**20)).sum() < 0.1 * 3_000


def test_a_reward_is_kept_apart_for_each_outcome():
    env = from_tables(monitored_mdp.AskMonitor(gym.make("FrozenLake-v1")))
    agent, _ = recorded(env, 20_000, 500)
    asked = agent.visits[:, 1::2].sum()
    assert asked < 0.05 * 20_000 and is_solved(env, agent)


def test_it_wastes_little_on_a_world_without_chance():
    env = gym.make("KeysDoors-5-v0", instance=30_000)
    agents.make_agent("r-max", rival := Recorder(env)).learn(20_000)
    assert recorded(env, 20_000, 0)[1] > 0.9 * rival.tally.totals["reward"][0]


def test_released_settings_are_accepted():
    settings = {"hope": 0.0, "sharing": False, "exceptions": False, "exploiting": False}
    assert agents.make_agent("planner", pair("Loop-Ask"), **settings).learn(300).steps == 300
