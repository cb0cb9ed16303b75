import gymnasium as gym
import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete, MultiBinary, MultiDiscrete
from gymnasium.utils.env_checker import check_env
from stable_baselines3 import PPO

import agents
import agents.plots
from agents import (
    DirectedExplorer,
    ExploreWrapper,
    PlannerExplorer,
    RewardModelWrapper,
)
from agents.sb3 import with_explorer
from monitored_mdp import AskMonitor
from tests.helpers import Drawn, Lock, Tape, pair, play, play_at_random, random_actions

tabular = pytest.mark.parametrize("kind", [DirectedExplorer, PlannerExplorer])


@tabular
def test_the_wrapper_never_overrides_and_counts_its_steps(kind):
    inner = Tape(pair("Coins-Button"))
    env, own_steps = ExploreWrapper(inner, kind(), max_steps=30), 0
    for _ in range(200):
        before = len(inner.tape)
        observation, info = env.reset(seed=before)
        assert len(inner.tape) - before <= 30
        for action in random_actions(env, 50, seed=before):
            after, _, terminated, truncated, info = env.step(action)
            assert inner.tape[-1][:2] == (observation, action)
            observation, own_steps = after, own_steps + 1
            if terminated or truncated:
                break
    assert info["explorer_steps"] == len(inner.tape) - own_steps > 0
    assert env.reward_model.means[8, 4] == 1  # the hidden coin


def test_the_directed_explorer_stops_at_its_threshold():
    env = ExploreWrapper(pair("Loop-Full"), DirectedExplorer(beta_threshold=2.0), 0, advice_cost=0)
    infos = [step[4] for step in play(env, random_actions(env, 5_000))]
    assert (
        infos[-1]["beta"] <= 2
        and infos[-1]["explorer_steps"] == infos[-2_000]["explorer_steps"] > 0
    )


@tabular
def test_state_fn(kind):
    def coarse(observation):
        return np.sign(observation)

    with pytest.raises(TypeError, match="Pass state_fn="):
        ExploreWrapper(gym.make("CartPole-v1"), PlannerExplorer())
    recorded = gym.wrappers.RecordEpisodeStatistics(gym.make("CartPole-v1"))
    env = ExploreWrapper(recorded, kind(state_fn=coarse, max_states=16))
    assert env.reset(seed=0)[1]["explorer_steps"] == sum(recorded.length_queue) > 0
    with pytest.raises(ValueError, match="raise max_states"):
        play(ExploreWrapper(gym.make("CartPole-v1"), kind(state_fn=tuple, max_states=3)), [0] * 9)


@pytest.mark.parametrize(
    "make",
    [
        DirectedExplorer,
        PlannerExplorer,
        lambda: agents.GuideExplorer(agents.SmtWBonus.pretrained("keysdoors-5")),
    ],
)
def test_a_resumed_explorer_does_the_same(make, tmp_path):
    env = ExploreWrapper(Tape(gym.make("KeysDoors-5-v0")), make(), max_steps=200)
    for _ in range(5):
        env.reset()
    env.explorer.save(tmp_path / "explorer")
    # The schedule and the teachers are the wrapper's, and not the explorer's.
    env, resumed = (
        ExploreWrapper(Tape(gym.make("KeysDoors-5-v0")), one, max_steps=200, advice_cost=0)
        for one in (env.explorer, agents.Explorer.load(tmp_path / "explorer"))
    )
    for one in (env, resumed):
        one.env.tape.clear()
        one.reset(seed=1)
    assert [step[1] for step in env.env.tape] == [step[1] for step in resumed.env.tape] != []


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    "wrap",
    [
        lambda env: ExploreWrapper(env, DirectedExplorer(), frozen=True),
        lambda env: RewardModelWrapper(env, frozen=True),
    ],
)
def test_frozen_wrappers_pass_the_checker_and_rebuild_from_their_spec(wrap):
    env = wrap(pair("Empty-Button"))
    check_env(env, skip_render_check=True)
    rebuilt = gym.make(env.spec)
    assert type(rebuilt) is type(env) and rebuilt.frozen
    assert env.reward_model.counts.sum() == 0


QUICK = {"n_steps": 32, "batch_size": 32, "n_epochs": 1, "seed": 0}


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
    env = agents.ExploreWrapper(inner := Drawn(Box(-1, 1, ()), actions, 200), seed=0, max_steps=60)
    env.reset()
    assert np.isfinite(inner.taken).all() and len(np.unique(inner.taken)) == 3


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


@pytest.mark.parametrize("explorer", ["directed", "planner", "guide"])
def test_explorers_play_no_masked_action(explorer):
    if explorer == "guide":
        explorer = type("Pickup", (), {"action_values": lambda *_: np.arange(12) == 8})()
    env = agents.ExploreWrapper(tape := Tape(AskMonitor(gym.make("Taxi-v4"))), explorer, 0)
    for _ in range(60):
        env.reset()
    assert len(tape.tape) > 20
    assert all(env.unwrapped.action_mask(state)[action // 2] for state, action, *_ in tape.tape)


def test_the_default_explorer_takes_more_states_than_a_table_holds():
    env = agents.ExploreWrapper(Drawn(Discrete(100_000), Discrete(2)), max_steps=30)
    assert np.isfinite([step[1] for step in play_at_random(env, 30)]).all()


def test_cells_refuse_the_settings_of_a_table():
    with pytest.raises(ValueError, match="epsilon applies to discrete states"):
        agents.ExploreWrapper(gym.make("MountainCar-v0"), agents.DirectedExplorer(epsilon=1))


@pytest.mark.parametrize("max_steps", [45, 2_000])
def test_the_callers_seed_and_options_are_those_of_its_own_episode(max_steps):
    env, plain = (
        ExploreWrapper(gym.make("CartPole-v1"), max_steps=max_steps),
        gym.make("CartPole-v1"),
    )
    for seed in range(30):
        options = {"low": seed / 1_000, "high": 0.05}
        seen, info = env.reset(seed=seed, options=options)
        assert info["handed_over"] or (seen == plain.reset(seed=seed, options=options)[0]).all()
        while not any((step := env.step(int(seen[2] + seen[3] > 0) if seed % 2 else 0))[2:4]):
            seen = step[0]
    assert env.explorer_steps > 200


def test_options_that_vary_lose_nothing_that_was_learned():
    def steps(options_of):
        env = ExploreWrapper(Lock(), seed=0)
        for episode in range(200):
            env.reset(options=options_of(episode))
            rewards = [env.step(0)[1] for _ in range(6)]
        return env.explorer_steps, rewards

    with_options = steps(lambda episode: {"episode": episode})
    assert with_options == steps(lambda episode: None) and sum(with_options[1]) < 0


@pytest.mark.parametrize("explorer", ["auto", "directed", "neural", "planner"])
@pytest.mark.parametrize("actions", [gym.spaces.Box(-1, 1, (50_000,)), Discrete(10**9)])
def test_too_many_actions_are_refused_at_once(explorer, actions):
    with pytest.raises(ValueError, match=r"at most|over the limit"):
        ExploreWrapper(Drawn(Discrete(9), actions), explorer)


@pytest.mark.parametrize("repeats", [True, False])
def test_auto_directs_in_many_dimensions_only_if_transitions_repeat(repeats):
    rng, space = np.random.default_rng(0), gym.spaces.Box(0, 5, (40,))
    env = gym.wrappers.TransformObservation(
        Lock(), lambda seen: seen + np.float32(rng.random(40) * (not repeats)), space
    )
    env = ExploreWrapper(env, agents.AutoExplorer(bonus=None), settings={"probe_steps": 200})
    play(env, random_actions(env, 600))
    assert (env.explorer_steps > 0) == repeats == ("transitions repeated" in env.explorer.reason)
