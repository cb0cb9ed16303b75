"""A large job is refused at once, or is right; and a long compiled call answers Ctrl-C."""

import signal
import threading

import gymnasium as gym
import numpy as np
import pytest

import agents
from agents.analysis.exact import ExactScorer
from benchmarks.speed.scale import maze
from monitored_mdp import from_map
from tests.helpers import pair


def test_a_return_stops_where_the_discount_has_faded():
    env = gym.make("KeysDoors-5-v0", size=12)
    moving = np.zeros(env.unwrapped.n_states, int)
    assert agents.policy_return(env, moving) == pytest.approx(-100, abs=1e-9)
    assert ExactScorer(env).evaluate(moving) == pytest.approx((-100, 0), abs=1e-9)


@pytest.mark.slow
def test_values_traced_through_a_large_maze_are_optimal():
    env = from_map(maze(67), "Button", max_episode_steps=67**2)
    agent = agents.make_agent("planner", env, discount=0.9999).learn(40_000)
    assert agents.policy_return(env, agent.q_values, 0.9999) == pytest.approx(
        agents.optimal_return(env, 0.9999)
    )


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs a timer's signal")
def test_a_signal_interrupts_a_compiled_call_that_would_take_days():
    if threading.current_thread() is not threading.main_thread():
        pytest.skip("only the main thread handles signals")
    agents.optimal_return(pair("Loop-Full"))  # compiles
    endless = pair("RiverSwim-Full", max_episode_steps=10**13)
    previous = signal.signal(signal.SIGALRM, signal.default_int_handler)
    signal.setitimer(signal.ITIMER_REAL, 0.3)
    try:
        with pytest.raises(KeyboardInterrupt):
            agents.optimal_return(endless, discount=1.0)
    finally:
        signal.signal(signal.SIGALRM, previous)
