"""Everything with a `device`, on a GPU. Without one these are skipped."""

import copy

import gymnasium as gym
import numpy as np
import pytest
import stable_baselines3 as sb3
import torch
from sb3_contrib import RecurrentPPO
from stable_baselines3.common.evaluation import evaluate_policy

import agents
import keysdoors_gym
import monitored_mdp
from agents.sb3 import with_explorer
from benchmarks.demos import curve
from benchmarks.demos.scripted import record_behaviour
from tests.agents.bonuses.test_deep_bonuses import DEEP
from tests.agents.explore.test_world_model import Slider, return_of, trained
from tests.helpers import TAUGHT_ALONE, Lock, play, random_actions

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")

ENVS = {
    "flat": lambda: monitored_mdp.AskMonitor(gym.make("CartPole-v1")),
    "pictures": lambda: gym.make("MonMDP/Pictures-Ask-v0"),
}
PLUG_INS = {name: (agents.BonusWrapper, {"fit_every": 16}) for name in DEEP}
PLUG_INS |= {
    "rnd": (agents.BonusWrapper, {"encoder": "auto"}),
    "ensemble": (agents.RewardModelWrapper, {}),
    "neural": (agents.ExploreWrapper, {"warm_up": 50}),
}


@pytest.mark.parametrize("env_name", ENVS)
@pytest.mark.parametrize("name", PLUG_INS)
def test_a_plug_in_learns_on_a_gpu_and_goes_on_after_saving(name, env_name, tmp_path):
    wrapper, settings = PLUG_INS[name]
    options = {"seed": 0, "max_steps": 100} if wrapper is agents.ExploreWrapper else {}

    def wrap(plug_in):
        return wrapper(ENVS[env_name](), plug_in, **options)

    def paid(env):
        return [step[1] for step in play(env, random_actions(env, 80))]

    streams = torch.get_rng_state(), torch.cuda.get_rng_state()
    env = wrap({"name": name, "device": "cuda", **settings})
    assert np.isfinite(paid(env)).all()
    assert torch.cuda.memory_allocated() > 0
    assert all(map(torch.equal, streams, (torch.get_rng_state(), torch.cuda.get_rng_state())))

    env.plug_ins[0].save(tmp_path / "plug-in")
    others = [wrap(type(env.plug_ins[0]).load(tmp_path / "plug-in")), copy.deepcopy(env)]
    expected = paid(env)
    for other in others:
        assert paid(other) == pytest.approx(expected, rel=0.02, abs=0.02)  # sums vary in order


@pytest.mark.parametrize("name", DEEP)
def test_an_untrained_bonus_pays_the_same_on_either_device(name):
    def paid(device):
        env = agents.BonusWrapper(
            gym.make("CartPole-v1"), {"name": name, "scaling": "none", "device": device}
        )
        return [step[4]["bonus"] for step in play(env, random_actions(env, 10))]

    assert paid("cuda") == pytest.approx(paid("cpu"), rel=0.02, abs=1e-4)


def test_a_guide_from_ten_demonstrations_trained_on_a_gpu_halves_the_search():
    boxes, rooms = "Search/Boxes-v0", range(1_000, 1_010)
    model = agents.train_bonus(curve.record(boxes, range(10)), device="cuda").model
    alone, guided = (curve.first_wins(boxes, rooms, "r-max", one) for one in (None, model))
    assert np.median(guided) <= np.median(alone) / 2


def test_a_bonus_from_many_demonstrations_trains_on_a_gpu():
    shown = record_behaviour("KeysDoors-3-v0", "demonstrator", range(120), 3)
    bonus = agents.train_bonus(shown, transform=keysdoors_gym.egocentric_view, device="cuda")
    assert bonus.model["training"]["bonus_validation_accuracy"] > 0.9


@pytest.mark.parametrize(
    ("algorithm", "explorer", "env_id"),
    [
        (sb3.PPO, "smtw", "KeysDoors-5-v0"),
        (sb3.DQN, "smtw", "KeysDoors-5-v0"),
        (sb3.PPO, "directed", "MonMDP/Maze-v0"),
        (sb3.SAC, "directed", "MonMDP/Maze-v0"),
    ],
)
def test_an_algorithm_on_a_gpu_learns_with_an_explorer(algorithm, explorer, env_id):
    model = with_explorer(algorithm, explorer)("MlpPolicy", gym.make(env_id), device="cuda", seed=0)
    before = model.policy.parameters_to_vector()
    after = model.learn(2_500).policy.parameters_to_vector()
    assert np.isfinite(after).all() and not np.array_equal(before, after)


@pytest.mark.parametrize(
    ("algorithm", "policy", "is_box"),
    [
        (sb3.PPO, "MlpPolicy", False),
        (sb3.PPO, "MlpPolicy", True),
        (RecurrentPPO, "MlpLstmPolicy", False),
    ],
)
def test_a_policy_on_a_gpu_is_taught(algorithm, policy, is_box):
    env = Lock()
    if is_box:
        space = gym.spaces.Box(-1, 1, (1,))
        env = gym.wrappers.TransformAction(env, lambda action: int(action[0] > 0), space)
    model = with_explorer(algorithm)(policy, env, device="cuda", **TAUGHT_ALONE).learn(1_500)
    assert evaluate_policy(model, model.get_env(), 1)[0] == 1


@pytest.mark.parametrize("actions", ["box", "discrete"])
def test_a_world_model_on_a_gpu_supplies_a_teacher(actions, tmp_path):
    trained(Slider(actions), device="cuda").save(tmp_path / "explorer")
    env = agents.ExploreWrapper(Slider(actions), agents.Explorer.load(tmp_path / "explorer"))
    assert return_of(env.explorer, Slider(actions)) > 20
