"""Asking any agent for its actions, without disturbing its learning."""

import inspect
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import gymnasium as gym
import numpy as np

from agents.analysis.recorder import DivergedError, require_finite_actions
from agents.build import is_deep
from agents.core.batches import stack
from agents.core.env_spec import EnvSpec
from agents.core.layers import attribute

# From the observations and infos of some envs to their actions, within one episode of each.
Policy = Callable[[Sequence[Any], Sequence[dict[str, Any]]], Sequence[Any]]


def is_recurrent(agent: Any) -> bool:
    return hasattr(getattr(agent, "policy", None), "lstm_actor")


def takes_masks(agent: Any) -> bool:
    return (
        hasattr(agent, "predict") and "action_masks" in inspect.signature(agent.predict).parameters
    )


def require_finite(agent: Any) -> None:
    """A network whose weights are NaN may go on choosing its first action, and say nothing."""
    if (torch := sys.modules.get("torch")) is None:
        return
    members = [agent, *getattr(agent, "__dict__", {}).values()]
    members += [member.policy for member in members if is_deep(type(member))]
    for module in (member for member in members if isinstance(member, torch.nn.Module)):
        if not all(weight.isfinite().all() for weight in module.parameters()):
            raise DivergedError("the agent diverged: its weights are no longer finite")


def q_values_of(agent: Any) -> np.ndarray | None:
    values = getattr(agent, "q_values", None)
    if values is not None and np.isnan(values).any():
        raise DivergedError("the agent diverged: its q_values hold NaN")
    return values


def random_policy(space: gym.Space, seed: int) -> Policy:
    space.seed(seed)
    return lambda observations, infos: [space.sample() for _ in observations]


def policy_of(agent: Any, envs: Sequence[gym.Env], is_greedy: bool) -> Policy:
    if is_deep(type(agent)):
        return _ModelPolicy(agent, envs, is_greedy)
    values = q_values_of(agent)
    if values is not None and (is_greedy or not hasattr(agent, "predict")):
        spec = EnvSpec.of(envs[0]).numbered()
        return lambda observations, infos: [
            int(np.argmax(values[spec.state(observation, info)])) + spec.first_action
            for observation, info in zip(observations, infos, strict=True)
        ]
    if not hasattr(agent, "predict"):
        raise TypeError(f"{type(agent).__name__} needs q_values or predict() in order to be scored")
    action_masks = takes_masks(agent) and attribute(envs[0], "action_masks")

    def predict(observation: Any) -> Any:
        masks = {"action_masks": action_masks()} if action_masks else {}
        answer = agent.predict(observation, deterministic=is_greedy, **masks)
        action = answer[0] if isinstance(answer, tuple) else answer
        require_finite_actions(action)
        return action.item() if isinstance(action, np.ndarray) and action.ndim == 0 else action

    return lambda observations, infos: list(map(predict, observations))


class _ModelPolicy:
    """A Stable-Baselines3 model's, with the statistics that it was trained with."""

    def __init__(self, model: Any, envs: Sequence[gym.Env], is_greedy: bool) -> None:
        self._model = model
        self._envs = envs
        self._is_greedy = is_greedy
        self._takes_masks = takes_masks(model)
        self._memory = None
        self._steps = 0

    def __call__(self, observations: Sequence[Any], infos: Sequence[dict[str, Any]]) -> list[Any]:
        model, batch = self._model, stack(observations)
        if (normaliser := model.get_vec_normalize_env()) is not None:
            batch = normaliser.normalize_obs(batch)
        if model.use_sde and not self._is_greedy:
            self._draw_noise(len(observations))
        masks = {}
        if self._takes_masks:
            masks["action_masks"] = np.array([attribute(e, "action_masks")() for e in self._envs])
        actions, self._memory = model.predict(
            batch, state=self._memory, deterministic=self._is_greedy, **masks
        )
        require_finite_actions(actions)
        return actions.tolist() if actions.ndim == 1 else list(actions)

    def _draw_noise(self, n_envs: int) -> None:
        """As often as gSDE does in training."""
        model = self._model
        rollout = model.train_freq.frequency if hasattr(model, "train_freq") else model.n_steps
        if self._steps % (model.sde_sample_freq if model.sde_sample_freq > 0 else rollout) == 0:
            model.policy.reset_noise(n_envs)
        self._steps += 1


@contextmanager
def apart_from_training(agent: Any, seed: int) -> Iterator[None]:
    """Sampling actions draws from the global streams, so these are put back afterwards."""
    state = np.random.get_state()  # noqa: NPY002
    np.random.seed(seed % 2**32)  # noqa: NPY002
    try:
        if (torch := sys.modules.get("torch")) is None:
            yield
            return
        noise = {}
        if is_deep(type(agent)) and agent.use_sde:
            distribution = getattr(agent.policy, "actor", agent.policy).action_dist
            noise = dict(vars(distribution))
        with torch.random.fork_rng([]):
            torch.default_generator.manual_seed(seed)
            yield
        if noise:
            vars(distribution).update(noise)
    finally:
        np.random.set_state(state)  # noqa: NPY002
