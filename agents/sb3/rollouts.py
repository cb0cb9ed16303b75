"""A rollout buffer from which some steps are left out."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
import torch

from agents.core.batches import each_part

_FEWEST_STEPS = 2  # in a minibatch, since its advantages are standardised


@contextmanager
def leave_out_rows(buffer: Any, left_out: list[np.ndarray]) -> Iterator[None]:
    """While this holds, a rollout is collected, and `left_out` gains a row for each step."""
    buffer.compute_returns_and_advantage = partial(_compute_returns, buffer, left_out)
    buffer.get = partial(_minibatches, buffer)
    try:
        yield
    finally:
        del buffer.compute_returns_and_advantage


@contextmanager
def rest_policy(policy: Any, buffer: Any, is_unneeded: Callable[[], bool]) -> Iterator[None]:
    """Skip the policy's next pass whenever, after a row is added, `is_unneeded` says so.

    No callback runs between the two, so nobody else can get the stale answer.
    """

    def add(*row: Any, **named: Any) -> None:
        type(buffer).add(buffer, *row, **named)
        if buffer.full or not is_unneeded():
            return
        _, actions, _, _, values, log_probabilities = row
        actions = torch.from_numpy(actions.reshape(-1, *policy.action_space.shape))

        def answer_once(*_: Any, **__: Any) -> Any:
            del policy.forward
            return actions, values, log_probabilities

        policy.forward = answer_once

    buffer.add = add
    try:
        yield
    finally:
        del buffer.add
        vars(policy).pop("forward", None)


def _compute_returns(
    buffer: Any, left_out: list[np.ndarray], last_values: Any, dones: np.ndarray
) -> None:
    """Each step left out is scored as an ending that pays the critic's value.

    The step before it then bootstraps from that value. Its own advantage becomes NaN, as a mark.
    """
    is_out, rewards, starts = np.array(left_out), buffer.rewards, buffer.episode_starts
    buffer.rewards = np.where(is_out, buffer.values, rewards)
    buffer.episode_starts = np.maximum(starts, np.roll(is_out, 1, axis=0))
    type(buffer).compute_returns_and_advantage(buffer, last_values, dones | is_out[-1])
    buffer.rewards, buffer.episode_starts = rewards, starts
    buffer.advantages[is_out] = np.nan


def _minibatches(buffer: Any, batch_size: int | None = None) -> Iterator[Any]:
    for batch in type(buffer).get(buffer, batch_size):
        is_kept = ~batch.advantages.isnan()
        if hasattr(batch, "mask"):  # sequences stay whole, and their losses are masked
            batch = batch._replace(
                mask=batch.mask * is_kept, advantages=batch.advantages.nan_to_num()
            )
            is_kept = batch.mask > 0
        else:
            batch = batch._make(each_part(lambda rows, kept=is_kept: rows[kept], tuple(batch)))  # type: ignore[misc]
        if is_kept.sum() >= _FEWEST_STEPS:
            yield batch
