"""`VectorExploreWrapper`, under a loop that knows only Gymnasium."""

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium.vector import AutoresetMode, SyncVectorEnv

import agents
from tests.faults.test_harm import Lock
from tests.helpers import ROOT, Tape, run_example


def run(envs, mode, choose, steps, after=lambda: None):
    """Each step that it was shown, as (env, observation, action, reward, next observation)."""
    seen, shown = envs.reset(seed=0)[0], []
    is_resetting = np.zeros(envs.num_envs, bool)
    for _ in range(steps):
        actions = choose(seen)
        following, rewards, terminated, truncated, infos = envs.step(actions)
        ended = terminated | truncated
        for env in np.flatnonzero(~is_resetting):
            reached = (
                infos["final_obs"][env] if "final_obs" in infos and ended[env] else following[env]
            )
            shown.append((env, seen[env].item(), actions[env], rewards[env], reached.item()))
        is_resetting = ended & (mode is AutoresetMode.NEXT_STEP)
        if mode is AutoresetMode.DISABLED and ended.any():
            following = envs.reset(options={"reset_mask": ended})[0]
        seen = following
        after()
    return shown


@pytest.mark.parametrize("mode", AutoresetMode)
def test_the_loop_sees_its_own_steps_alone_and_all_others_are_counted(mode):
    inner = SyncVectorEnv([lambda: Tape(Lock())] * 3, autoreset_mode=mode)
    envs, rng = agents.VectorExploreWrapper(inner, "directed"), np.random.default_rng(0)
    shown = run(envs, mode, lambda seen: rng.integers(2, size=3), 300)
    for _, before, action, reward, after in shown:
        assert after == (before + 1 if action == Lock.code[int(before)] else 0) and reward == (
            after == 4
        )
    assert envs.explorer_steps == sum(len(env.tape) for env in inner.envs) - len(shown) > 1_000


@pytest.mark.parametrize("mode", AutoresetMode)
def test_a_policy_is_taught_what_was_found(mode):
    torch.manual_seed(0)
    policy = torch.nn.Sequential(torch.nn.Linear(1, 32), torch.nn.ReLU(), torch.nn.Linear(32, 2))

    def distribution(seen):
        return torch.distributions.Categorical(logits=policy(seen))

    envs = agents.VectorExploreWrapper(SyncVectorEnv([Lock] * 4, autoreset_mode=mode))
    run(
        envs,
        mode,
        lambda seen: distribution(torch.tensor(seen)).sample().numpy(),
        100,
        lambda: envs.teach(policy, distribution),
    )
    assert tuple(distribution(torch.arange(4.0)[:, None]).mode.tolist()) == Lock.code


def test_frozen_it_is_the_plain_env():
    envs = agents.VectorExploreWrapper(gym.make_vec("CartPole-v1", 2, "sync"), frozen=True)
    plain = gym.make_vec("CartPole-v1", 2, "sync")
    np.testing.assert_equal(envs.reset(seed=0)[0], plain.reset(seed=0)[0])
    for _ in range(30):
        np.testing.assert_equal(*(one.step(np.array([0, 1]))[:4] for one in (envs, plain)))


@pytest.mark.parametrize(
    ("arguments", "least"),
    [
        ("--env CartPole-v1 --steps 6000", 25),
        pytest.param("--env MountainCarContinuous-v0 --steps 150000", 75, marks=pytest.mark.slow),
    ],
)
def test_the_single_file_ppo(arguments, least, capsys):
    run_example(ROOT / "examples" / "cleanrl_ppo.py", [*arguments.split(), "--explore"])
    assert float(capsys.readouterr().out.split()[-1]) > least
