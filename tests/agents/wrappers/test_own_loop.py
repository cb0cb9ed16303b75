"""`VectorExploreWrapper`, under a loop that knows only Gymnasium, sees what a plain env shows."""

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium.spaces import Box, Discrete, MultiBinary, MultiDiscrete
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv
from gymnasium.wrappers import vector
from torch import distributions

import agents
from tests.helpers import ROOT, Drawn, Lock, run_example

WRAPPERS = {
    "none": lambda envs: envs,
    "statistics": vector.RecordEpisodeStatistics,
    "normalise observations": vector.NormalizeObservation,
    "normalise rewards": vector.NormalizeReward,
    "clip rewards": lambda envs: vector.ClipReward(envs, 0, 0.5),
    "flatten": vector.FlattenObservation,
}


def run(envs, choose, steps, after=lambda: None):
    """Each step's actions and result."""
    seen, taken = envs.reset(seed=0)[0], []
    for step in range(steps):
        actions = choose(seen, step)
        seen, _, terminated, truncated, _ = result = envs.step(actions)
        taken.append((actions, *result))
        if (
            envs.unwrapped.autoreset_mode is AutoresetMode.DISABLED
            and (terminated | truncated).any()
        ):
            seen = envs.reset(options={"reset_mask": terminated | truncated})[0]
        after()
    return taken


def carts(mode):
    envs = SyncVectorEnv([lambda: gym.make("CartPole-v1")] * 3, autoreset_mode=mode)
    envs.metadata = envs.metadata | {"autoreset_mode": mode}
    return envs


@pytest.mark.parametrize("mode", AutoresetMode)
@pytest.mark.parametrize("name", WRAPPERS)
@pytest.mark.parametrize("share", [0, 0.5])
def test_it_shows_what_the_plain_envs_show_for_the_same_actions(share, name, mode):
    def outcome(taken):
        episodes = [
            (infos["episode"]["r"], infos["episode"]["l"])
            for *_, infos in taken
            if "episode" in infos
        ]
        return [step[:5] for step in taken], episodes

    explored = agents.VectorExploreWrapper(carts(mode), "directed", explorer_share=share)
    own = np.random.default_rng(0).integers(2, size=(100, 3))
    try:
        plain = WRAPPERS[name](carts(mode))
        run(plain, lambda _, step: own[step], 100)
    except (AssertionError, ValueError, gym.error.Error):
        pytest.skip("Gymnasium's own wrapper does not take this mode")
    ours = run(WRAPPERS[name](explored), lambda _, step: explored.select_actions(own[step]), 100)
    theirs = run(WRAPPERS[name](carts(mode)), lambda _, step: ours[step][0], 100)
    np.testing.assert_equal(outcome(ours), outcome(theirs))
    actions, by_explorer = np.array([(step[0], step[5]["by_explorer"]) for step in ours]).swapaxes(
        0, 1
    )
    assert (actions == own)[by_explorer == 0].all() and by_explorer.sum() == explored.explorer_steps
    assert by_explorer.mean() == pytest.approx(share, abs=0.15)


@pytest.mark.parametrize("mode", AutoresetMode)
def test_each_episode_has_one_actor(mode):
    envs = agents.VectorExploreWrapper(carts(mode), "directed")
    actors, was_over = [set() for _ in range(3)], np.zeros(3, bool)
    for *_, terminated, truncated, infos in run(envs, lambda *_: envs.select_actions([0] * 3), 300):
        for env in np.flatnonzero(~was_over | (mode is not AutoresetMode.NEXT_STEP)):
            actors[env] = (set() if was_over[env] else actors[env]) | {infos["by_explorer"][env]}
            assert len(actors[env]) == 1
        was_over = terminated | truncated
        actors = [set() if over else own for over, own in zip(was_over, actors, strict=True)]
    assert envs.explorer_steps > 100


def test_a_teacher_that_is_dropped_still_finishes_its_episodes():
    def choose(seen, step):  # a learner that suddenly balances, better than any clone
        return envs.select_actions((seen[:, 2] + seen[:, 3] > 0) * int(step > 250))

    carts = gym.make_vec("CartPole-v1", 8, "sync", max_episode_steps=60)
    envs = agents.VectorExploreWrapper(carts, "directed", explorer_share=0.5)
    had_teachers = []
    taken = run(envs, choose, 700, lambda: had_teachers.append(envs.exploration.teaching.teachers))
    assert any(had_teachers) and not had_teachers[-1]
    assert not any(infos["handed_over"].any() for *_, infos in taken)


def test_an_env_that_has_ended_may_allow_no_action():
    class Masked(Drawn):
        def action_masks(self):
            return np.array([False, self.clock < self.length])

    makers = [lambda n=n: Masked(Discrete(2), Discrete(2), n) for n in (2, 3)]
    envs = agents.VectorExploreWrapper(SyncVectorEnv(makers))
    run(envs, lambda *_: envs.select_actions([1, 1]), 40)
    assert envs.explorer_steps and all(np.all(env.taken) for env in envs.unwrapped.envs)


def test_a_loop_that_does_not_run_the_selected_actions_is_told():
    envs = agents.VectorExploreWrapper(gym.make_vec("Pendulum-v1", 2))
    envs.reset(seed=0)
    with pytest.raises(RuntimeError, match="select_actions"):
        envs.step(own := np.full((2, 1), 0.3))
    assert (envs.select_actions(own) != own).sum() == 1 and (own == 0.3).all()
    with pytest.raises(RuntimeError, match="select_actions"):
        envs.step(own)


@pytest.mark.parametrize("kind", [SyncVectorEnv, AsyncVectorEnv])
@pytest.mark.parametrize(
    "space", [Discrete(3), MultiDiscrete([3, 3]), MultiDiscrete([3] * 7), MultiBinary(2)]
)
def test_no_masked_action_is_taken(kind, space):
    sizes = np.ravel(getattr(space, "nvec", 2 + np.zeros(2, int) if space.shape else 3))

    class Masked(Drawn):
        def action_masks(self):
            return np.concatenate([np.arange(size) != self.clock % size for size in sizes])

        def step(self, action):
            assert (np.ravel(action) != self.clock % sizes).all()
            return super().step(action)

    base = kind([lambda: Masked(Box(0, 1, (2,)), space)] * 2, autoreset_mode="SameStep")
    envs = agents.VectorExploreWrapper(base, "directed")
    run(
        envs,
        lambda _, step: envs.select_actions(
            np.reshape([(step % 7 + 1) % sizes] * 2, (2, *space.shape))
        ),
        300,
    )
    envs.close()
    assert envs.explorer_steps > 100


@pytest.mark.parametrize("mode", AutoresetMode)
def test_a_policy_is_taught_what_was_found_and_is_otherwise_left_as_it_was(mode):
    torch.manual_seed(0)
    layers = torch.nn.Linear(1, 32), torch.nn.ReLU(), torch.nn.Dropout(0), torch.nn.Linear(32, 2)
    policy = torch.nn.Sequential(*layers)
    policy[2].eval()
    policy[0].bias.grad = torch.ones(32)

    def distribution(seen):
        return distributions.Categorical(logits=policy(seen))

    def teach():
        stream = torch.get_rng_state()
        with torch.no_grad():
            envs.teach(policy, distribution)
        assert torch.equal(stream, torch.get_rng_state())

    envs = agents.VectorExploreWrapper(SyncVectorEnv([Lock] * 4, autoreset_mode=mode))
    run(
        envs,
        lambda seen, _: envs.select_actions(distribution(torch.tensor(seen)).sample()),
        300,
        teach,
    )
    assert tuple(distribution(torch.arange(4.0)[:, None]).mode.tolist()) == Lock.code
    assert [layer.training for layer in layers] == [True, True, False, True]
    assert (policy[0].bias.grad == 1).all() and policy[0].weight.grad is None


@pytest.mark.parametrize(
    "family",
    [
        lambda out: distributions.Normal(out, 0.3),
        lambda out: distributions.TransformedDistribution(
            distributions.Normal(out, 0.3), distributions.TanhTransform()
        ),
        lambda out: distributions.Independent(
            distributions.TransformedDistribution(
                distributions.Beta(out.exp(), (-out).exp()), distributions.AffineTransform(-1, 2)
            ),
            1,
        ),
    ],
    ids=["normal", "squashed", "beta"],
)
def test_a_policy_over_a_box_is_taught(family):
    def lock():
        return gym.wrappers.TransformAction(
            Lock(), lambda action: int(action[0] > 0.5), Box(-1, 1, (1,))
        )

    def distribution(seen):  # one-hot, since the code zigzags along the state's number
        return family(policy((seen == torch.arange(4)).float()))

    torch.manual_seed(0)
    policy = torch.nn.Sequential(torch.nn.Linear(4, 32), torch.nn.ReLU(), torch.nn.Linear(32, 1))
    envs = agents.VectorExploreWrapper(SyncVectorEnv([lock] * 4))
    run(
        envs,
        lambda *_: envs.select_actions(np.zeros((4, 1))),
        600,
        lambda: envs.teach(policy, distribution),
    )
    drawn = distribution(torch.arange(4.0)[:, None]).sample((99,)).median(0).values
    assert tuple((drawn[:, 0] > 0.5).tolist()) == Lock.code


@pytest.mark.parametrize(
    "make", [lambda out: out, lambda out: distributions.Normal(out.detach(), 1)]
)
def test_a_policy_that_cannot_be_taught_is_refused_at_the_first_call(make):
    envs, policy = agents.VectorExploreWrapper(gym.make_vec("Pendulum-v1")), torch.nn.Linear(3, 1)
    with pytest.raises(TypeError, match=r"cannot be taught|needs a torch Distribution"):
        envs.teach(policy, lambda seen: make(policy(seen)))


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
