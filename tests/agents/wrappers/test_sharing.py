"""State is shared when that is asked for, and only then."""

import threading

import gymnasium as gym
import numpy as np
import pytest
from stable_baselines3 import DQN, PPO
from stable_baselines3.common.env_util import make_vec_env

import agents
import monitored_mdp
from agents import BonusWrapper, CountBonus, DirectedExplorer, ExploreWrapper
from agents.sb3 import VecBonus, VectorEnvAdapter, with_explorer
from tests.helpers import Tape, pair, play

QUICK = {"seed": 0, "learning_starts": 10**6, "buffer_size": 2000}


def test_two_models_of_one_class_start_alike():
    exploring = with_explorer(DQN, explorer := DirectedExplorer(beta_threshold=1.0))
    first, second = (
        exploring("MlpPolicy", pair("Loop-Full"), **QUICK).learn(1000) for _ in range(2)
    )
    assert first.explorer is explorer and second.explorer_steps == first.explorer_steps > 300


@pytest.mark.parametrize(
    ("algorithm", "settings"), [(DQN, QUICK), (PPO, {"n_steps": 64, "n_epochs": 1})]
)
def test_the_explorer_goes_on_acting_in_a_second_call_to_learn(algorithm, settings):
    exploring = with_explorer(algorithm, "directed", imitation=False)
    model = exploring("MlpPolicy", pair("Empty-Full"), **{"seed": 0} | settings)
    first = model.learn(512).explorer_steps
    assert model.learn(2_500).explorer_steps - first > 0.7 * first > 0


def test_a_new_env_gets_a_new_search_and_a_reward_model():
    def keysdoors(instance):
        return Tape(gym.make("KeysDoors-5-v0", instance=instance))

    model = with_explorer(DQN, "smtw")("MlpPolicy", keysdoors(501), **QUICK).learn(1_600)
    assert not model.explorer._is_searching
    model.set_env(other := keysdoors(502))
    assert model.explorer._is_searching
    model.learn(1_600)
    assert any(step[4] for step in other.tape)

    plain = gym.wrappers.TransformAction(
        gym.make("FrozenLake-v1"), lambda a: a // 2, gym.spaces.Discrete(8)
    )
    model = with_explorer(DQN, "directed")("MlpPolicy", plain, **QUICK).learn(20)
    model.set_env(monitored_mdp.AskMonitor(gym.make("FrozenLake-v1")))
    assert model.learn(20).reward_model.counts.sum() > 0


@pytest.mark.slow
def test_a_new_instance_makes_the_wrappers_guide_search_again():
    env = ExploreWrapper(tape := Tape(gym.make("KeysDoors-5-v0")), "smtw", 0)
    for instance in (501, 502):
        tape.tape.clear()
        env.reset(options={"instance": instance})
        play(env, [6] * 1_500, seed=None)
        assert any(step[4] for step in tape.tape)


class Locked:
    def __init__(self):
        self.lock = threading.Lock()

    def __call__(self, observation):
        return observation


def test_wrappers_share_one_explorer_and_a_rebuilt_env_has_its_own():
    explorer = DirectedExplorer(state_fn=Locked())
    envs = [ExploreWrapper(pair("Loop-Full"), explorer) for _ in range(2)]
    recorded = [env.spec.additional_wrappers[0].kwargs["explorer"].plug_in for env in envs]
    assert all(one is explorer for one in [*recorded, *(env.explorer for env in envs)])
    assert gym.make(envs[0].spec).explorer is not explorer


@pytest.mark.parametrize(
    "make",
    [
        lambda bonus: VecBonus(make_vec_env("FrozenLake-v1"), bonus),
        lambda bonus: make_vec_env("FrozenLake-v1", wrapper_class=lambda e: BonusWrapper(e, bonus)),
        lambda bonus: VectorEnvAdapter(
            agents.VectorBonusWrapper(gym.make_vec("FrozenLake-v1"), bonus)
        ),
    ],
    ids=["VecBonus", "outermost", "adapter"],
)
def test_set_attr_freezes(make):
    venv = make(bonus := CountBonus())
    venv.reset()
    for frozen in (False, True, True, False):
        venv.set_attr("frozen", frozen)
        assert venv.get_attr("frozen") == [frozen]
        venv.step(np.array([0]))
    assert bonus.counts.total() == 2


def test_frozen_is_our_wrappers_own_attribute():
    venv = make_vec_env(lambda: BonusWrapper(gym.make("FrozenLake-v1"), "count"))
    (bonus,) = venv.get_attr("bonus")
    venv.envs[0].frozen = True  # the outer wrapper's own, which means something else
    venv.reset()
    venv.step(np.array([0]))
    del venv.envs[0].frozen
    venv.env_method("set_wrapper_attr", "frozen", True)
    venv.step(np.array([0]))
    assert bonus.counts.total() == 1


def test_wrappers_with_no_seed_explore_apart_and_a_resets_seed_fixes_them():
    def trail(seed):
        ExploreWrapper(tape := Tape(pair("Empty-Full")), "planner", max_steps=60).reset(seed=seed)
        return tuple(step[1] for step in tape.tape)

    assert len({trail(seed) for seed in (None, None, 1, 1, 2)}) == 4
