"""The bench must not flatter."""

import csv
import json
from typing import ClassVar

import gymnasium as gym
import numpy as np
import pytest
import torch
from stable_baselines3 import A2C
from stable_baselines3.common.atari_wrappers import ClipRewardEnv
from stable_baselines3.common.env_util import make_vec_env

import agents
import benchmarks
from agents.sb3 import ExplorationCallback, VecBonus
from benchmarks.build.cells import load_cells
from benchmarks.report import statistics
from benchmarks.report.studies import read_studies
from benchmarks.report.tables import finding
from benchmarks.run.worker import perform
from benchmarks.store.export import write_csv


class Walk(gym.Env):
    """Action 1 goes one place on. The third place ends it."""

    observation_space = gym.spaces.Box(0, 3, (1,))
    action_space = gym.spaces.Discrete(2)

    def __init__(self, cost=1.0, prize=0.0, says=None):
        self.cost, self.prize, self.says = cost, prize, says

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place = self.clock = 0
        return np.zeros(1, np.float32), {}

    def step(self, action):
        self.place, self.clock = self.place + int(action), self.clock + 1
        there = self.place == 3
        info = {} if self.says is None else {"is_success": there and self.says}
        reward = there * self.prize - self.cost
        return np.float32([self.place]), reward, there, self.clock == 10, info


class Steady:
    """Goes on with one chance. From the seed `fails_from` on, it raises."""

    def __init__(self, env, seed, budget, chance=1.0, fails_from=np.inf):
        self.env, self.chance, self.fails = env, chance, seed >= fails_from
        self.rng = np.random.default_rng(seed)

    def predict(self, observation, deterministic=True):
        return int(self.rng.random() < self.chance)

    def learn(self, steps):
        if self.fails:
            raise FloatingPointError("it diverged")
        for _ in range(steps):
            if any(self.env.step(self.predict(None))[2:4]):
                self.env.reset()


def walk(**args):
    return {"id": Walk, "label": "walk", "args": args}


def steady(label, **args):
    return {"name": Steady, "label": label, "args": args}


def brief(env, *contenders, **keys):
    sizes = {"seeds": 1, "steps": 40, "checkpoints": 2, "rollouts": 8, "discount": 1.0}
    return {"envs": [env], "agents": list(contenders)} | sizes | keys


def one_run(experiment):
    """In this process, which saves starting a worker."""
    (cell,) = load_cells(experiment)
    return perform(cell, 0)


def sweep(folder, experiment):
    return benchmarks.run_experiment(experiment, folder, jobs=1, progress=False)


def table_rows(folder):
    head, _, *rows = (
        [cell.strip() for cell in line.split("|")[1:-1]]
        for line in benchmarks.make_tables(folder, "markdown").splitlines()
        if line.startswith("|")
    )
    return {row[0]: dict(zip(head, row, strict=True)) for row in rows}


def test_a_run_whose_weights_turn_nan_has_failed():
    class Poisoned(A2C):
        def train(self):
            with torch.no_grad():
                self.policy.action_net.bias[:] = np.nan

    assert "diverged" in one_run(brief("Pendulum-v1", Poisoned, rollouts=1))


def test_a_nan_reward_with_no_monitor_is_an_error():
    assert "nan" in one_run(brief(walk(cost=np.nan), steady("on"))).lower()
    env = agents.BonusWrapper(Walk(cost=np.nan), "count")
    env.reset()
    with pytest.raises(ValueError, match=r"(?i)nan"):
        env.step(0)


def test_where_nobody_earns_anything_nobody_scores(tmp_path):
    sweep(tmp_path, brief(walk(), steady("a", chance=0), steady("b", chance=0), seeds=2))
    assert not any(row["Score"].startswith("1.00") for row in table_rows(tmp_path).values())


def test_a_score_runs_from_a_random_policy_to_the_target_and_the_caption_says_so(tmp_path):
    env = walk() | {"target_return": -3}
    sweep(tmp_path, brief(env, steady("on"), steady("still", chance=0), seeds=5))
    rows = table_rows(tmp_path)
    assert rows["on"]["Score"].startswith("1.00") and rows["still"]["Score"].startswith("0.00")
    assert "differs from the rest" in finding(read_studies(tmp_path, [])[0])  # 5 of 5 against 0
    page = benchmarks.write_report(tmp_path, measures=["return"]).read_text()
    assert "reaches the env&#39;s target" in page and "of the optimal one" not in page


def test_too_few_seeds_are_told_how_many_they_need(tmp_path):
    sweep(tmp_path, brief(walk(), steady("on"), steady("still", chance=0), seeds=2))
    assert "needs at least 4 seeds" in finding(read_studies(tmp_path, [])[0])
    assert statistics.least_p_value([4], [4]) < 0.05 < statistics.least_p_value([3], [3])


def test_tuning_tells_poor_trials_apart(tmp_path):
    agent = {"name": Steady, "label": "steady", "grid": {"chance": [0.0, 0.3, 0.1]}}
    experiment = brief(walk() | {"target_return": -3}, agent, tuning={"seeds": 2})
    benchmarks.tune(experiment, tmp_path, jobs=1, progress=False)
    assert json.loads(benchmarks.load_results(tmp_path)[0]["agent_args"]) == {"chance": 0.3}


def test_every_table_gives_its_runs_and_failures(tmp_path):
    env = walk() | {"target_return": -3}
    sweep(tmp_path, brief(env, steady("flaky", fails_from=1), steady("other"), seeds=5))
    row = table_rows(tmp_path)["flaky"]
    assert (row["Runs"], row["Failed"], row["Solved"][:3]) == ("5", "4", "20%")
    assert "{flaky} & {5} & {4} &" in benchmarks.make_tables(tmp_path, "latex")
    write_csv(tmp_path, tmp_path / "runs.csv", agents=["flaky"])
    lines = list(csv.DictReader((tmp_path / "runs.csv").read_text().splitlines()))
    assert [line["agent"] for line in lines] == ["flaky"] * 5


def test_an_agent_is_scored_on_the_statistics_that_it_trained_with():
    class Looker(Steady):
        shown: ClassVar = []

        def predict(self, observation, deterministic=True):
            if observation is not None:
                self.shown.append((observation.item(), self.env.get_wrapper_attr("obs_rms").count))
            return 1

    normalised = {"id": lambda: gym.wrappers.NormalizeObservation(Walk()), "label": "walk"}
    one_run(brief(normalised, Looker, steps=400, checkpoints=1, rollouts=2))
    seen, counts = zip(*Looker.shown, strict=True)
    places = (np.arange(3) - 1.5) / np.arange(4).std()
    assert seen == pytest.approx([*places, *places], abs=0.02) and len(set(counts)) == 1


@pytest.mark.parametrize(
    ("args", "solved"), [({"says": True}, True), ({"says": False, "prize": 9}, False)]
)
def test_success_is_the_envs_own_word(args, solved):
    assert (
        one_run(brief(walk(**args), steady("on"), solved="success"))["summary"]["solved"] is solved
    )


def test_a_fall_is_no_success_and_an_env_with_no_word_is_refused():
    assert one_run(brief("CartPole-v1", steady("on")))["summary"]["first_success"] is None
    with pytest.raises(ValueError, match="success"):
        load_cells(brief("CartPole-v1", steady("on"), solved="success"))


def test_the_true_return_is_the_games_score_beneath_lives_and_clipping():
    class Lives(gym.Wrapper):
        is_over = True

        def reset(self, **arguments):
            return self.env.reset(**arguments) if self.is_over else (self.seen, {})

        def step(self, action):
            self.seen, reward, self.is_over, _, info = self.env.step(1)
            return self.seen, reward, True, False, info

    venv = make_vec_env(lambda: Walk(cost=-40), wrapper_class=lambda env: ClipRewardEnv(Lives(env)))
    model = A2C("MlpPolicy", VecBonus(venv, "count")).learn(30, ExplorationCallback())
    assert model.logger.name_to_value["exploration/true_return"] == 120


def test_episodes_that_an_explorer_began_are_not_the_policys_return():
    class AlmostThere(agents.Explorer):
        def act(self, situations):
            return [1] if situations.observations[0, 0] < 2 else None

        def update(self, transitions):
            return [False]

    class NeverStarts(gym.Wrapper):
        def step(self, action):
            return self.env.step(int(self.unwrapped.place > 0))

    env = NeverStarts(agents.ExploreWrapper(Walk(0, 1), AlmostThere(), advice_cost=0))
    model = A2C("MlpPolicy", env).learn(200, ExplorationCallback())
    assert max(episode["r"] for episode in model.ep_info_buffer) == 1
    assert model.logger.name_to_value["exploration/true_return"] == 0


def test_an_sb3_run_has_the_curve_of_its_bonus():
    args = {"bonus": {"name": "constant", "value": 2.0}, "bonus_scale": 0.25}
    result = one_run(brief(walk(), {"name": "a2c", "args": args}))
    assert result["curves"]["bonus"] == pytest.approx([0.5, 0.5])
