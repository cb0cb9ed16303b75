import json
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium.spaces import Box

import agents
import agents.plots
import monitored_mdp
from agents import Demonstrations, SmtWBonus
from agents.analysis.recorder import Recorder
from agents.smtw.architecture import Architecture
from agents.smtw.batches import Dataset, History, groups_of, hold_out
from agents.smtw.cascade import bellman_targets
from agents.smtw.inference import Inference
from agents.smtw.network import Network
from agents.smtw.recipes import RECIPES
from benchmarks.config.sources import Sources
from benchmarks.demos.scripted import record_behaviour
from benchmarks.run.trajectories import measure_bonuses
from keysdoors_gym import egocentric_view, make_behaviour
from keysdoors_gym.behaviours import BEHAVIOURS
from tests.helpers import FIRST_AGENTS, Tape, python


@pytest.fixture(scope="module")
def shown():
    return record_behaviour("KeysDoors-3-v0", "demonstrator", range(10), 2, noise=0.1)


def assert_same(first, second):
    assert (first.observation_space, first.n_actions) == (
        second.observation_space,
        second.n_actions,
    )
    np.testing.assert_equal(list(first), list(second))


def blackjack():
    env = monitored_mdp.AskMonitor(gym.make("Blackjack-v1"))
    items = [
        agents.record_demonstration(env, lambda *_: 3, episodes=2, seed=seed) for seed in range(3)
    ]
    return Demonstrations(env.observation_space, 4, items)


def test_demonstrations_survive_their_file_and_minari(shown, tmp_path, monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    for number, original in enumerate([shown, blackjack()]):
        original.save(tmp_path / "file")
        assert_same(Demonstrations.load(tmp_path / "file"), original)
        agents.to_minari(original, f"test/set-v{number}")
        assert_same(agents.from_minari(f"test/set-v{number}"), original)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_dataset_from_elsewhere(tmp_path, monkeypatch):
    import minari

    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    env = gym.make("KeysDoors-3-v0")
    pictures, ends = np.array([env.reset(seed=seed)[0] for seed in range(6)]), np.arange(5) == 4
    episode = minari.data_collector.EpisodeBuffer(
        observations=pictures,
        actions=np.arange(5),
        rewards=np.zeros(5),
        terminations=ends,
        truncations=ends,
    )
    minari.create_dataset_from_buffers("collected-v0", [episode] * 4, env=env)
    loaded = agents.from_minari(tmp_path / "collected-v0", episodes_each=2)
    assert [item.steps for item in loaded] == [10, 10]
    np.testing.assert_equal(loaded.items[1].episodes[1].observations, pictures)

    path = tmp_path / "collected-v0" / "data" / "metadata.json"
    path.write_text(
        json.dumps({k: v for k, v in json.loads(path.read_text()).items() if k != "action_space"})
    )
    with pytest.raises(agents.FileFormatError, match="does not record its spaces"):
        agents.from_minari("collected-v0")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda e: e._replace(actions=e.actions + 7), "an action is not"),
        (lambda e: e._replace(rewards=e.rewards[1:]), "differ in length"),
        (lambda e: e._replace(observations=e.observations[:, 1:]), "have shape"),
        (lambda e: e._replace(rewards=e.rewards * np.nan), "NaN"),
    ],
)
def test_faulty_demonstrations_are_refused(shown, change, message):
    faulty = shown.items[0]._replace(episodes=[change(shown.items[0].episodes[0])])
    with pytest.raises(ValueError, match=f"demonstration 1: .*{message}"):
        Demonstrations(shown.observation_space, 7, [shown.items[0], faulty])
    with pytest.raises(ValueError, match="no demonstrations"):
        Demonstrations(shown.observation_space, 7, [])


def test_whole_instances_are_held_out(shown):
    is_held = hold_out(groups_of(shown), 0.3, np.random.default_rng(0))
    parts = np.flatnonzero(~is_held), np.flatnonzero(is_held)
    training, validation = ({shown.items[i].instance for i in part} for part in parts)
    assert (len(training), len(validation), training & validation) == (7, 3, set())


def test_the_regression_targets_by_hand():
    q = torch.tensor([[[1.0, 3.0], [5.0, 2.0], [0.0, 4.0]]])
    labels, rewards, ends = (
        torch.tensor([[1, 0, 1]]),
        torch.tensor([[-1.0, 100, -1]]),
        torch.tensor([[False, True, False]]),
    )
    batch = History(None, None, labels, rewards, ends, torch.ones(1, 3), None)
    paper = [3 - 0.99 * 5 + 1, 5 - 0.99 * 4 - 100, 4 + 1]
    assert bellman_targets(q, batch, RECIPES["paper"])[0].tolist() == pytest.approx(paper, abs=1e-4)
    logs = -np.log1p(np.exp([-2, -3, -4]))
    ours = [logs[0] - 0.99 * logs[1], logs[1], logs[2]]
    assert bellman_targets(q, batch, RECIPES["default"])[0].tolist() == pytest.approx(
        ours, abs=1e-6
    )


def custom_encoder():
    return torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(27, 12), torch.nn.Tanh())


@pytest.mark.parametrize(
    ("recipe", "options"),
    [
        ("default", lambda: {"transform": egocentric_view}),
        ("default", dict),
        ("default", lambda: {"encoder": custom_encoder()}),
        ("paper", dict),
    ],
    ids=["dense", "conv", "custom", "paper"],
)
def test_a_trained_bonus_runs_as_its_torch_network_does(shown, tmp_path, recipe, options):
    before = torch.get_rng_state() if "encoder" not in (given := options()) else None
    trained = agents.train_bonus(shown, recipe, clone_epochs=2, bonus_epochs=2, **given)
    assert before is None or torch.equal(before, torch.get_rng_state())
    trained.save(tmp_path / "bonus")
    bonus = SmtWBonus.load(
        tmp_path / "bonus", **{k: v for k, v in options().items() if k == "encoder"}
    )

    env = agents.BonusWrapper(gym.make("KeysDoors-3-v0", instance=99), bonus, 1)
    taped = Tape(env)
    history = agents.record_demonstration(taped, make_behaviour("demonstrator", env), 3, seed=0)
    network = Network(Architecture(**bonus.model["architecture"]), given.get("encoder"))
    network.load_state_dict(
        {name: torch.tensor(weight) for name, weight in bonus.model["weights"].items()}
    )
    data = Dataset(Demonstrations(env.observation_space, 7, [history]), given.get("transform"))
    _, frames, batch = next(data.batches([0], 1, "cpu"))
    expected = (
        network(frames, batch.frame_of, batch.context).gather(-1, batch.labels[..., None]).flatten()
    )
    assert [step[6]["bonus"] for step in taped.tape] == pytest.approx(expected.tolist(), abs=1e-4)


def test_one_seed_fixes_training(shown):
    weights = [
        agents.train_bonus(shown, encoder="dense", seed=s, clone_epochs=1, bonus_epochs=1).model[
            "weights"
        ]
        for s in (1, 1, 2)
    ]
    np.testing.assert_equal(weights[0], weights[1])
    assert not np.array_equal(weights[0]["output.weight"], weights[2]["output.weight"])


@pytest.mark.slow
def test_training_learns_the_demonstrator_it_is_shown():
    inverse = record_behaviour("KeysDoors-3-v0", "inverse-order", range(120), 3)
    bonus = agents.train_bonus(inverse, transform=egocentric_view)
    assert bonus.model["training"]["bonus_validation_accuracy"] > 0.9
    env = Tape(agents.BonusWrapper(gym.make("KeysDoors-3-v0"), bonus, 1))
    means = {}
    for name in ("inverse-order", "demonstrator"):
        env.tape.clear()
        for instance in range(500, 510):
            env.reset(options={"instance": instance})
            agents.record_demonstration(env, make_behaviour(name, env), seed=0)
        means[name] = np.mean([step[6]["bonus"] for step in env.tape])
    assert means["inverse-order"] > means["demonstrator"] + 0.5


def test_the_shipped_bonus_prefers_the_demonstrator_on_unseen_instances():
    attachments = {}
    task = {
        "env": {"id": "KeysDoors-5-v0", "first_instance": 500},
        "bonuses": [Sources(Path(), None).plug_in("bonus", "smtw", attachments)],
    }
    for seed in range(3):
        summaries = {
            name: measure_bonuses(task, {"name": name}, seed, attachments)["summary"]
            for name in BEHAVIOURS
        }
        assert (
            max(summaries, key=lambda name: summaries[name]["mean bonus: smtw"]) == "demonstrator"
        )
        assert summaries["demonstrator"]["best action taken: smtw"] > 0.99


@pytest.mark.parametrize("name", FIRST_AGENTS)
def test_every_guided_agent_searches_as_the_demonstrator_does(name):
    env = Recorder(gym.make("KeysDoors-5-v0", instance=501))
    agents.make_agent(name, env, guide=SmtWBonus.pretrained("keysdoors-5")).learn(300)
    search = agents.record_demonstration(env.env, make_behaviour("demonstrator", env), seed=0)
    assert env.tally.totals["first_success"][0] == search.steps


def test_a_guided_agent_resumes_mid_search_and_behind_a_monitor(tmp_path):
    def make():
        return gym.make("KeysDoors-5-v0", instance=501)

    whole = agents.make_agent("r-max", make(), guide=SmtWBonus.pretrained("keysdoors-5")).learn(9)
    whole.save(tmp_path / "agent")
    resumed = agents.load_agent(tmp_path / "agent", make())
    np.testing.assert_array_equal(resumed.learn(400).visits, whole.learn(400).visits)

    env = monitored_mdp.AskMonitor(make())
    agent = agents.make_agent("planner", env, guide=SmtWBonus.pretrained("keysdoors-5")).learn(800)
    assert agents.policy_return(env, agent.q_values) == pytest.approx(agents.optimal_return(env))


def test_weights_that_do_not_fit_their_architecture_never_reach_a_kernel():
    model = SmtWBonus.pretrained("keysdoors-5").model
    with pytest.raises(ValueError, match=r"hidden.weight is float32 \(512, 64\)"):
        Inference(Architecture(**model["architecture"] | {"hidden": 600}), model["weights"])


def test_the_shipped_bonus_runs_without_torch():
    python(
        "-c",
        "import sys; sys.modules['torch'] = None\n"
        "import agents, gymnasium as gym\n"
        "env = gym.make('keysdoors_gym:KeysDoors-5-v0')\n"
        "env = agents.BonusWrapper(env, agents.SmtWBonus.pretrained('keysdoors-5'), 1)\n"
        "env.reset(); assert env.step(6)[4]['bonus'] < -5\n"
        "env = agents.BonusWrapper(gym.make('KeysDoors-5-v0'), 'smtw')\n"
        "env.reset(); env.step(6)",
    )


@pytest.mark.parametrize("episodic", [False, True])
@pytest.mark.parametrize("obs_type", ["pixels", "state"])
def test_many_envs_at_once_are_paid_as_each_is_alone(obs_type, episodic, monkeypatch):
    def paid():
        envs = gym.make_vec("KeysDoors-3-v0", 40, obs_type=obs_type, max_episode_steps=30)
        envs = agents.VectorBonusWrapper(envs, agents.SmtWBonus(episodic=episodic), 1)
        envs.reset(seed=0)
        moves = np.random.default_rng(0).integers(6, size=(200, 40))
        return np.array([envs.step(actions)[4]["bonus"] for actions in moves])

    at_once = paid()
    monkeypatch.setattr(Inference, "takes_batches", False)
    one_by_one = paid()
    assert not np.array_equal(at_once, one_by_one)
    np.testing.assert_allclose(at_once, one_by_one, atol=0.01)


def test_demonstrated_actions_may_stand_in_a_column():
    episode = agents.Episode(np.zeros((4, 2)), [[1], [0], [1]])
    (item,) = agents.Demonstrations(Box(-1, 1, (2,)), 2, [episode])
    assert item.episodes[0].actions.tolist() == [1, 0, 1]


def test_demonstrations_from_plain_lists():
    episodes = [agents.Episode([(20, 3, 0), (20, 3, 0)], [0], rewards=[1], terminated=True)]
    space = gym.make("Blackjack-v1").observation_space
    shown = agents.Demonstrations(space, 2, [episodes[0], agents.Demonstration(episodes * 2)])
    assert shown.steps == 3 and np.flatnonzero(
        shown.items[0].episodes[0].observations[0]
    ).tolist() == [20, 35, 43]
    with pytest.raises(ValueError, match=r"demonstration 0: expected an agents\.Episode"):
        agents.Demonstrations(space, 2, [[(0, 1)]])
