"""`train_bonus` says which method ran, refuses what that would ignore, and alters nothing idly."""

import gymnasium as gym
import numpy as np
import pytest

import agents

LINE, PUSH = gym.spaces.Box(-9, 9, (1,)), gym.spaces.Box(-9, 9, (1,))


@pytest.fixture(scope="module")
def few():
    env = gym.make("CartPole-v1", max_episode_steps=10)
    items = [
        agents.record_demonstration(env, lambda seen, _: int(seen[3] > 0), seed=seed)
        for seed in range(4)
    ]
    return agents.Demonstrations(env.observation_space, 2, items)


def along_a_line(actions):
    places = np.linspace(-3, 3, len(actions) + 1)[:, None]
    return agents.Demonstrations(LINE, PUSH, [agents.Episode(places, actions[:, None])])


@pytest.mark.parametrize(
    "setting",
    [{"discount": 0.5}, {"bonus_rate": 0.1}, {"warm_start": False}, {"validation": 0.3}],
    ids=str,
)
def test_a_setting_of_the_cascade_is_refused_by_name_where_it_does_not_run(few, setting):
    for demonstrations in (few, along_a_line(np.ones(9))):
        with pytest.raises(ValueError, match=f"^{next(iter(setting))} "):
            agents.train_bonus(demonstrations, **setting)


def test_any_method_but_the_papers_is_announced(few, caplog):
    runs = {
        "cascade": lambda: agents.train_bonus(few, clone_epochs=1, discount=0.5, validation=0),
        "clone": lambda: agents.train_bonus(few, validation=0),
        "nearest step": lambda: agents.train_bonus(along_a_line(np.ones(9))),
    }
    for method, run in runs.items():
        caplog.clear()
        assert (bonus := run()).method == bonus.model["training"]["method"] == method
        assert ("Show me the Way" in caplog.text) == (method != "cascade")


@pytest.mark.parametrize("shape", [np.sin, np.sign, np.ones_like], ids=lambda f: f.__name__)
def test_actions_are_smoothed_only_where_held_out_steps_gain_by_it(shape):
    clean = shape(np.linspace(-3, 3, 200)).astype(np.float32)
    shaky = clean + np.random.default_rng(0).normal(0, 0.5, 200)
    kept, smoothed = (agents.train_bonus(along_a_line(one)).model for one in (clean, shaky))
    assert np.array_equal(kept["actions"][:, 0], clean)
    assert np.std(smoothed["actions"][:, 0] - clean) < 0.3
