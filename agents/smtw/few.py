"""Training from few demonstrations: cross-validation picks the encoder, and when to stop.

There is too little data to regress a second network, so the bonus is read off the clone.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch

from agents.smtw.batches import Dataset, History
from agents.smtw.cascade import Progress, cloning_loss, measure
from agents.smtw.network import Network
from agents.smtw.recipes import Recipe

FOLDS = 3
UPDATES_BETWEEN_LOOKS = 25
MOST_LOOKS = 40
LOOKS_WITHOUT_GAIN = 5  # after which a candidate is given up
UNVALIDATED_LOOKS = 8
WEIGHT_DECAY = 0.1
CLEARLY_BETTER = 0.9  # the share of an earlier candidate's loss that a later one must get below
SLIPS = 0.1  # the share of demonstrated actions that the loss takes to be random
DROPOUT = 0.2  # of the inputs
FORGETTING = (
    0.5  # the chance that a step's previous action is hidden, so that it is not just copied
)


class Candidate(NamedTuple):
    data: Dataset
    build: Callable[[], Network]


class Score(NamedTuple):
    loss: float
    accuracy: float
    looks: int


def train_on_few(
    candidates: Sequence[Candidate],
    groups: np.ndarray,
    is_original: np.ndarray,
    recipe: Recipe,
    device: torch.device,
    rng: np.random.Generator,
    progress: Progress,
    validates: bool,
) -> tuple[Candidate, Network, dict[str, float]]:
    """Histories of one group are held out together, and only the original ones are scored."""
    names, everyone = rng.permutation(np.unique(groups)), np.arange(len(groups))
    best, score = candidates[0], Score(math.inf, math.nan, UNVALIDATED_LOOKS)
    for number, candidate in enumerate(candidates if validates and len(names) > 1 else ()):
        progress("clone", number, len(candidates))
        folds = [np.isin(groups, held) for held in np.array_split(names, min(FOLDS, len(names)))]
        runs = [_updates(candidate, everyone[~fold], recipe, device, rng) for fold in folds]
        own = _cross_validate(
            candidate.data, runs, [everyone[f & is_original] for f in folds], device
        )
        best, score = (candidate, own) if own.loss < score.loss * CLEARLY_BETTER else (best, score)
    progress("clone", len(candidates), len(candidates))

    run = _updates(best, everyone, recipe, device, rng)
    looks = math.ceil(score.looks * FOLDS / (FOLDS - 1))  # it has that much more data
    for look in range(1, looks + 1):
        network = next(run)
        progress("bonus", look, looks)
    figures = {"updates": looks * UPDATES_BETWEEN_LOOKS}
    return (
        best,
        network,
        figures | ({} if math.isinf(score.loss) else {"validation": score.accuracy}),
    )


def _loss_with_slips(logits: torch.Tensor, batch: History) -> torch.Tensor:
    """The cloning loss, where no slip can cost much, so that none is worth learning by heart."""
    chance = torch.exp(-cloning_loss(logits, batch))
    return -torch.log((1 - SLIPS) * chance + SLIPS / logits.shape[-1])


def _cross_validate(
    data: Dataset, runs: list[Iterator[Network]], held: list[np.ndarray], device: torch.device
) -> Score:
    best = Score(math.inf, math.nan, 0)
    for look in range(1, MOST_LOOKS + 1):
        each = [
            measure(next(run), data, part, device, _loss_with_slips)
            for run, part in zip(runs, held, strict=True)
        ]
        loss, right, steps = np.sum(each, axis=0)
        best = min(best, Score(float(loss / steps), float(right / steps), look))
        if look - best.looks >= LOOKS_WITHOUT_GAIN:
            break
    return best


def _updates(
    candidate: Candidate,
    members: np.ndarray,
    recipe: Recipe,
    device: torch.device,
    rng: np.random.Generator,
) -> Iterator[Network]:
    """A new network, after each few updates."""
    network, updates = candidate.build().to(device), 0
    optimiser = torch.optim.AdamW(
        network.parameters(), recipe.clone_rate, weight_decay=WEIGHT_DECAY, fused=True
    )
    while True:
        for _, frames, batch in candidate.data.batches(
            members.tolist(), recipe.batch_size, device, rng
        ):
            is_kept = torch.rand(*batch.labels.shape, 1, device=device) >= FORGETTING
            context = torch.cat(
                [batch.context[..., :-1] * is_kept, batch.context[..., -1:]], dim=-1
            )
            logits = network.train()(
                torch.nn.functional.dropout(frames, DROPOUT), batch.frame_of, context
            )
            losses = _loss_with_slips(logits, batch)
            optimiser.zero_grad()
            ((losses * batch.is_step).sum() / batch.is_step.sum()).backward()
            torch.nn.utils.clip_grad_norm_(network.parameters(), recipe.gradient_clip or math.inf)
            optimiser.step()
            updates += 1
            if updates % UPDATES_BETWEEN_LOOKS == 0:
                yield network.eval()
