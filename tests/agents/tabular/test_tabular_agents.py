import gymnasium as gym
import numpy as np
import pytest
from stable_baselines3.common.evaluation import evaluate_policy

import agents
import monitored_mdp
from agents.analysis.recorder import Recorder
from monitored_mdp import AskMonitor
from tests.helpers import AGENTS, is_solved, pair, play


def noisy():
    return pair("Hazard-Button", reward_noise_std=0.01, observability=0.8, max_episode_steps=17)


class Spoilt(gym.Wrapper):
    def step(self, action):
        *rest, info = self.env.step(action)
        return *rest, info | {"env_reward": float("nan")}


@pytest.mark.parametrize("name", AGENTS)
def test_every_way_of_running_gives_the_same_table(name, tmp_path):
    fused = agents.make_agent(name, noisy(), seed=3, budget=900).learn(900)
    assert not np.array_equal(
        fused.q_values, agents.make_agent(name, noisy(), seed=4, budget=900).learn(900).q_values
    )

    hidden_as_nan = gym.Wrapper(gym.make(noisy().spec, unobserved="nan", disable_env_checker=True))
    for env in (gym.Wrapper(noisy()), Spoilt(noisy()), hidden_as_nan):
        stepped = agents.make_agent(name, env, seed=3, budget=900).learn(450).learn(450)
        np.testing.assert_array_equal(stepped.q_values, fused.q_values)

    in_pieces = agents.make_agent(name, noisy(), seed=3, budget=900)
    for steps in (1, 0, 7, 292):
        in_pieces.learn(steps).predict(0, deterministic=False)
        in_pieces.save(tmp_path / "agent")
        resumed = agents.load_agent(tmp_path / "agent", noisy())
    for agent in (in_pieces, resumed):
        np.testing.assert_array_equal(agent.learn(600).q_values, fused.q_values)
        np.testing.assert_equal(agent.settings, fused.settings)


def test_the_fused_loop_runs_only_on_a_plain_env(monkeypatch):
    kind, calls = type(noisy().unwrapped), []
    step = kind.step
    monkeypatch.setattr(kind, "step", lambda *arguments: calls.append(1) or step(*arguments))
    agents.make_agent("q-learning", noisy()).learn(10)
    assert not calls
    agents.make_agent("q-learning", gym.Wrapper(noisy())).learn(10)
    agents.make_agent("q-learning", type("Changed", (kind,), {})()).learn(10)
    assert len(calls) == 20


@pytest.mark.parametrize("make", [noisy, lambda: gym.make("KeysDoors-3-v0")])
def test_both_paths_record_the_same(make):
    envs = Recorder(make()), Recorder(make())
    agents.make_agent("q-learning", envs[0]).learn(3000)
    agents.make_agent("q-learning", gym.Wrapper(envs[1])).learn(3000)
    np.testing.assert_equal(envs[0].tally, envs[1].tally)
    assert envs[0].tally.totals["first_success"] > 0
    assert "env_reward" not in envs[0].step(0)[4]


def test_directed_finds_the_hidden_coin_and_optimism_does_not():
    env = pair("Coins-Button")
    solved = {
        name: sum(
            is_solved(env, agents.make_agent(name, env, seed).learn(10_000)) for seed in range(100)
        )
        for name in ("directed", "optimism")
    }
    assert solved["directed"] >= 95 and solved["optimism"] <= 25


@pytest.mark.parametrize(
    ("make", "steps"),
    [
        (lambda: monitored_mdp.AskMonitor(gym.make("CliffWalking-v1")), 30_000),
        pytest.param(
            lambda: monitored_mdp.AskMonitor(gym.make("Taxi-v4")), 300_000, marks=pytest.mark.slow
        ),
        (lambda: monitored_mdp.from_map("S.#..\n.##.C\nc....", "Button"), 10_000),
    ],
    ids=["CliffWalking", "Taxi", "walls"],
)
@pytest.mark.slow
def test_directed_learns_elsewhere(make, steps):
    env = make()
    assert is_solved(env, agents.make_agent("directed", env, budget=steps).learn(steps))


@pytest.mark.filterwarnings("ignore:Evaluation environment")
@pytest.mark.parametrize("env_id", ["MonMDP/Loop-Full-v0", "KeysDoors-3-v0"])
def test_evaluate_policy_accepts_an_agent(env_id):
    env = gym.make(env_id)
    agent = agents.make_agent("r-max", env).learn(600)
    assert evaluate_policy(agent, env, 3)[0] > 0.9
    # The env was moved meanwhile, which must not confuse it.
    assert is_solved(env, agent.learn(100))


def test_predict_finds_states_behind_pictures_it_has_met(tmp_path):
    def make():
        env = gym.make("KeysDoors-3-v0")
        return gym.wrappers.TransformObservation(env, lambda picture: picture / 2, None)

    agents.make_agent("r-max", make()).learn(600).save(tmp_path / "agent")
    agent = agents.load_agent(tmp_path / "agent", make())
    picture, info = make().reset()
    assert agent.predict(picture)[0] == agent.q_values[info["state"]].argmax()
    with pytest.raises(ValueError, match="has not met this observation"):
        agent.predict(np.ones_like(picture))


def test_spaces_that_do_not_start_at_zero():
    env = gym.wrappers.TransformObservation(
        noisy(), lambda s: s - 5, gym.spaces.Discrete(32, start=-5)
    )
    env = gym.wrappers.TransformAction(env, lambda a: a - 100, gym.spaces.Discrete(5, start=100))
    shifted, plain = (agents.make_agent("directed", one).learn(500) for one in (env, noisy()))
    np.testing.assert_array_equal(shifted.q_values, plain.q_values)
    assert shifted.predict(-5)[0] == plain.predict(0)[0] + 100


def test_a_wrapper_that_changes_rewards_is_heard():
    env = gym.wrappers.TransformReward(pair("Loop-Full"), lambda reward: 3 * reward)
    assert agents.make_agent("q-learning", env).learn(3000).q_values[8, 4] == 3


@pytest.mark.parametrize("observation", [32, -1, 0.5, None])
def test_a_faulty_observation_never_reaches_a_kernel(observation):
    env = gym.wrappers.TransformObservation(noisy(), lambda _: observation, None)
    with pytest.raises(ValueError, match="observation must be an integer from 0 to 31"):
        agents.make_agent("directed", env).learn(5)


def test_faulty_tables_never_reach_a_kernel():
    env = noisy()
    tables = env.unwrapped.tables
    env.unwrapped.tables = tables._replace(next_state=tables.next_state + 1)
    with pytest.raises(ValueError, match="a next state is out of range"):
        agents.make_agent("q-learning", env).learn(5)


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [
        ("directd", {}, "Did you mean 'directed'"),
        ("ucb", {"learning_rat": 1}, "Did you mean 'learning_rate'"),
        ("ucb", {"learning_rate": 2}, "learning_rate must be at most 1"),
        ("ucb", {"epsilon": (1, 0, 0)}, r"a \(first, last\) pair"),
        ("planner", {"discount": 1}, "discount must be at most"),
        ("r-max", {"seed": -1}, "seed must be at least 0"),
        ("r-max", {"budget": 1e4}, "budget must be an integer"),
    ],
)
def test_a_bad_setting_is_named(name, settings, message):
    with pytest.raises(ValueError, match=message):
        agents.make_agent(name, noisy(), **settings)


def test_unsuitable_envs_are_refused_before_allocating():
    with pytest.raises(TypeError, match="needs Discrete observations"):
        agents.make_agent("ucb", gym.make("CartPole-v1"))
    with pytest.raises(ValueError, match=r"over the limit of 4 GiB\. Use the planner"):
        agents.make_agent("directed", gym.make("KeysDoors-5-v0", size=64))
    huge = gym.wrappers.TransformObservation(
        gym.make("FrozenLake-v1"), int, gym.spaces.Discrete(10**10)
    )
    with pytest.raises(ValueError, match="over the limit of 4 GiB"):
        agents.make_agent("q-learning", huge)


@pytest.mark.parametrize("wrap", [lambda env: env, lambda env: AskMonitor(env, cost=0.01)])
@pytest.mark.slow
def test_tabular_agents_count_tuples_of_discretes(wrap):
    env = wrap(gym.make("Blackjack-v1"))
    agent = agents.make_agent(
        "q-learning", env, learning_rate=0.05, q_init=0.0, budget=20_000
    ).learn(20_000)
    hand = (21, 5, 0) if env.action_space.n == 2 else {"env": (21, 5, 0), "monitor": 0}
    assert agent.predict(hand)[0] < env.action_space.n // 2  # it sticks


def test_tabular_agents_count_multi_discretes():
    space = gym.spaces.MultiDiscrete([3, 3], start=[1, 1])
    env = gym.wrappers.TransformObservation(
        pair("Loop-Ask"), lambda s: np.add(divmod(s, 3), 1), space
    )
    ours, plain = (agents.make_agent("directed", one).learn(500) for one in (env, pair("Loop-Ask")))
    np.testing.assert_array_equal(ours.q_values, plain.q_values)
    assert ours.predict(np.array([[1, 1], [3, 3]]))[0].tolist() == plain.predict([0, 8])[0].tolist()
    assert len(play(agents.ExploreWrapper(env, "planner"), [0])) == 1
