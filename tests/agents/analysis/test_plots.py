import io

import gymnasium as gym
import numpy as np
import pytest
from PIL import Image
from stable_baselines3 import DQN, PPO
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import agents
import agents.plots
from agents import plots
from agents.sb3 import with_explorer
from tests.helpers import Tape, pair


def drawn(figure):
    """The numbers in each panel."""
    assert figure._repr_png_().startswith(b"\x89PNG")
    return np.array([panel.images[0].get_array() for panel in figure.axes if panel.images])


def test_maps_show_the_agents_own_numbers():
    agent = agents.make_agent("directed", pair("Empty-Button")).learn(5_000)

    def by_monitor_state(numbers):
        return np.moveaxis(numbers.reshape(6, 6, 2), -1, 0)

    np.testing.assert_array_equal(
        drawn(plots.plot_visits(agent)), by_monitor_state(agent.visits.sum(1))
    )
    for plot in (plots.plot_values, plots.plot_policy):
        np.testing.assert_array_equal(drawn(plot(agent)), by_monitor_state(agent.q_values.max(1)))
    state, _ = np.unravel_index(agent.visits.argmin(), agent.visits.shape)
    (mark,) = plots.plot_goal(agent).axes[state % 2].patches
    assert np.add(mark.get_xy(), 0.5).tolist() == [state // 2 % 6, state // 2 // 6]


@pytest.mark.parametrize("algorithm", [DQN, PPO])
def test_a_model_says_which_steps_were_the_explorers_and_can_be_drawn(algorithm):
    settings = {"n_steps": 64} if algorithm is PPO else {}
    model, flags = (
        with_explorer(algorithm, "directed")("MlpPolicy", pair("Loop-Ask"), **settings),
        [],
    )
    model.learn(128, lambda seen, _: flags.append(seen["infos"][0]["by_explorer"]) or True)
    assert sum(flags) == model.explorer_steps > 0
    assert drawn(plots.plot_visits(model)).sum() == model.num_timesteps and drawn(
        plots.plot_policy(model)
    ).shape == (1, 3, 3)


def test_advice_is_drawn_for_each_key_held():
    assert drawn(plots.plot_advice("smtw", gym.make("KeysDoors-3-v0"))).shape == (4, 3, 3)


def test_an_env_with_no_grid_is_asked_for_one():
    agent = agents.make_agent("optimism", gym.make("Taxi-v4")).learn(99)
    with pytest.raises(ValueError, match="pass shape="):
        plots.plot_visits(agent)
    assert drawn(plots.plot_visits(agent, shape=(25, 20))).sum() == 99


def test_a_film_holds_the_steps_inside_reset():
    env = agents.ExploreWrapper(
        tape := Tape(pair("Empty-Full", render_mode="rgb_array")), "planner", 0, max_steps=7
    )
    film = plots.record_film(env, lambda _: 2, max_frames=20)
    assert film.by_explorer == [False] + [True] * 7 + [False] * 12 and not film.is_whole
    assert Image.open(io.BytesIO(film.gif)).n_frames > 7 and "<img" in film._repr_html_()
    assert len(tape.tape) == 20 and "Camera" not in str(env)


def test_learn_takes_a_callback_a_progress_bar_and_a_log(tmp_path, capsys):
    agent, seen = agents.make_agent("optimism", pair("Loop-Full")), []
    agent.learn(
        900,
        lambda a: seen.append(a.steps) or a.steps < 300,
        every=100,
        progress_bar=True,
        tensorboard_log=tmp_path,
    )
    assert seen == [100, 200, 300] and "33%" in capsys.readouterr().out
    np.testing.assert_array_equal(
        agent.q_values, agents.make_agent("optimism", pair("Loop-Full")).learn(300).q_values
    )
    assert [
        event.step for event in EventAccumulator(str(tmp_path)).Reload().Tensors("return")
    ] == seen


def test_advice_on_an_env_with_no_grid_is_refused_by_name():
    env = gym.make("Pendulum-v1")
    shown = agents.Demonstrations(
        env.observation_space, env.action_space, [agents.Episode(np.ones((2, 3)), [[1.0]])]
    )
    with pytest.raises((TypeError, ValueError), match="plot_advice"):
        agents.plots.plot_advice(agents.train_bonus(shown), env)
