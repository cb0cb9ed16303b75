"""A guide helps anyone's agent, learns from few demonstrations, and is never a trap."""

import warnings

import gymnasium as gym
import numpy as np
import pytest
from sb3_contrib import MaskablePPO
from stable_baselines3 import DQN, PPO

import agents
import keysdoors_gym
from agents.analysis.exact import ExactScorer
from agents.analysis.recorder import Recorder
from agents.explore.schedule import OWN_TEACHER
from agents.sb3 import with_explorer
from benchmarks.demos import curve
from tests.helpers import Tape, pair, play, random_actions

BOXES = "Search/Boxes-v0"
ROOMS = range(40_000, 40_010)


class Always:
    def __init__(self, action, n_actions):
        self.values = np.eye(n_actions)[action]

    def action_values(self, slot, observation):
        return self.values


def wins_everywhere(env, model):
    pictures = np.array([env.unwrapped.observation_of(s) for s in range(env.unwrapped.n_states)])
    return ExactScorer(env).evaluate(model.predict(pictures, deterministic=True)[0])[1] > 0.999


@pytest.mark.parametrize("seed", [0, pytest.param(1, marks=pytest.mark.slow)])
@pytest.mark.slow
def test_ppo_at_its_defaults_then_wins_alone(seed):
    env = gym.make("KeysDoors-3-v0", instance=30_000 + seed)
    model = with_explorer(PPO, "smtw")("MlpPolicy", env, seed=seed, device="cpu").learn(6_000)
    assert wins_everywhere(env, model) and 0 < model.explorer_steps < model.num_timesteps


@pytest.mark.parametrize("algorithm", [PPO, MaskablePPO])
def test_an_on_policy_algorithm_trains_only_on_its_own_actions(algorithm):
    class Leader(agents.Explorer):
        def act(self, situations):
            return np.full(len(situations), 2) if situations.states.max() < 3 else None

        def update(self, transitions):
            return [False] * len(transitions)

    class Unmasked(gym.Wrapper):
        def action_masks(self):
            return np.ones(5, bool)

    env = Tape(Unmasked(pair("Corridor-Full", max_episode_steps=999)))
    model = with_explorer(algorithm, Leader())(
        "MlpPolicy", env, n_steps=16, batch_size=16, learning_rate=0, seed=0
    ).learn(16)
    assert (model.explorer_steps, model.num_timesteps) == (3, len(env.tape)) == (3, 16)
    assert model.rollout_buffer.actions.ravel()[3:].tolist() == [step[1] for step in env.tape[3:]]
    for batch in model.rollout_buffer.get(16):
        _, now, _ = model.policy.evaluate_actions(
            batch.observations, batch.actions.long().flatten()
        )
        np.testing.assert_allclose(now.detach().cpu(), batch.old_log_prob.cpu(), atol=1e-6)


def test_an_off_policy_buffer_holds_what_happened():
    env = Tape(gym.make("KeysDoors-3-v0"))
    model = with_explorer(DQN, "smtw")("MlpPolicy", env, buffer_size=300, seed=0).learn(200)
    assert model.replay_buffer.actions[:200].ravel().tolist() == [step[1] for step in env.tape]
    assert model.replay_buffer.rewards[:200].ravel().tolist() == [step[2] for step in env.tape]


@pytest.mark.parametrize("size", range(3, 8))
def test_the_shipped_guide_is_picked_and_sees_pictures_behind_states(size):
    def paid(**arguments):
        env = agents.BonusWrapper(gym.make(f"KeysDoors-{size}-v0", **arguments), "smtw", 1)
        return [step[4]["bonus"] for step in play(env, random_actions(env, 50))]

    assert paid() == paid(obs_type="state")


@pytest.mark.parametrize("size", range(3, 8))
def test_the_shipped_guide_finds_its_way_back(size):
    """A third of the actions are random, and it still wins every search."""
    for instance in range(30_000, 30_005):
        env = agents.BonusWrapper(gym.make(f"KeysDoors-{size}-v0", instance=instance), "smtw")
        rng, (picture, _), won = np.random.default_rng(instance), env.reset(seed=0), False
        for _ in range(40 * size**3):
            advised = env.bonus.action_values(0, picture).argmax()
            action = rng.integers(4) if rng.random() < 1 / 3 else advised
            picture, _, won, truncated, _ = env.step(action)
            if won:
                break
            picture = env.reset()[0] if truncated else picture
        assert won, instance


@pytest.mark.slow
def test_a_plain_q_learner_is_taught_through_the_wrapper():
    task = gym.make("KeysDoors-5-v0", instance=30_000, obs_type="state")
    alone = agents.make_agent("plain-q", task).learn(3_000)
    guided = agents.make_agent("plain-q", agents.ExploreWrapper(task, "smtw", 0)).learn(3_000)
    assert [ExactScorer(task).evaluate(one.q_values)[1] > 0.999 for one in (alone, guided)] == [
        0,
        1,
    ]


@pytest.mark.parametrize("action", [0, 4, 6])
@pytest.mark.parametrize("name", ["r-max", "planner", "q-learning"])
@pytest.mark.slow
def test_a_looping_guide_costs_a_tabular_agent_at_most_twice_the_steps(name, action):
    # At its defaults, Q-learning wins by luck.
    settings = {"q_init": 50.0, "epsilon": 0.1} if name == "q-learning" else {}

    def steps_to_win(guide):
        envs = [Recorder(gym.make("KeysDoors-3-v0", instance=number)) for number in range(12)]
        for env in envs:
            agents.make_agent(name, env, guide=guide, **settings).learn(4_000)
        return np.array([env.tally.totals[0]["first_success"] or np.inf for env in envs])

    alone, misled = steps_to_win(None), steps_to_win(Always(action, 7))
    assert misled.mean() <= 2 * alone.mean() < np.inf


@pytest.mark.slow
def test_a_looping_guide_is_never_imitated_and_its_episodes_still_explore():
    env = agents.ExploreWrapper(tape := Tape(pair("Empty-Full")), Always(0, 5), seed=0)
    for _ in range(100):
        play(env, [0] * 49, seed=None)
        assert env.exploration.teaching.imitated != OWN_TEACHER
    assert len({step[0] for step in tape.tape}) > 25
    assert len(env.run_log.returns(OWN_TEACHER)[0]) > 5


def test_bonus_scale_scales_a_tabular_agents_bonus():
    def values(value, **scale):
        bonus = agents.ConstantBonus(value)
        return agents.make_agent("q-learning", pair("Loop-Ask"), bonus=bonus, **scale).learn(99)

    np.testing.assert_array_equal(values(0.5, bonus_scale=4).q_values, values(2.0).q_values)


@pytest.mark.slow
def test_ten_slipping_demonstrations_halve_the_search():
    with warnings.catch_warnings(action="error"):
        bonus = agents.train_bonus(curve.record(BOXES, range(10)))
    alone, guided = (curve.first_wins(BOXES, ROOMS, "r-max", one) for one in (None, bonus.model))
    assert np.isfinite(guided).all() and np.median(guided) <= np.median(alone) / 2


@pytest.mark.slow
def test_demonstrations_of_nothing_earn_a_warning():
    env, rng = gym.make("CartPole-v1", max_episode_steps=15), np.random.default_rng(0)
    items = [agents.record_demonstration(env, lambda *_: rng.integers(2), seed=s) for s in range(9)]
    with pytest.warns(UserWarning, match="no better than chance"):
        agents.train_bonus(agents.Demonstrations(env.observation_space, 2, items))


def test_a_symmetry_commutes_with_a_step():
    env = gym.make(BOXES, instance=3)
    before, _ = env.reset()
    for symmetry in agents.grid_symmetries(5, left=0, down=1, right=2, up=3):
        for action, move in enumerate(curve.MOVES.values()):
            moved = np.roll(before, move, (0, 1))
            counterpart = list(curve.MOVES.values())[symmetry.actions[action]]
            np.testing.assert_array_equal(
                symmetry.observation(moved),
                np.roll(symmetry.observation(before), counterpart, (0, 1)),
            )
        assert symmetry.actions[4] == 4


def test_the_agent_centred_view_is_saved_with_its_bonus(tmp_path):
    env = gym.make("KeysDoors-3-v0")
    picture, _ = env.reset(seed=0)
    np.testing.assert_array_equal(
        agents.AgentCentred()(picture), keysdoors_gym.egocentric_view(picture)
    )
    shown, epochs = curve.record(BOXES, range(4)), {"clone_epochs": 1, "bonus_epochs": 1}
    bonus = agents.train_bonus(
        shown, transform=agents.AgentCentred(radius=2), validation=0, **epochs
    )
    bonus.save(tmp_path / "bonus")
    first, second = (
        play(agents.BonusWrapper(gym.make(BOXES), one), [0, 1])[1][1]
        for one in (bonus, agents.SmtWBonus.load(tmp_path / "bonus"))
    )
    assert first == second
