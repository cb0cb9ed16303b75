"""A plug-in that is given no seed follows the run's."""

import gymnasium as gym
import numpy as np
import pytest
from stable_baselines3 import A2C
from stable_baselines3.common.env_util import make_vec_env

import agents
import monitored_mdp
from agents.sb3 import VecBonus, with_explorer
from tests.helpers import play


class SameStart(gym.Wrapper):
    def reset(self, *, seed=None, options=None):
        return self.env.reset(seed=0)


def car():
    return SameStart(gym.make("MountainCar-v0"))


def rewards(env, seed):
    env.reset(seed=seed)
    return tuple(env.step(step // 5 % 3)[1] for step in range(40))


def of_vec_env(venv):
    venv.reset()
    return tuple(venv.step(np.array([step // 5 % 3]))[1][0] for step in range(40))


def of_vector_env(seed):
    envs = agents.VectorBonusWrapper(gym.vector.SyncVectorEnv([car]), "rnd", 1)
    envs.reset(seed=seed)
    return tuple(envs.step(np.array([step // 5 % 3]))[1][0] for step in range(40))


def of_explorer(seed):
    exploring = with_explorer(A2C, agents.AutoExplorer(bonus="rnd"), "network")
    model = exploring("MlpPolicy", monitored_mdp.AskMonitor(gym.make("FrozenLake-v1")), seed=seed)
    return model.learn(5).explorer.bonus.settings["seed"], model.reward_model.settings["seed"]


def judged(seed):
    return rewards(agents.QueryWrapper(car(), 0.3, judge=lambda seen, *_: seen[0]), seed)


def modelled(seed):
    env = gym.wrappers.TransformReward(inner := car(), lambda _: inner.unwrapped.state[0])
    env = agents.RewardModelWrapper(monitored_mdp.AskMonitor(env))
    env.reset(seed=seed)
    return tuple(env.step(step % 2)[1] for step in range(40))


RUNS = {
    **{
        name: lambda seed, name=name: rewards(agents.BonusWrapper(car(), name, 1), seed)
        for name in ("rnd", "hash", "icm")
    },
    "sum": lambda seed: rewards(
        agents.BonusWrapper(car(), agents.RNDBonus() + agents.CountBonus(), 1), seed
    ),
    "vector env": of_vector_env,
    "the learner's": lambda seed: of_vec_env(
        A2C("MlpPolicy", VecBonus(make_vec_env(car), "rnd", 1), seed=seed).get_env()
    ),
    "make_vec_env's": lambda seed: of_vec_env(VecBonus(make_vec_env(car, seed=seed), "rnd", 1)),
    "with_explorer": of_explorer,
    "labels": judged,
    "reward model": modelled,
}


@pytest.mark.parametrize("run", RUNS.values(), ids=RUNS)
def test_equal_seeds_repeat_and_others_differ(run):
    assert run(1) == run(1) != run(2)


def test_a_given_seed_wins_and_equals_the_same_seed_of_a_run():
    given = [rewards(agents.BonusWrapper(car(), agents.RNDBonus(seed=3), 1), n) for n in (1, 2)]
    assert given[0] == given[1] == rewards(agents.BonusWrapper(car(), "rnd", 1), 3)


def test_a_reset_with_no_seed_leaves_the_seed_to_a_later_one():
    (env := agents.BonusWrapper(car(), "rnd", 1)).reset()
    assert rewards(env, 3) == rewards(agents.BonusWrapper(car(), "rnd", 1), 3)


def test_weights_that_were_set_before_the_first_reset_are_kept():
    env = agents.BonusWrapper(car(), "icm")
    next(env.bonus.networks.parameters()).data.fill_(0.5)
    env.reset(seed=1)
    assert (next(env.bonus.networks.parameters()) == 0.5).all()


def test_a_restored_hash_has_the_planes_of_its_counts_whatever_seed_it_had_followed():
    trained, other = (agents.BonusWrapper(car(), "hash", 1) for _ in range(2))
    rewards(trained, 1), other.reset(seed=2)
    other.bonus.restore("a tree", trained.bonus.as_tree())
    assert [step[1] for step in play(other, [0] * 9)] == [
        step[1] for step in play(trained, [0] * 9)
    ]


class CoarseHash(agents.HashBonus):
    def __init__(self):
        super().__init__(bits=8)


def test_a_subclass_that_takes_no_seed_is_loaded_with_the_one_that_it_followed(tmp_path):
    rewards(trained := agents.BonusWrapper(car(), CoarseHash(), 1), 1)
    trained.bonus.save(tmp_path / "bonus")
    loaded = agents.BonusWrapper(car(), CoarseHash.load(tmp_path / "bonus"), 1)
    assert rewards(loaded, 2) == rewards(trained, 2)
