"""Recording a demonstration from any policy."""

from collections.abc import Callable
from typing import Any

import gymnasium as gym
import numpy as np

from agents.core import checks
from agents.core.env_spec import EnvSpec
from agents.core.layers import attribute
from agents.core.observations import as_array, require_arrays
from agents.core.rewards import Ledger, ended_by_monitor
from agents.smtw.demonstrations import Demonstration, Episode, require_room

_STEPS_BETWEEN_CHECKS = 10_000


def record_demonstration(
    env: gym.Env,
    policy: Callable[[Any, dict[str, Any]], int | None],
    episodes: int = 1,
    *,
    seed: int | None = None,
    noise: float = 0.0,
) -> Demonstration:
    """Play `episodes` episodes as one history.

    Args:
        env: One with discrete actions.
        policy: From an observation and its info to an action, or to None to stop. If it has a
            method `observe(action, reward)`, that is told of each step.
        episodes: How many.
        seed: Fixes the first reset and the noise.
        noise: The chance that a random action is taken instead. It is labelled with the policy's,
            which teaches a network to recover.

    Example:
        >>> agents.record_demonstration(monitored_mdp.from_map("C"), lambda *_: 4, 3).steps
        3
    """
    spec, space = EnvSpec.of(env), env.observation_space
    spec.require_discrete_actions("a demonstration")
    require_arrays(space, "a demonstration")
    checks.number("noise", noise, 0, 1)
    rng = np.random.default_rng(None if seed is None else [seed, 2])
    ledger = Ledger(spec.reward_line)
    played: list[Episode] = []
    for number in range(checks.whole("episodes", episodes, 1)):
        observation, info = env.reset(seed=seed if number == 0 else None)
        observations, steps = [as_array(space, observation).copy()], []
        terminated = truncated = False
        while not (terminated or truncated) and (chosen := policy(observation, info)) is not None:
            label = spec.action(chosen)
            action = int(rng.integers(spec.n_actions)) if noise and rng.random() < noise else label
            observation, reward, terminated, truncated, info = env.step(action + spec.first_action)
            seen = ledger.read(reward, info).seen
            if hasattr(policy, "observe"):
                policy.observe(action + spec.first_action, seen)
            observations.append(as_array(space, observation).copy())
            steps.append((action, label, seen))
            if len(steps) % _STEPS_BETWEEN_CHECKS == 0:  # an env with no time limit may never end
                require_room(len(steps), space)
        if steps:
            actions, labels, rewards = map(np.array, zip(*steps, strict=True))
            played.append(
                Episode(
                    np.array(observations),
                    actions,
                    labels,
                    rewards,
                    bool(terminated and not ended_by_monitor(info)),
                )
            )
        if not (terminated or truncated):
            break
    instance = attribute(env, "instance")
    return Demonstration(played, instance if isinstance(instance, int) else -1)
