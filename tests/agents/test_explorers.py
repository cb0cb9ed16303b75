import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import agents
import monitored_mdp
from agents import DirectedExplorer, ExploreWrapper, PlannerExplorer, RewardModelWrapper
from keysdoors_gym.instance import make_instance
from tests.helpers import Tape, pair, play, random_actions

tabular = pytest.mark.parametrize("kind", [DirectedExplorer, PlannerExplorer])


def test_the_table_fills_in_what_it_has_seen_and_is_cautious_otherwise():
    env = RewardModelWrapper(
        monitored_mdp.from_map("xSc", "Ask", unobserved="nan", disable_env_checker=True)
    )
    right, stay, left, ask = 4, 8, 0, 1
    actions = [right, stay, right, stay + ask, right, stay, left, stay + ask, right]
    assert [step[1] for step in play(env, actions)] == pytest.approx(
        [0, 0, 0, -0.1, 0, 0.1, 0, -0.3, -0.1]
    )
    assert (
        play(RewardModelWrapper(pair("Loop-Ask"), agents.TableRewardModel(-7.0)), [0])[0][1] == -7
    )


@pytest.mark.slow
def test_the_network_learns_a_reward_that_depends_on_the_observation(tmp_path):
    class Tilt(gym.Wrapper):
        def step(self, action):
            angle = self.unwrapped.state[2]
            observation, _, *rest = self.env.step(action)
            return observation, 10 * angle + action, *rest

    def make(model=None, frozen=False):
        return RewardModelWrapper(
            monitored_mdp.AskMonitor(Tilt(gym.make("CartPole-v1")), cost=0), model, frozen=frozen
        )

    env = make()
    play(env, random_actions(env, 3000))
    env.reward_model.save(tmp_path / "model")
    steps = play(
        make(agents.NetworkRewardModel.load(tmp_path / "model"), frozen=True), [0, 2, 2, 0] * 30
    )
    assert np.mean([abs(step[1] - step[4]["env_reward"]) for step in steps]) < 0.15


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
    env = ExploreWrapper(gym.make("CartPole-v1"), kind(state_fn=coarse, max_states=16))
    assert env.reset()[1]["explorer_steps"] >= 20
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
    resumed = ExploreWrapper(
        Tape(gym.make("KeysDoors-5-v0")), agents.Explorer.load(tmp_path / "explorer"), max_steps=200
    )
    env.exploration.start_afresh()  # the schedule is the wrapper's, and not the explorer's
    for one in (env, resumed):
        one.env.tape.clear()
        one.reset(seed=1)
    assert [step[1] for step in env.env.tape] == [step[1] for step in resumed.env.tape] != []


@pytest.mark.slow
def test_the_guide_hands_over_on_the_winning_way():
    env = ExploreWrapper(gym.make("KeysDoors-5-v0", instance=500, time_limit=300), "smtw")
    play(env, [6] * 900)
    held = [env.reset()[1]["state"] // 25 for _ in range(60)]
    assert np.bincount(held, minlength=6)[1:].argmax() == make_instance(5, 500).correct_key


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
