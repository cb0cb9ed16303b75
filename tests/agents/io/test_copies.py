"""Saving, copying and resuming lose nothing."""

import collections
import copy
import pickle

import gymnasium as gym
import joblib
import numpy as np
import pytest
import torch

import agents
import monitored_mdp
from agents.explore.schedule import EXPLORER
from agents.io import formats, storage
from tests.helpers import AGENTS, BRIEF, pair, play, python, random_actions


def mapped(thing, folder):
    joblib.dump(thing, folder / "dump")
    return joblib.load(folder / "dump", mmap_mode="r")


COPIES = {
    "deepcopy": lambda thing, _: copy.deepcopy(thing),
    "pickle": lambda thing, _: pickle.loads(pickle.dumps(thing)),
    "memory map": mapped,
}


def keysdoors():
    return gym.make("KeysDoors-3-v0", time_limit=30)


@pytest.mark.parametrize(
    "plug_ins", [{}, {"bonus": "rnd", "guide": "smtw"}], ids=["plain", "plugged"]
)
@pytest.mark.parametrize("name", AGENTS)
def test_every_copy_of_an_agent_goes_on_as_it_does(name, plug_ins, tmp_path):
    def make():
        return keysdoors() if plug_ins else pair("Hazard-Button", observability=0.8)

    agent = agents.make_agent(name, make(), seed=1, **plug_ins).learn(77)
    agent.save(tmp_path / "agent")
    copies = [agents.load_agent(tmp_path / "agent", make())]
    copies += [duplicate(agent, tmp_path) for duplicate in COPIES.values()]
    agent.learn(300)
    for other in copies:
        np.testing.assert_array_equal(other.learn(300).visits, agent.visits)
        np.testing.assert_array_equal(other.q_values, agent.q_values)


def asked():
    return monitored_mdp.AskMonitor(keysdoors())


def without_states():
    env = gym.Wrapper(keysdoors())
    env.n_states = None
    return env


WRAPPED = {
    **{
        name: lambda given=None, name=name: agents.BonusWrapper(asked(), given or name)
        for name in ("count", "rnd", "constant", "smtw")
    },
    **{
        name: lambda given=None, name=name: agents.RewardModelWrapper(asked(), given or name)
        for name in ("table", "network", "ensemble")
    },
    **{
        name: lambda given=None, name=name: agents.ExploreWrapper(
            keysdoors(), given or name, 0, max_steps=20
        )
        for name in ("directed", "planner", "guide")
    },
    "cells": lambda given=None: agents.ExploreWrapper(
        without_states(), given or "directed", 0, max_steps=20
    ),
    "model": lambda given=None: agents.ExploreWrapper(
        gym.make("CartPole-v1"),
        given or agents.ModelExplorer(warm_up=50, train_every=150, **BRIEF),
        0,
        max_steps=20,
    ),
    "neural": lambda given=None: agents.ExploreWrapper(
        without_states(), given or agents.NeuralExplorer(warm_up=50), 0, max_steps=20
    ),
}


@pytest.mark.parametrize("name", WRAPPED)
def test_every_copy_of_a_plug_in_goes_on_as_it_does(name, tmp_path):
    def going_on(env):
        env.np_random, steps = np.random.default_rng(0), []
        for action in random_actions(env, 100, seed=1):
            steps += [env.reset()[1].get("state")] if len(steps) % 9 == 0 else []
            steps.append(env.step(action)[1])
        return steps

    env = WRAPPED[name]()
    play(env, random_actions(env, 101))
    env.plug_ins[0].save(tmp_path / "plug-in")
    copies = [WRAPPED[name](type(env.plug_ins[0]).load(tmp_path / "plug-in"))]
    copies[0]._first_seed = None  # as the original's has been used
    if isinstance(env, agents.ExploreWrapper):  # whose schedule is not the explorer's to save
        env.exploration = driver = WRAPPED[name]().exploration
        driver.explorer = driver._policies[EXPLORER] = env.explorer
    copies += [duplicate(env, tmp_path) for duplicate in COPIES.values()]
    expected = going_on(env)
    assert [going_on(other) for other in copies] == [expected] * 4


class Keeper(agents.Bonus):
    state = None

    def compute(self, transitions):
        return [0] * len(transitions)

    def state_dict(self):
        return {"state": self.state}

    def load_state_dict(self, state):
        self.state = state["state"]


@pytest.mark.parametrize(
    "state",
    [
        {0: 99, (1, "a"): (2.5, None), "__array__": "0"},
        collections.Counter({(0, 1): 2}),
        collections.defaultdict(int, {1: 2}),
        collections.deque([1, {2}], maxlen=3),
        b"\0bytes",
        np.float32(0.1),
        np.arange(6, dtype=">i4").reshape(2, 3).T,
        torch.arange(3, dtype=torch.bfloat16),
    ],
    ids=lambda state: type(state).__name__,
)
def test_a_users_state_comes_back_as_it_was(state, tmp_path):
    bonus = agents.BonusWrapper(keysdoors(), Keeper()).bonus
    bonus.state = state
    bonus.save(tmp_path / "bonus")
    loaded = agents.BonusWrapper(keysdoors(), agents.Bonus.load(tmp_path / "bonus")).bonus.state
    assert type(loaded) is type(state) and np.all(np.array(loaded == state))


def test_a_users_subclasses_do_not_pass_for_ours(tmp_path):
    class Slower(agents.LinearDecay):
        def __call__(self, steps):
            return super().__call__(steps / 2)

    class CountBonus(Keeper):
        pass

    agents.CountBonus(decay=Slower(9)).save(tmp_path / "ours")
    CountBonus().save(tmp_path / "theirs")
    with pytest.raises(agents.FileFormatError, match="pass decay= again"):
        agents.Bonus.load(tmp_path / "ours")
    assert type(agents.Bonus.load(tmp_path / "ours", decay=Slower(9))) is agents.CountBonus
    assert type(agents.Bonus.load(tmp_path / "theirs")) is CountBonus
    with pytest.raises(agents.FileFormatError, match="not a CountBonus"):
        agents.CountBonus.load(tmp_path / "theirs")


def test_a_file_holds_every_setting_and_no_scratch(tmp_path):
    agents.CountBonus().save(tmp_path / "bonus")
    with storage.reading(tmp_path / "bonus", formats.PLUG_IN) as tree:
        assert tree["settings"].keys() == {
            "per",
            "episodic",
            "state_fn",
            "decay",
            "scaling",
            "noise_gate",
        }
    agent = agents.make_agent("directed", pair("Loop-Ask")).learn(9)
    agent.save(tmp_path / "before")
    agent._arrays.core.scores[:] = agent._arrays.s.updated[:10] = 7
    agent.save(tmp_path / "after")
    assert (tmp_path / "before").read_bytes() == (tmp_path / "after").read_bytes()


def test_saving_takes_little_more_memory_than_the_agent(tmp_path):
    program = """if True:
        import agents, monitored_mdp, sys
        from benchmarks.speed.apart import _peak_bytes
        agent = agents.make_agent("directed", monitored_mdp.from_map(("." * 40 + "\\n") * 40))
        before = _peak_bytes()
        agent.save(sys.argv[1])
        print(_peak_bytes() - before)"""
    grown = int(python("-c", program, tmp_path / "agent").stdout)
    assert grown < 0.2 * (tmp_path / "agent").stat().st_size


def test_the_order_of_a_dicts_keys_does_not_matter(tmp_path, monkeypatch):
    class Line(gym.Env):
        observation_space = gym.spaces.Dict(
            [("position", gym.spaces.Discrete(4)), ("goal", gym.spaces.Discrete(4))]
        )
        action_space = gym.spaces.Discrete(2)

    def shown(position, goal):
        return {"position": position, "goal": goal}

    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    cases = [(p, g) for p in range(4) for g in range(4) if p != g]
    episodes = [agents.Episode([shown(p, g)] * 2, [int(g > p)]) for p, g in cases * 5]
    ours = agents.Demonstrations(Line.observation_space, 2, episodes)
    agents.to_minari(ours, "line-v0")
    theirs = agents.from_minari("line-v0")
    np.testing.assert_equal((ours + theirs).items[60].episodes, ours.items[0].episodes)
    bonus = agents.BonusWrapper(Line(), agents.train_bonus(theirs, validation=0)).bonus
    assert [bonus.action_values(0, shown(p, g)).argmax() for p, g in cases] == [
        g > p for p, g in cases
    ]
