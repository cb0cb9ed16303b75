"""What SB3's callbacks, wrappers and algorithms see with the explorer is what they see without.

An idle explorer must change nothing at all. A busy one changes the actions, so each of its runs is
compared with a plain run in which the envs are made to take those very actions.
"""

import copy
import csv
import io
import logging
import warnings

import gymnasium as gym
import numpy as np
import pytest
import torch
from stable_baselines3 import A2C, DQN, PPO, SAC, HerReplayBuffer
from stable_baselines3.common import callbacks, vec_env
from stable_baselines3.common.atari_wrappers import EpisodicLifeEnv
from stable_baselines3.common.buffers import RolloutBuffer
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.envs import BitFlippingEnv
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.monitor import Monitor

import agents
from agents.build import AGENTS
from agents.sb3 import VectorEnvAdapter, with_explorer
from agents.sb3.on_policy import neutralise
from tests.helpers import TAUGHT_ALONE, Drawn, Lock

ON = {"n_steps": 24, "batch_size": 24}
OFF = {"learning_starts": 24, "buffer_size": 400, "batch_size": 8, "train_freq": 8}
ALGORITHMS = {
    "ppo": ("CartPole-v1", ON | {"n_epochs": 1}),
    "a2c": ("Pendulum-v1", {"n_steps": 12, "use_sde": True}),
    "dqn": ("CartPole-v1", OFF | {"n_steps": 3}),
    "sac": ("Pendulum-v1", OFF),
    "td3": ("Pendulum-v1", OFF),
    "ddpg": ("Pendulum-v1", OFF),
    "trpo": ("CartPole-v1", ON | {"n_critic_updates": 1}),
    "recurrent-ppo": ("Pendulum-v1", ON | {"n_epochs": 1}),
    "maskable-ppo": ("CartPole-v1", ON | {"n_epochs": 1}),
    "qr-dqn": ("CartPole-v1", OFF),
    "tqc": ("Pendulum-v1", OFF),
    "crossq": ("Pendulum-v1", OFF),
}
WRAPPERS = {
    "monitor": vec_env.VecMonitor,
    "normalise": vec_env.VecNormalize,
    "stack": lambda venv: vec_env.VecFrameStack(venv, 2),
    "stack over normalise": lambda venv: vec_env.VecFrameStack(vec_env.VecNormalize(venv), 2),
    "normalise over stack": lambda venv: vec_env.VecNormalize(vec_env.VecFrameStack(venv, 2)),
    "check NaN": lambda venv: vec_env.VecCheckNan(venv, raise_exception=True),
}
OF_DICTS = {
    "extract": lambda venv: vec_env.VecExtractDictObs(venv, "numbers"),
    "transpose": vec_env.VecTransposeImage,
    "stack a dict over normalise": lambda venv: vec_env.VecFrameStack(
        vec_env.VecNormalize(venv, norm_obs_keys=["numbers"]), 2
    ),
}


class Scripted(gym.Wrapper):
    """Keeps each call. Given a script, it takes those actions in place of the agent's."""

    def __init__(self, env, script=None):
        super().__init__(env)
        self.calls, self.actions, self.script = [], [], script and iter(script)

    def action_masks(self):
        return np.ones(2, bool)

    def reset(self, **arguments):
        self.calls.append(("reset", arguments))
        return self.env.reset(**arguments)

    def step(self, action):
        self.actions.append(action := next(self.script) if self.script else np.copy(action)[()])
        self.calls.append(("step", result := self.env.step(action)))
        return *result[:4], dict(result[4])


class Watching(callbacks.BaseCallback):
    def __init__(self):
        super().__init__()
        self.events, self.actions = [], []

    def _on_rollout_start(self):
        self.events.append(("start", self.num_timesteps, self.model._current_progress_remaining))

    def _on_rollout_end(self):
        self.events.append(("end", self.num_timesteps))

    def _on_step(self):
        names = self.locals
        ends = [info.get("terminal_observation") for info in names["infos"]]
        seen = copy.deepcopy((names["new_obs"], names["rewards"], names["dones"], ends))
        self.events.append((self.num_timesteps, sorted(names), *seen))
        self.actions.append(names.get("clipped_actions", names["actions"]).copy())
        assert names["env"] is self.training_env
        return True


def make_env(name):
    if name != "dict":
        return gym.make(name, max_episode_steps=9)
    picture, numbers = gym.spaces.Box(0, 255, (36, 36, 3), np.uint8), gym.spaces.Box(0, 1, (2,))
    return Drawn(gym.spaces.Dict(picture=picture, numbers=numbers), gym.spaces.Discrete(2))


def run(name, explore, wrap=lambda venv: venv, env=None, scripts=(None, None), more=lambda: ()):
    """Three calls to `learn`: a first, one that goes on, and one that starts afresh."""
    env_id, settings = ALGORITHMS[name]
    envs = [Scripted(make_env(env or env_id), script) for script in scripts]
    venv = wrap(vec_env.DummyVecEnv([lambda one=one: one for one in envs]))
    kind = explore(AGENTS.find(name))
    prefix = "MultiInput" if isinstance(venv.observation_space, gym.spaces.Dict) else "Mlp"
    policy = next(alias for alias in kind.policy_aliases if alias.startswith(prefix))
    small = {"net_arch": [4]} | ({"lstm_hidden_size": 4} if "Lstm" in policy else {})
    model, watching = kind(policy, venv, seed=1, policy_kwargs=small, **settings), Watching()
    for afresh in (True, False, True):
        model.learn(48, [watching, *more()], reset_num_timesteps=afresh)
    streams = torch.rand(1).item(), np.random.rand()  # noqa: NPY002
    return model, envs, watching, streams


def plain(kind):
    return kind


def idle(kind):
    return with_explorer(kind, "directed", explorer_share=0)


def busy(kind):
    return with_explorer(kind, "directed")


def assert_conforms(name, **options):
    (ours, *seen), (theirs, *expected) = (run(name, how, **options) for how in (idle, plain))
    np.testing.assert_equal(seen[1].events, expected[1].events)
    assert seen[2] == expected[2]
    weights = ours.policy.state_dict().values(), theirs.policy.state_dict().values()
    assert all(map(torch.equal, *weights))

    ours, envs, watching, _ = run(name, busy, **options)
    scripts = [env.actions for env in envs]
    theirs, their_envs, their_watching, _ = run(name, plain, scripts=scripts, **options)
    assert 0 < ours.explorer_steps < 144 and ours.num_timesteps == theirs.num_timesteps
    np.testing.assert_equal(*([env.calls for env in each] for each in (envs, their_envs)))
    np.testing.assert_equal(watching.events, their_watching.events)
    np.testing.assert_equal(np.array(watching.actions), np.swapaxes(scripts, 0, 1))
    if (buffer := getattr(ours, "replay_buffer", None)) is not None:
        for column in ("observations", "next_observations", "rewards", "dones", "timeouts"):
            np.testing.assert_equal(getattr(buffer, column), getattr(theirs.replay_buffer, column))
        stored = buffer.actions[: buffer.pos]
        is_box = isinstance(ours.action_space, gym.spaces.Box)
        stored = ours.policy.unscale_action(stored) if is_box else stored[..., 0]
        np.testing.assert_allclose(stored, watching.actions, atol=1e-6)


@pytest.mark.parametrize("name", ALGORITHMS)
def test_each_algorithm(name):
    assert_conforms(name)


@pytest.mark.parametrize("wrapper", [*WRAPPERS, *OF_DICTS])
def test_each_wrapper(wrapper):
    wrap, env = (WRAPPERS | OF_DICTS)[wrapper], "dict" if wrapper in OF_DICTS else None
    assert_conforms("ppo", wrap=wrap, env=env)


@pytest.mark.parametrize("wrapper", ["normalise", "stack"])
def test_wrappers_under_an_off_policy_algorithm(wrapper):
    assert_conforms("sac", wrap=WRAPPERS[wrapper])


def stock_callbacks(folder):
    def evaluating(**options):
        env = make_vec_env("CartPole-v1", seed=0)
        return callbacks.EvalCallback(env, n_eval_episodes=1, eval_freq=8, verbose=0, **options)

    return {
        "checkpoint": callbacks.CheckpointCallback(20, folder, save_replay_buffer=True),
        "evaluate": evaluating(best_model_save_path=folder),
        "threshold": evaluating(callback_on_new_best=callbacks.StopTrainingOnRewardThreshold(1)),
        "no improvement": evaluating(
            callback_after_eval=callbacks.StopTrainingOnNoModelImprovement(100)
        ),
        "max episodes": callbacks.StopTrainingOnMaxEpisodes(3),
        "every n": callbacks.EveryNTimesteps(10, callbacks.ConvertCallback(lambda *_: True)),
        "log every n": callbacks.LogEveryNTimesteps(10),
    }


@pytest.mark.parametrize("name", ["ppo", "dqn"])
@pytest.mark.parametrize("which", stock_callbacks(""))
def test_each_stock_callback(name, which, tmp_path):
    def seen(explore, folder):
        callback, (_, settings) = stock_callbacks(str(folder))[which], ALGORITHMS[name]
        venv = make_vec_env(lambda: gym.make("CartPole-v1", max_episode_steps=6), 2)
        model = explore(AGENTS.find(name))("MlpPolicy", venv, seed=0, **settings)
        with warnings.catch_warnings(action="error"):
            model.learn(96, callback)
        files = sorted(path.name for path in folder.glob("*"))
        return model.num_timesteps, callback.n_calls, files, getattr(callback, "n_episodes", 0)

    assert seen(busy, tmp_path / "ours") == seen(plain, tmp_path / "theirs")


@pytest.mark.parametrize("algorithm", [PPO, A2C])
def test_others_rows_carry_the_learners_action_and_no_error(algorithm):
    class Kept(algorithm):
        def train(self):
            self.kept = copy.deepcopy(self.rollout_buffer)

    class Marks(callbacks.BaseCallback):
        rows, actions = [], []

        def _on_step(self):
            self.rows.append([info["by_explorer"] for info in self.locals["infos"]])
            self.actions.append(self.locals["actions"].copy())
            return True

    venv = make_vec_env(lambda: make_env("Pendulum-v1"), 2)
    model = busy(Kept)("MlpPolicy", venv, n_steps=32, seed=0).learn(64, Marks())
    buffer, others = model.kept, np.array(Marks.rows)
    assert set(np.ravel(np.array(Marks.actions)[others])) <= {-2, 0, 2}
    seen, taken = (torch.tensor(one).flatten(0, 1) for one in (buffer.observations, buffer.actions))
    log_chances = model.policy.evaluate_actions(seen, taken)[1].detach()
    np.testing.assert_allclose(log_chances, buffer.log_probs.ravel(), atol=1e-5)
    baseline = buffer.advantages[~others].mean() if algorithm is PPO else 0
    assert others.any() and (buffer.advantages[others] == baseline).all()
    assert (buffer.returns[others] == buffer.values[others]).all()


@pytest.mark.parametrize("was_sampled", [False, True])
def test_an_advantage_stops_where_another_takes_over(was_sampled):
    def filled(steps, last_values):
        buffer = RolloutBuffer(steps, Lock.observation_space, Lock.action_space, "cpu", 0.9, 0.8, 2)
        for step in range(steps):
            zeros, values = np.zeros(2), torch.tensor([step, -step])
            buffer.add(zeros[:, None], zeros, zeros + 3**step, zeros, values, torch.zeros(2))
        buffer.compute_returns_and_advantage(torch.tensor(last_values), np.zeros(2))
        return buffer

    buffer, others = filled(5, [9, 9]), np.array([[step > 2, False] for step in range(5)])
    untouched = buffer.advantages[:, 1].copy()
    if was_sampled:
        next(buffer.get())
    neutralise(buffer, others, np.ones((5, 2)), False)
    advantages = buffer.advantages.reshape(2, 5).T if was_sampled else buffer.advantages
    np.testing.assert_allclose(advantages[:3, 0], filled(3, [3, -3]).advantages[:, 0], rtol=1e-5)
    assert (advantages[:, 1] == untouched).all() and buffer.actions.sum() == 2


def test_a_rollout_with_none_of_the_learners_steps_changes_no_weight():
    model = busy(PPO)("MlpPolicy", "MountainCar-v0", n_steps=64, ent_coef=0.1, seed=0)
    before = copy.deepcopy(model.policy.state_dict())
    assert model.learn(192).explorer_steps == 192
    assert all(map(torch.equal, before.values(), model.policy.state_dict().values()))


@pytest.mark.parametrize("limit", [250, 10**9])
def test_a_long_episode_is_shared_and_never_reset(limit):
    env = Scripted(Drawn(gym.spaces.Box(0, 1, (2,)), gym.spaces.Discrete(2), limit))
    exploring = with_explorer(PPO, "directed", explorer_share=0.5, settings={"longest_episode": 50})
    model = exploring("MlpPolicy", env, n_steps=128, n_epochs=1).learn(1_024)
    resets = [place for place, (call, _) in enumerate(env.calls) if call == "reset"]
    assert resets == list(range(0, 1_025, limit + 1)) and 300 < model.explorer_steps < 700
    # Once one has ended, they are known to end, and each has one actor.
    assert bool(model.ep_info_buffer) == (limit == 250)


class Lives(Drawn):
    """A game of three lives, of four steps each."""

    ale = property(lambda self: self)

    def __init__(self):
        super().__init__(gym.spaces.Discrete(2), gym.spaces.Discrete(2), 12)

    def lives(self):
        return 3 - self.clock // 4


def test_an_episode_is_a_whole_game_whatever_its_lives():
    games = [set()]

    def note(names, _):
        games[-1].add(names["infos"][0]["by_explorer"])
        games.extend([set()] * ("episode" in names["infos"][0]))
        return True

    venv = vec_env.DummyVecEnv([lambda: EpisodicLifeEnv(Monitor(Lives()))])
    busy(PPO)("MlpPolicy", venv, n_steps=128, n_epochs=1).learn(128, note)
    assert {frozenset(actors) for actors in games[:-1]} == {frozenset([True]), frozenset([False])}


class Pays(gym.Env):
    """The action is the reward, so an episode's return tells who acted."""

    observation_space, action_space = gym.spaces.Discrete(1), gym.spaces.Box(0, 1, (1,))

    def reset(self, *, seed=None, options=None):
        return 0, {}

    def step(self, action):
        return 0, float(action[0]), False, False, {}


class Greedy(agents.Explorer):
    def act(self, situations):
        return np.ones((len(situations), 1))

    def update(self, transitions):
        pass


@pytest.mark.parametrize("where", ["dummy", "subproc", "vec monitor", "sync", "async"])
def test_a_monitors_file_holds_the_learners_episodes_and_no_others(where, tmp_path):
    def maker(rank):
        path = None if where == "vec monitor" else str(tmp_path / str(rank))
        return lambda: (lambda env: Monitor(env, path) if path else env)(
            gym.wrappers.TimeLimit(Pays(), 4)
        )

    makers = [maker(0), maker(1)]
    venv = {
        "dummy": lambda: vec_env.DummyVecEnv(makers),
        "subproc": lambda: vec_env.SubprocVecEnv(makers, "fork"),
        "vec monitor": lambda: vec_env.VecMonitor(vec_env.DummyVecEnv(makers), str(tmp_path / "0")),
        "sync": lambda: VectorEnvAdapter(gym.vector.SyncVectorEnv(makers)),
        "async": lambda: VectorEnvAdapter(gym.vector.AsyncVectorEnv(makers, context="fork")),
    }[where]()
    still = {"learning_rate": 0, "n_steps": 32, "policy_kwargs": {"log_std_init": -20}}
    model = with_explorer(PPO, Greedy(), imitation=False)("MlpPolicy", venv, **still).learn(64)
    evaluate_policy(model, model.get_env(), 4)  # whose episodes are all the policy's
    venv.close()
    tables = (csv.DictReader(path.read_text().splitlines()[1:]) for path in tmp_path.iterdir())
    returns = [float(row["r"]) for table in tables for row in table]
    assert model.explorer_steps > 0 and len(returns) == (64 - model.explorer_steps) // 4 + 4
    assert max(returns) < 1 and max(episode["r"] for episode in model.ep_info_buffer) < 1


def test_the_explorer_sees_the_envs_own_units_beneath_a_stack_of_normalised_frames():
    seen = set()
    explorer = agents.DirectedExplorer(state_fn=lambda stack: seen.add(stack[-1]) or stack[-1])
    venv = WRAPPERS["stack over normalise"](make_vec_env(lambda: Lock(prize=7)))
    model = with_explorer(PPO, explorer)("MlpPolicy", venv, **TAUGHT_ALONE).learn(1_500)
    assert seen == {0, 1, 2, 3, 4} and model.exploration.logs()["best_return"] == 7
    assert evaluate_policy(model, venv, 1)[0] == 7


def test_hers_real_and_relabelled_rewards_are_the_envs():
    def model(explorer):
        her = {"replay_buffer_class": HerReplayBuffer, "buffer_size": 999, "train_freq": 64}
        return with_explorer(DQN, explorer)("MultiInputPolicy", BitFlippingEnv(20), **her)

    with warnings.catch_warnings(action="error"):
        trained = model("auto").learn(200)
    assert trained.explorer_steps
    assert set(trained.replay_buffer.sample(200).rewards.ravel().tolist()) == {-1, 0}
    with pytest.raises(ValueError, match="relabelled rewards"):
        model(agents.AutoExplorer(bonus="count"))


def test_a_model_can_be_saved_without_the_exploration():
    def saved(model, **options):
        model.save(file := io.BytesIO(), **options)
        return file

    model = busy(PPO)("MlpPolicy", "MountainCar-v0", n_epochs=1).learn(2_048)
    usual = saved(PPO("MlpPolicy", "MountainCar-v0", n_epochs=1).learn(2_048)).tell()
    small = saved(model, exclude=["exploration"])
    assert small.tell() < 1.1 * usual < saved(model).tell()
    assert all(map(torch.equal, PPO.load(small).policy.parameters(), model.policy.parameters()))


def test_a_new_model_can_go_on_with_the_running_episode(tmp_path):
    venv = make_vec_env(lambda: Scripted(gym.make("MountainCar-v0")))
    busy(PPO)("MlpPolicy", venv, n_steps=64).learn(64).save(tmp_path / "model")
    model = busy(PPO).load(tmp_path / "model", venv, force_reset=False)
    model.learn(64, reset_num_timesteps=False)
    assert [call for call, _ in venv.get_attr("calls")[0]] == ["reset"] + ["step"] * 128


def test_an_algorithm_in_jax_is_refused_at_once():
    with pytest.raises(TypeError, match="sbx's PPO is written in JAX"):
        with_explorer(type("PPO", (PPO,), {"__module__": "sbx.ppo.ppo"}))


@pytest.mark.parametrize("algorithm", [PPO, SAC])
def test_imitation_makes_no_tensor_of_double_precision(algorithm):
    class Types(torch.overrides.TorchFunctionMode):
        seen = set()

        def __torch_function__(self, function, types, arguments=(), named=None):
            result = function(*arguments, **named or {})
            self.seen.add(getattr(result, "dtype", None))
            return result

    env = Drawn(gym.spaces.Box(0, 1, (2,), np.float64), gym.spaces.Box(-1, 1, (2,)))
    model = busy(algorithm)("MlpPolicy", env)
    with Types():
        model.imitation.try_out(model.exploration.spec)
    assert torch.float32 in Types.seen and torch.float64 not in Types.seen


@pytest.mark.parametrize(
    ("space", "said"),
    [
        (gym.spaces.Discrete(5), "over a table, because the env has 5 discrete states"),
        (gym.spaces.Box(0, 1, (3,)), "over cells, because an observation has only 3 dimensions"),
        (
            gym.spaces.Box(0, 255, (36, 36, 1), np.uint8),
            "ETDBonus, because an observation has over",
        ),
    ],
)
def test_the_log_says_once_what_auto_chose(space, said, caplog, capsys):
    env = Drawn(space, gym.spaces.Discrete(2))
    with caplog.at_level(logging.INFO, "agents"):
        with_explorer(PPO)("MlpPolicy", env, n_steps=192, n_epochs=1, verbose=1).learn(192).learn(
            192
        )
    for text in (caplog.text, capsys.readouterr().out):
        assert text.count('"auto" chose') == 1 and said in text
