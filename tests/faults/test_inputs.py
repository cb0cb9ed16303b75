"""Inputs of another size, type or shape are read rightly, and ordinary envs are taken."""

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete
from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import VecEnv
from torch import nn

import agents
import agents.plots
import monitored_mdp
from agents.core.inputs import RunningMoments
from agents.sb3 import VecBonus, VectorEnvAdapter, with_explorer
from tests.helpers import Drawn, play_at_random

QUICK = {"n_steps": 32, "batch_size": 32, "n_epochs": 1, "seed": 0}


def test_stacked_colour_frames_are_pictures():
    encoder = agents.make_encoder(Box(0, 255, (4, 36, 36, 3), np.uint8))
    first = next(part for part in encoder.modules() if isinstance(part, nn.Conv2d))
    assert first.in_channels == 12 and encoder(torch.full((1, 4, 36, 36, 3), 255.0)).abs().max() < 5


@pytest.mark.parametrize(
    "space",
    [Box(1000, 1010, (2, 2)), Box(1000, 1010, (4,), np.int64), Dict(a=Box(1000, 1010, (4,)))],
    ids=str,
)
def test_a_network_bonus_standardises_any_observation(space):
    class Watcher(agents.NetworkBonus):
        def build(self):
            return {}

        def pay(self, batch, transitions):
            shown.append(batch.next_observations.numpy().ravel())
            return [1.0]

    shown = []
    play_at_random(agents.BonusWrapper(Drawn(space, Discrete(2)), Watcher(fit_every=16), 1), 200)
    assert abs(np.mean(shown[50:])) < 0.2 and np.std(shown[50:]) == pytest.approx(1, abs=0.2)


def test_the_keys_of_a_state_count():
    bonus = agents.CountBonus("state", state_fn=lambda seen: {"ab"[int(seen[0] > 0)]: 1})
    env = agents.BonusWrapper(Drawn(Box(-1, 1, (1,)), Discrete(2)), bonus, 1, extrinsic_weight=0)
    assert [step[1] for step in play_at_random(env, 20)].count(1.0) == 2


def test_large_values_keep_their_spread():
    moments, values = RunningMoments(), 1e7 + np.arange(100, dtype=np.float32)
    for batch in values.reshape(25, 4):
        moments.add(batch)
    assert moments.std == pytest.approx(np.arange(100).std())


def test_stores_take_their_type_from_the_space():
    class StartsWithIntegers(Drawn):
        def reset(self, **arguments):
            return super().reset(**arguments)[0].astype(int), {}

    env = agents.ExploreWrapper(
        StartsWithIntegers(Box(0.1, 0.9, (2,)), Discrete(2)), "directed", 0, max_steps=20
    )
    env.reset()
    assert env.explorer.view()["places"].min() >= 0.1


@pytest.mark.parametrize(
    "actions",
    [
        Box(-np.finfo("f").max, np.finfo("f").max, (3,)),
        Box(100, 200, (2,), np.uint8),
        Box(-1, 1, ()),
    ],
    ids=["vast", "bytes", "no shape"],
)
def test_an_explorer_takes_valid_actions_of_any_box(actions):
    env = agents.ExploreWrapper(inner := Drawn(Box(-1, 1, ()), actions), seed=0, max_steps=60)
    env.reset()
    assert np.isfinite(inner.taken).all() and len(np.unique(inner.taken)) == 3


def test_demonstrated_actions_may_stand_in_a_column():
    episode = agents.Episode(np.zeros((4, 2)), [[1], [0], [1]])
    (item,) = agents.Demonstrations(Box(-1, 1, (2,)), 2, [episode])
    assert item.episodes[0].actions.tolist() == [1, 0, 1]


def with_dropout(*_):
    return nn.Sequential(nn.Linear(4, 8), nn.BatchNorm1d(8), nn.Dropout(0.5))


def test_a_users_encoder_predicts_in_evaluation_mode():
    model = agents.EnsembleRewardModel(encoder=with_dropout())
    play_at_random(
        agents.RewardModelWrapper(
            monitored_mdp.AskMonitor(Drawn(Box(-1, 1, (4,)), Discrete(2))), model
        ),
        200,
    )
    np.testing.assert_equal(*(model.predict(np.ones((1, 4)), [0]) for _ in range(2)))

    modes, encoder = set(), with_dropout()
    encoder.register_forward_pre_hook(
        lambda one, _: modes.add((one.training, torch.is_grad_enabled()))
    )
    explorer = agents.NeuralExplorer(encoder=encoder, warm_up=40)
    agents.ExploreWrapper(gym.make("CartPole-v1"), explorer, 0, max_steps=120).reset()
    assert modes == {(True, True), (False, False)}


def test_rnds_target_stays_fixed_and_differs_from_its_predictor():
    env = agents.BonusWrapper(
        gym.make("CartPole-v1"), bonus := agents.RNDBonus(encoder=with_dropout()), 1
    )
    before = {name: np.array(value) for name, value in leaves(bonus.state_dict()["target"])}
    assert min(step[4]["bonus"] for step in play_at_random(env, 60)) > 0
    np.testing.assert_equal(dict(leaves(bonus.state_dict()["target"])), before)
    for name, value in leaves(bonus.state_dict()["predictor"]):
        assert not name.endswith("0.weight") or (value != before[name]).any()


def leaves(tree, path=""):
    if isinstance(tree, torch.Tensor):
        yield path, tree.numpy()
    for name, part in tree.items() if isinstance(tree, dict) else ():
        yield from leaves(part, f"{path}.{name}")


class Combination(gym.Env):
    """One step, and one action of many, pays."""

    observation_space = Discrete(1)

    def __init__(self, actions, right):
        self.action_space, self.right = actions, right

    def reset(self, *, seed=None, options=None):
        return 0, {}

    def step(self, action):
        return 0, float(np.array_equal(action, self.right)), True, False, {}


@pytest.mark.parametrize(
    ("actions", "right"), [(MultiDiscrete([3, 4]), [2, 1]), (MultiBinary(3), [1, 0, 1])]
)
def test_several_discrete_actions_are_found_and_taught(actions, right):
    model = with_explorer(PPO)(
        "MlpPolicy", Combination(actions, right), learning_rate=0, **QUICK
    ).learn(900)
    assert model.predict(0, deterministic=True)[0].tolist() == right and model.imitation.updates


def test_a_monitor_keeps_a_dict_flat():
    env = monitored_mdp.ButtonMonitor(
        Drawn(Dict(a=Box(0, 1, (2,)), b=Discrete(3)), Discrete(2)), None, 0
    )
    assert set(env.observation_space) == {"a", "b", "monitor"}
    assert with_explorer(PPO)("MultiInputPolicy", env, **QUICK).learn(64).explorer_steps


def test_counts_fall_on_continuous_states_and_actions():
    env = agents.BonusWrapper(gym.make("Pendulum-v1", max_episode_steps=50), "count", 1)
    paid = [step[4]["bonus"] for step in play_at_random(env, 3_000)]
    assert np.mean(paid[-500:]) < 0.7 * np.mean(paid[:20])


class Handmade(VecEnv):
    """SB3's contract and no more: no last observations, and nothing to ask."""

    def __init__(self):
        self.clock = 0
        super().__init__(2, Box(0, 5, (1,)), Discrete(2))

    def reset(self):
        return np.zeros((2, 1), np.float32)

    def step_async(self, actions):
        self.clock = (self.clock + 1) % 5

    def step_wait(self):
        return (
            np.full((2, 1), self.clock, np.float32),
            np.ones(2),
            np.full(2, not self.clock),
            [{}] * 2,
        )

    def get_attr(self, attr_name, indices=None):
        raise AttributeError(attr_name)

    def env_is_wrapped(self, wrapper_class, indices=None):
        return [False] * 2

    close = set_attr = env_method = None


@pytest.mark.filterwarnings("ignore:The `render_mode`")
def test_a_vec_env_written_by_hand_works():
    assert PPO("MlpPolicy", VecBonus(Handmade(), "count"), **QUICK).learn(64).env.bonus.steps == 64
    assert with_explorer(PPO)("MlpPolicy", Handmade(), **QUICK).learn(64).explorer_steps


def test_gymnasiums_reward_normaliser_gives_its_own_values_under_the_adapter():
    def make():
        return gym.wrappers.vector.NormalizeReward(gym.make_vec("CartPole-v1", 16, "sync"))

    alone, venv = make(), VectorEnvAdapter(make())
    alone.reset(seed=0)
    venv.seed(0)
    venv.reset()
    for actions in np.random.default_rng(0).integers(2, size=(300, 16)):
        theirs, ours = alone.step(actions)[1], venv.step(actions)[1]
    assert ours.max() == pytest.approx(theirs.max(), rel=0.1)


def test_advice_on_an_env_with_no_grid_is_refused_by_name():
    env = gym.make("Pendulum-v1")
    shown = agents.Demonstrations(
        env.observation_space, env.action_space, [agents.Episode(np.ones((2, 3)), [[1.0]])]
    )
    with pytest.raises((TypeError, ValueError), match="plot_advice"):
        agents.plots.plot_advice(agents.train_bonus(shown), env)
