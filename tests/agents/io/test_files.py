import json
import pickle

import gymnasium as gym
import numpy as np
import pytest
import safetensors.numpy
from hypothesis import given
from hypothesis import strategies as st
from stable_baselines3 import DQN

import agents
import benchmarks
from agents.bonuses import sizing
from agents.io import formats, storage
from agents.plugin import PlugIn
from agents.sb3 import load_checkpoint, with_explorer
from benchmarks.store.results import read_result
from tests.data.formats import write_plug_in_samples, write_run_samples, write_samples
from tests.helpers import DATA, FIRST_AGENTS, Drawn, pair, play

SAMPLES = DATA / "formats" / "1"
READERS = {
    "planner.safetensors": lambda path: agents.load_agent(path, pair("Loop-Ask")).q_values,
    "demonstrations.safetensors": lambda path: list(agents.Demonstrations.load(path)),
    "smtw.safetensors": lambda path: agents.SmtWBonus.load(path).model,
}


@pytest.mark.parametrize("name", FIRST_AGENTS)
def test_agents_of_format_1_open(name):
    env = pair("Loop-Ask")
    agent = agents.load_agent(SAMPLES / f"{name}.safetensors", env)
    expected = json.loads((SAMPLES / "expected.json").read_text())[name]
    assert agent.q_values.sum() == pytest.approx(expected, rel=1e-4)
    assert agent.learn(50).visits.sum() == 350


def test_the_other_files_of_format_1_open(tmp_path):
    expected = json.loads((SAMPLES / "expected.json").read_text())
    assert (
        agents.Demonstrations.load(SAMPLES / "demonstrations.safetensors").steps
        == expected["demonstrations"]
    )
    for name in ("smtw", "count", "rnd"):
        env = agents.BonusWrapper(
            gym.make("KeysDoors-3-v0"), agents.Bonus.load(SAMPLES / f"{name}.safetensors")
        )
        assert play(env, [0])[0][4]["bonus"] == pytest.approx(expected[name], abs=1e-4)
        steps = env.bonus.steps
        assert np.isfinite([step[1] for step in play(env, [1] * 40)]).all()
        assert env.bonus.steps == steps + 40

    model = with_explorer(DQN, agents.DirectedExplorer())(
        "MlpPolicy", pair("Loop-Ask"), buffer_size=100, policy_kwargs={"net_arch": [4]}
    )
    load_checkpoint(model, SAMPLES / "checkpoint.safetensors")
    assert (model.num_timesteps, model.replay_buffer.size()) == (40, 40)
    assert model.reward_model.counts.sum() == expected["checkpoint"]
    model.learn(80, reset_num_timesteps=False)
    assert model.reward_model.counts.sum() > expected["checkpoint"] and model._n_updates > 0
    assert [
        row["steps_to_solve"] for row in benchmarks.load_results(SAMPLES / "results")
    ] == expected["results"]
    assert "Loop-Ask" in benchmarks.write_report(SAMPLES / "results", tmp_path).read_text()


@pytest.mark.parametrize("version", ["2", "3", "4"])
def test_the_files_of_later_formats_open_and_go_on(version, tmp_path):
    samples = DATA / "formats" / version
    expected = json.loads((samples / "expected.json").read_text())
    for name, value in expected.items():
        if name.startswith("plug-in"):
            plug_in = PlugIn.load(samples / f"{name}.safetensors")
            env = write_samples.wrapped(plug_in)
            if isinstance(plug_in, agents.Explorer):  # what it paid then followed who played when
                assert len(plug_in.view()["places"]) > 40 and write_samples.paid(env) > 0
            else:
                assert write_samples.paid(env) == pytest.approx(value, rel=1e-2)
        else:
            agent = agents.load_agent(samples / f"{name}.safetensors", pair("Loop-Ask"))
            assert (
                agent.q_values.sum() == pytest.approx(value, rel=1e-4)
                and agent.learn(50).steps == 350
            )
    load_checkpoint(model := write_samples.model(), samples / "checkpoint.safetensors")
    assert model.learn(10, reset_num_timesteps=False).replay_buffer.size() == 40
    assert agents.Demonstrations.load(samples / "demonstrations.safetensors").steps == 2
    assert (
        "Loop-Ask"
        in benchmarks.write_report(samples / "results", tmp_path, measures=["return"]).read_text()
    )


PLUG_IN_SAMPLES = sorted((DATA / "formats").glob("*/plug-ins"))


def expected_rewards(folder, name):
    """And their scale. Format 3 had another default scale, so its code also gave them at 1."""
    if (fixed := folder / "expected-at-scale-1.json").exists():
        return json.loads(fixed.read_text())[name], 1
    return json.loads((folder / "expected.json").read_text())[name], None


@pytest.mark.parametrize("folder", PLUG_IN_SAMPLES, ids=lambda folder: folder.parent.name)
@pytest.mark.parametrize("name", write_plug_in_samples.PLUG_INS)
def test_a_stored_plug_in_pays_what_it_paid_and_goes_on(folder, name, tmp_path):
    load, paid = write_plug_in_samples.load, write_plug_in_samples.paid
    expected, scale = expected_rewards(folder, name)
    plug_in = load(name, folder / f"{name}.safetensors")
    # Format 2's RE3 lost digits of short distances, and what it paid holds that error.
    rounding = 1e-6 if (name, folder.parent.name) == ("re3", "2") else 1e-8
    as_before = pytest.approx(expected, rel=1e-3, abs=rounding)
    assert paid(name, plug_in, True, 25, scale) == as_before
    plug_in.save(tmp_path / "again")
    assert paid(name, load(name, tmp_path / "again"), True, 25, scale) == as_before
    assert np.isfinite(paid(name, plug_in, False, 40)).all()


@pytest.mark.parametrize("folder", PLUG_IN_SAMPLES, ids=lambda folder: folder.parent.name)
@pytest.mark.parametrize("name", write_plug_in_samples.MODELS)
def test_a_stored_sb3_model_keeps_its_explorer_and_goes_on(folder, name):
    algorithm, explorer, env, _ = write_plug_in_samples.MODELS[name]
    model = with_explorer(algorithm, explorer).load(folder / f"{name}.zip", gym.make(env))
    found = [model.num_timesteps, model.explorer_steps, write_plug_in_samples.visits_known(model)]
    assert found == json.loads((folder / "expected.json").read_text())[name]
    assert model.learn(128, reset_num_timesteps=False).num_timesteps > found[0]


RUN_SAMPLES = sorted((DATA / "formats").glob("*/runs"))


@pytest.mark.parametrize("folder", RUN_SAMPLES, ids=lambda folder: folder.parent.name)
@pytest.mark.parametrize("name", write_run_samples.ENVS)
def test_a_stored_run_of_the_default_explorer_opens_whole_and_goes_on(folder, name):
    expected = json.loads((folder / "expected.json").read_text())[name]
    for model in write_run_samples.resumed(name, folder):
        assert write_run_samples.known(model) == pytest.approx(expected)
        later = write_run_samples.known(model.learn(128, reset_num_timesteps=False))
        assert later[0] == expected[0] + 128 and sum(later[2:4]) > sum(expected[2:4])


@pytest.mark.parametrize("folder", RUN_SAMPLES, ids=lambda folder: folder.parent.name)
@pytest.mark.parametrize("name", ["bonus-count", "bonus-smtw"])
def test_a_stored_bonus_keeps_the_statistics_of_its_scale_and_goes_on(folder, name):
    expected, scale = expected_rewards(folder, name)
    bonus = agents.Bonus.load(folder / f"{name}.safetensors")
    statistics = bonus.auto_scale.state_dict()["statistics"]
    assert statistics[sizing.STEPS] == 600 and statistics[sizing.FINISHED] >= 30
    assert statistics[sizing.REWARD_SIZE] > 0.8 and -20 <= statistics[sizing.WORST_RETURN] < -15
    assert write_run_samples.paid(bonus, False, 30, scale) == pytest.approx(expected, rel=1e-4)
    assert np.isfinite(write_run_samples.paid(bonus, False, 30)).all()


@given(st.sampled_from(sorted(READERS)), st.floats(0, 0.999), st.integers(0, 255))
def test_a_damaged_file_is_an_error_or_reads_the_same(tmp_path_factory, name, where, change):
    data = bytearray((SAMPLES / name).read_bytes())
    place = int(where**3 * len(data))  # most damage lands in the header
    if change:
        data[place] ^= change
    else:
        del data[place:]
    (path := tmp_path_factory.mktemp("damaged") / name).write_bytes(data)
    try:
        loaded = READERS[name](path)
    except agents.FileFormatError as error:
        assert str(path) in str(error)
    else:
        np.testing.assert_equal(loaded, READERS[name](SAMPLES / name))


@pytest.mark.parametrize("read", [*READERS.values(), read_result])
def test_other_files_are_refused_and_never_run(tmp_path, read):
    class Trap:
        def __reduce__(self):
            return (tmp_path / "ran").touch, ()

    for data, message in ((b"", "is empty"), (pickle.dumps(Trap()), "is not an explore-gym")):
        (tmp_path / "file").write_bytes(data)
        with pytest.raises(agents.FileFormatError, match=f"file: .*{message}"):
            read(tmp_path / "file")
    with pytest.raises(agents.FileFormatError, match="of kind 'checkpoint'"):
        read(SAMPLES / "checkpoint.safetensors")
    assert not (tmp_path / "ran").exists()


def test_a_file_from_a_later_release_asks_for_an_upgrade(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(formats.PLUG_IN, "version", formats.PLUG_IN.version + 1)
        agents.CountBonus().save(tmp_path / "bonus")
    with pytest.raises(agents.FileFormatError, match="upgrade explore-gym"):
        agents.CountBonus.load(tmp_path / "bonus")


def test_an_agent_for_another_env_is_refused():
    with pytest.raises(
        agents.FileFormatError,
        match=r"saved for .* \(9, 1, 5, 2\), but this env has \(9, 2, 5, 1\)",
    ):
        agents.load_agent(SAMPLES / "ucb.safetensors", pair("Loop-Button"))


@pytest.mark.parametrize(
    ("name", "array", "value"),
    [
        ("directed", "goal", 90),
        ("directed", "q", np.nan),
        ("r-max", "outcomes", 10**6),
        ("r-max", "outcomes", (0, 50, 1)),
        ("planner", "pooled outcomes", 1),
        ("planner", "starts", -1),
    ],
)
def test_indices_in_a_file_never_reach_a_kernel_unchecked(tmp_path, name, array, value):
    with storage.reading(SAMPLES / f"{name}.safetensors", formats.AGENT) as tree:
        tree["tables"][array] = np.full_like(tree["tables"][array], value)
    storage.write(tmp_path / "agent", formats.AGENT, tree)
    with pytest.raises(agents.FileFormatError, match=r"out of range|not finite|twice"):
        agents.load_agent(tmp_path / "agent", pair("Loop-Ask"))


def test_a_failed_write_keeps_the_old_file(tmp_path, monkeypatch):
    def full_disk(arrays, path, metadata):
        path.write_text("half")
        raise safetensors.SafetensorError("No space left on device")

    (path := tmp_path / "file").write_text("old")
    monkeypatch.setattr(safetensors.numpy, "save_file", full_disk)
    with pytest.raises(OSError, match=r"cannot write .*file: No space left"):
        agents.CountBonus().save(path)
    assert [(one.name, one.read_text()) for one in tmp_path.iterdir()] == [("file", "old")]


def test_a_stored_bonus_on_a_dict_with_stacked_frames_keeps_its_network():
    space = gym.spaces.Dict(
        a=gym.spaces.Box(0, 255, (2, 4, 4, 3), np.uint8), b=gym.spaces.Discrete(2)
    )
    bonus = agents.ICMBonus.load(DATA / "formats" / "2" / "icm-on-a-dict-of-stacks.safetensors")
    env = agents.BonusWrapper(Drawn(space, gym.spaces.Discrete(2), 0), bonus, frozen=True)
    env.reset()
    space.seed(0)
    space.sample()
    paid = [env.step(1)[4]["bonus"] for _ in range(20)][-3:]
    assert paid == pytest.approx([0.00212046, 0.00209792, 0.00209778], rel=1e-3)
