"""An explorer, a guide, a bonus or a reward model does no harm at its defaults."""

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium.spaces import Box, Discrete
from sb3_contrib import CrossQ, RecurrentPPO
from stable_baselines3 import PPO
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.vec_env import VecNormalize

import agents
import monitored_mdp
from agents.sb3 import with_explorer
from tests.helpers import Drawn, play, play_at_random

# With no learning of its own, all that a policy knows was taught.
TAUGHT_ALONE = {"learning_rate": 0, "n_steps": 64, "batch_size": 64, "n_epochs": 1, "seed": 0}


class Lock(gym.Env):
    """Four right actions in a row open it, and a wrong one starts it again."""

    observation_space, action_space = Box(0, 4, (1,)), Discrete(2)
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


class Locksmith:
    def action_values(self, slot, observation):
        return np.arange(2) == Lock.code[int(observation[0])]


def code_of(model, shown=lambda seen: seen):
    return tuple(model.predict(shown(np.float32([[0], [1], [2], [3]])), deterministic=True)[0])


@pytest.mark.slow
@pytest.mark.parametrize("explorer", ["auto", "directed"])
def test_cartpole_is_learned_as_well_as_without(explorer):
    def final_return(algorithm):
        model = algorithm("MlpPolicy", make_vec_env("CartPole-v1", 8), n_steps=256, seed=0)
        return evaluate_policy(model.learn(40_960), make_vec_env("CartPole-v1", 10, seed=99))[0]

    assert final_return(with_explorer(PPO, explorer)) > 0.75 * final_return(PPO)


def test_what_is_worse_than_the_learner_is_never_taught():
    env = agents.ExploreWrapper(gym.make("CartPole-v1", max_episode_steps=100), seed=0)
    seen, _ = env.reset()
    for _ in range(3_000):
        seen, reward, *ended, _ = env.step(int(seen[2] + seen[3] > 0))
        seen = env.reset()[0] if any(ended) else seen
        assert reward == 1 and not env.exploration.teacher.is_teaching


def test_luck_is_not_taught():
    class Arms(gym.Env):
        observation_space, action_space = Discrete(1), Discrete(2)

        def reset(self, *, seed=None, options=None):
            super().reset(seed=seed)
            return 0, {}

        def step(self, action):
            return 0, 3.0 * (self.np_random.random() < 0.1) - 1 if action else 1.0, True, False, {}

    model = with_explorer(PPO)("MlpPolicy", Arms(), **TAUGHT_ALONE).learn(1_200)
    assert np.mean(model.predict(np.zeros(1_000, int))[0] == 0) > 0.85


class LuckyLock(Lock):
    def step(self, action):
        self.prize = self.np_random.uniform(0.9, 1.1)
        return super().step(action)


@pytest.mark.parametrize(("lock", "is_rehearsed"), [(Lock, True), (LuckyLock, False)])
def test_lessons_are_rehearsed_where_a_plan_is_exact_and_nowhere_else(lock, is_rehearsed):
    model = with_explorer(PPO)("MlpPolicy", lock(), **TAUGHT_ALONE).learn(7_500)
    assert code_of(model) == Lock.code and not model.exploration.teacher.is_teaching
    updates = model.imitation.updates
    with torch.no_grad():
        model.policy.action_net.weight *= 0.2  # the policy drifts
    model.exploration.teacher.begin_trial = lambda learner: False  # so that nothing else teaches
    model.learn(512, reset_num_timesteps=False)
    assert (model.imitation.updates > updates) == is_rehearsed


def test_the_explorers_share_does_not_grow_with_the_envs():
    venv = make_vec_env(lambda: Drawn(Box(0, 1, (2,)), Discrete(2), length=500), 32)
    model = with_explorer(PPO, "directed")("MlpPolicy", venv, **TAUGHT_ALONE).learn(6_144)
    assert 0 < model.explorer_steps <= 0.3 * model.num_timesteps


@pytest.mark.parametrize(("states", "least", "most"), [(1_900, 0.35, 0.7), (2, 0.0, 0.2)])
def test_learning_to_do_nothing_does_not_stop_the_search_of_a_table(states, least, most):
    class Costly(gym.Env):
        observation_space, action_space = Discrete(states), Discrete(4)

        def reset(self, *, seed=None, options=None):
            super().reset(seed=seed)
            return 0, {}

        def step(self, action):
            return int(self.np_random.integers(states)), -float(action > 0), False, False, {}

    envs = gym.vector.SyncVectorEnv([lambda: gym.wrappers.TimeLimit(Costly(), 20)] * 8)
    envs = agents.VectorExploreWrapper(envs, seed=0, imitation=False)
    envs.reset(seed=0)
    rng = np.random.default_rng(0)
    for chance_to_move in np.linspace(1, 0, 1_000):
        envs.step((rng.random(8) < chance_to_move).astype(int))
    assert least < envs.explorer_steps / (envs.explorer_steps + 8_000) < most


@pytest.mark.parametrize("share", [0.25, 0.5])
def test_a_fixed_share_replaces_the_schedule(share):
    envs = gym.make_vec("MountainCar-v0", 8)
    envs = agents.VectorExploreWrapper(envs, seed=0, imitation=False, explorer_share=share)
    envs.reset(seed=0)
    for _ in range(1_500):
        envs.step(np.ones(8, int))
    assert envs.explorer_steps / (envs.explorer_steps + 12_000) == pytest.approx(share, abs=0.07)
    with pytest.raises(ValueError, match="explorer_share"):
        with_explorer(PPO, explorer_share=1)


def test_advice_is_taught_in_the_units_that_the_policy_is_now_shown():
    shifted = Box(100, 104, (1,))
    venv = VecNormalize(
        make_vec_env(
            lambda: gym.wrappers.TransformObservation(Lock(), lambda seen: seen + 100, shifted)
        )
    )
    model = with_explorer(PPO)("MlpPolicy", venv, **TAUGHT_ALONE).learn(1_500)
    assert code_of(model, lambda seen: venv.normalize_obs(seen + 100)) == Lock.code


@pytest.mark.slow
def test_a_recurrent_policy_is_taught_what_wins_and_starts_afresh_after_a_stop():
    class Stop(BaseCallback):
        def _on_step(self):
            return self.n_calls < 2

    small = {"policy_kwargs": {"lstm_hidden_size": 8, "net_arch": [16]}}
    model = with_explorer(RecurrentPPO)("MlpLstmPolicy", Lock(), **TAUGHT_ALONE, **small).learn(900)
    assert evaluate_policy(model, make_vec_env(Lock), 1)[0] == 1
    model.learn(64, Stop(), reset_num_timesteps=False)
    assert model.exploration.player != "learner" or (
        model._last_episode_starts.all() and model._last_obs == 0
    )


def test_teaching_leaves_batch_statistics_alone():
    env = gym.wrappers.TransformAction(Lock(), lambda action: int(action[0] > 0), Box(-1, 1, (1,)))
    settings = {"learning_starts": 10**9, "buffer_size": 2_000, "policy_kwargs": {"net_arch": [8]}}
    model = with_explorer(CrossQ)("MlpPolicy", env, seed=0, **settings).learn(900)
    before = [buffer.clone() for buffer in model.policy.buffers()]
    model.imitation.teach(model.exploration.teacher, model.exploration.learner.steps)
    assert (
        model.imitation.updates and before and all(map(torch.equal, before, model.policy.buffers()))
    )


def test_imitation_can_be_switched_off():
    model = with_explorer(PPO, imitation=False)("MlpPolicy", Lock(), **TAUGHT_ALONE)
    before = torch.nn.utils.parameters_to_vector(model.policy.parameters())
    assert model.learn(900).explorer_steps
    assert torch.equal(before, torch.nn.utils.parameters_to_vector(model.policy.parameters()))


@pytest.mark.parametrize(("n_envs", "rewards"), [(1, (0, 1)), (8, (1, 0)), (32, (0, 1))])
def test_a_good_guide_teaches_whatever_the_envs_and_the_sign_of_the_rewards(n_envs, rewards):
    venv = make_vec_env(lambda: Lock(*rewards), n_envs)
    settings = TAUGHT_ALONE | {"n_steps": 256 // n_envs}
    assert (
        code_of(with_explorer(PPO, Locksmith())("MlpPolicy", venv, **settings).learn(2_000))
        == Lock.code
    )


def test_the_logger_shows_the_share_what_was_found_and_what_was_taught(capsys):
    with_explorer(PPO)("MlpPolicy", Lock(), verbose=1, **TAUGHT_ALONE).learn(900)
    last = capsys.readouterr().out.rpartition("exploration/")[2]
    logs = {
        row[1].strip(): row[2].strip()
        for line in last.splitlines()
        if len(row := line.split("|")) > 2
    }
    assert (
        logs["best_return"] == "1"
        and int(logs["imitation_updates"]) > 0
        and 0 < float(logs["explorer_share"]) < 1
    )


@pytest.mark.parametrize("bonus", ["count", "rnd", "etd"])
def test_a_default_bonus_makes_neither_loitering_nor_dying_pay(bonus):
    env = agents.BonusWrapper(monitored_mdp.from_map("S...\n....", max_episode_steps=30), bonus)
    paid = np.array([step[4]["bonus"] for step in play_at_random(env, 1_500)])
    assert paid.std() > 0 and 100 * paid[500:].mean() < 0.2  # beside a reward of 1

    env = agents.BonusWrapper(gym.make("FrozenLake-v1", desc=["SFF", "FFH"]), bonus)
    steps = play_at_random(env, 1_500)[500:]
    assert max(step[1] for step in steps if step[2]) < np.mean(
        [step[1] for step in steps if not step[2]]
    )


@pytest.mark.parametrize("bonus", ["count", "rnd", "etd"])
def test_dying_costs_more_than_a_dull_life_and_less_than_a_win_pays(bonus):
    """Twice what 100 steps cost, even where RND's error has died away or counts are flat."""
    env = agents.BonusWrapper(gym.make("FrozenLake-v1", desc=["SFF", "FFH"]), bonus)
    rewards, dies = np.array([step[1:3] for step in play_at_random(env, 3_000)[2_000:]]).T
    assert -0.6 < rewards[dies == 1].mean() < 200 * min(rewards[dies == 0].mean(), 0)


@pytest.mark.parametrize("bonus", ["count", "rnd", "etd"])
def test_a_default_bonus_fades_once_the_task_teaches(bonus):
    env = agents.BonusWrapper(Lock(), bonus)
    assert [step[1] for step in play(env, [0] * 12 + [*Lock.code] * 10)][-4:] == [0, 0, 0, 1]


@pytest.mark.parametrize("kind", [agents.NetworkRewardModel, agents.EnsembleRewardModel])
def test_one_rare_penalty_spoils_no_other_estimate(kind):
    class Crashes(Drawn):
        def step(self, action):
            seen, _, ends, *rest = super().step(action)
            return seen, -100.0 if ends else 0.1 * action, ends, *rest

    inner = Crashes(Box(-1, 1, (2,)), Discrete(2), length=400)
    env = agents.RewardModelWrapper(monitored_mdp.AskMonitor(inner, cost=0), kind())
    estimates = [step[1] for step in play(env, [1, 3] * 210 + [0, 2] * 20)][420:]
    assert estimates == pytest.approx([0, 0.1] * 20, abs=0.03)


@pytest.mark.parametrize("env", ["MountainCarContinuous-v0", "KeysDoors-7-v0"])
def test_a_cost_of_acting_does_not_make_a_bonus_fade(env):
    steps = play_at_random(agents.BonusWrapper(gym.make(env, max_episode_steps=40), "count"), 1_500)
    bonuses, costs = np.array([(step[4]["bonus"], step[4]["extrinsic_reward"]) for step in steps]).T
    assert bonuses[1_000:].std() > -costs.mean() > 0
