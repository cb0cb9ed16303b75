import gymnasium as gym
import numpy as np
import pytest
from gymnasium.spaces import Box, Dict, Discrete
from gymnasium.utils.env_checker import check_env
from hypothesis import given
from hypothesis import strategies as st
from sb3_contrib import MaskablePPO
from sb3_contrib.common.wrappers import ActionMasker
from stable_baselines3 import PPO

import agents
import agents.plots
import monitored_mdp
from agents.sb3 import with_explorer
from monitored_mdp import AskMonitor, Monitor, Outcome, from_map
from monitored_mdp.monitors import MONITORS
from tests.helpers import (
    Drawn,
    Tape,
    assert_vector_env_matches_single,
    pair,
    play,
    random_actions,
)

maps = (
    st.integers(1, 4)
    .flatmap(
        lambda width: st.lists(
            st.text("..#SCcXx~<v>^", min_size=width, max_size=width), min_size=1, max_size=3
        )
    )
    .map(lambda rows: "S" + "\n".join(rows)[1:] + "\n")
)


monitors = st.sampled_from(sorted(MONITORS))


options = st.fixed_dictionaries(
    {
        "observability": st.sampled_from([1, 0.5]),
        "random_action_prob": st.sampled_from([0, 0.3]),
        "blind_states": st.sampled_from([(), (0,)]),
    }
)


@given(maps, monitors, options)
def test_the_env_and_the_wrapper_do_only_what_the_tables_list(text, monitor, arguments):
    env = from_map(text, monitor, **arguments)
    tables = env.unwrapped.tables
    assert np.add.reduceat(tables.probability, tables.offsets[:-1]) == pytest.approx(1)
    assert tables.start.sum() == pytest.approx(1)

    slips = arguments.pop("random_action_prob")
    wrapped = MONITORS[monitor](from_map(text, random_action_prob=slips), **arguments)
    for taped in (Tape(env), Tape(wrapped)):
        play(taped, random_actions(env, 60))
        for state, action, _, next_state, terminated, _, info in taped.tape:
            seen = (
                next_state,
                info["env_reward"],
                terminated,
                info["monitor_reward"],
                info["reward_observed"],
            )
            assert seen in [row[1:] for row in tables.rows(state, action)]


@given(
    maps,
    monitors,
    options,
    st.sampled_from(gym.vector.AutoresetMode),
    st.sampled_from(["zero", "nan"]),
)
def test_the_vector_env_is_the_single_env(text, monitor, arguments, mode, unobserved):
    single = from_map(text, monitor, 7, unobserved=unobserved, reward_noise_std=0.1, **arguments)
    vector = gym.make_vec(single.spec, 1, autoreset_mode=mode)
    assert type(vector).__name__ == "MonitoredVectorEnv"
    assert_vector_env_matches_single(single, vector, random_actions(single, 40))


def test_many_copies_earn_the_exact_return():
    envs, rng = gym.make_vec("MonMDP/Hazard-Experts-v0", 20_000), np.random.default_rng(0)
    envs.reset(seed=0)
    returns, running = np.zeros(20_000), np.ones(20_000, bool)
    for step in range(50):
        _, _, terminated, _, info = envs.step(rng.integers(20, size=20_000))
        returns += running * 0.99**step * (info["env_reward"] + info["monitor_reward"])
        running &= ~terminated
    exact = agents.policy_return(pair("Hazard-Experts"), np.zeros((64, 20)))
    assert returns.mean() == pytest.approx(exact, abs=4 * returns.std() / 20_000**0.5)


@pytest.mark.parametrize("actions", [[0, 5], [-1, 0], [0.0, 1.0], [0]])
def test_the_vector_env_checks_actions(actions):
    envs = gym.make_vec("MonMDP/Empty-Full-v0", 2)
    envs.reset()
    with pytest.raises(ValueError, match="action"):
        envs.step(actions)


def test_the_wrapper_samples_with_the_listed_chances():
    steps = play(AskMonitor(gym.make("CartPole-v1"), observability=0.3), [1, 3] * 1500)
    assert np.mean([step[4]["reward_observed"] for step in steps]) == pytest.approx(0.3, abs=0.03)


def test_level_up_and_battery_by_hand():
    env = monitored_mdp.LevelUpMonitor(pair("Empty-Full"))
    env.reset()
    env.monitor_state = 0
    steps = [env.step(action) for action in (0, 3, 1, 2, 0)]
    assert [(step[0], step[1]) for step in steps] == [
        (1, -0.2),
        (1, 0),
        (2, -0.2),
        (2, -0.2),
        (0, -0.2),
    ]
    assert [step[4]["reward_observed"] for step in steps] == [False, False, False, True, True]

    steps = play(pair("Empty-Battery", capacity=2), [1, 0, 1, 1])
    assert [step[4]["reward_observed"] for step in steps] == [True, False, True, False]
    assert [step[2] for step in steps] == [False, False, False, True]


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("monitor", MONITORS)
@pytest.mark.parametrize("env_id", ["FrozenLake-v1", "CartPole-v1", "KeysDoors-3-v0"])
def test_each_monitor_wraps_any_env(monitor, env_id):
    arguments = {"button_state": None} if monitor == "Button" else {}
    env = MONITORS[monitor](gym.make(env_id), observability=0.9, **arguments)
    check_env(env, skip_render_check=True)
    assert gym.make(env.spec).observability == 0.9
    assert isinstance(env.observation_space, gym.spaces.Discrete) == (env_id == "FrozenLake-v1")


def test_a_wrapped_env_has_the_tables_of_the_registered_pair():
    wrapped = monitored_mdp.ButtonMonitor(pair("Hazard-Full"))
    assert agents.optimal_return(wrapped) == pytest.approx(
        agents.optimal_return(pair("Hazard-Button"))
    )


def test_spaces_that_do_not_start_at_zero():
    spaces = gym.spaces.Discrete(9, start=-3), gym.spaces.Discrete(5, start=10)
    env = gym.wrappers.TransformObservation(pair("Coins-Full"), lambda state: state - 3, spaces[0])
    env = AskMonitor(gym.wrappers.TransformAction(env, lambda action: action - 10, spaces[1]))
    assert [step[:2] for step in play(env, [0, 9])] == [(0, 0.0), (0, pytest.approx(-0.1))]


@pytest.mark.parametrize(
    ("outcomes", "message"),
    [
        ([Outcome(True, probability=0.5)], "sum to 0.5"),
        ([Outcome(True, next_state=1)], "next_state below"),
        ([Outcome(True, reward=float("nan"))], "finite reward"),
    ],
)
def test_a_faulty_monitor_is_named(outcomes, message):
    faulty = type("Faulty", (Monitor,), {"outcomes": lambda *_: outcomes})
    with pytest.raises(ValueError, match=rf"Faulty.outcomes\(state=0, action=0\).*{message}"):
        from_map("SC", faulty)


def test_what_cannot_be_wrapped_says_why():
    with pytest.raises(TypeError, match="needs Discrete, Box, MultiDiscrete or MultiBinary"):
        env = gym.make("Pendulum-v1")
        env.action_space = gym.spaces.Text(2)
        AskMonitor(env)
    with pytest.raises(ValueError, match="needs an env with discrete states"):
        monitored_mdp.ButtonMonitor(gym.make("CartPole-v1"))


QUICK = {"n_steps": 32, "batch_size": 32, "n_epochs": 1, "seed": 0}


def test_a_monitor_keeps_a_dict_flat():
    env = monitored_mdp.ButtonMonitor(
        Drawn(Dict(a=Box(0, 1, (2,)), b=Discrete(3)), Discrete(2)), None, 0
    )
    assert set(env.observation_space) == {"a", "b", "monitor"}
    assert with_explorer(PPO)("MultiInputPolicy", env, **QUICK).learn(64).explorer_steps


def masked_taxi():
    return ActionMasker(gym.make("Taxi-v4"), lambda env: env.unwrapped.action_mask(env.unwrapped.s))


def test_a_monitor_widens_action_masks():
    env = AskMonitor(masked_taxi())
    mask = env.reset(seed=0)[1]["action_mask"]
    assert (
        mask.tolist()
        == env.action_masks().tolist()
        == np.repeat(env.env.action_masks(), 2).tolist()
    )
    MaskablePPO("MlpPolicy", env, n_steps=32, batch_size=32).learn(32)
