"""Adding a bonus to the rewards of some envs: the rule that all three wrappers share."""

from collections.abc import Sequence

import numpy as np

from agents.bonuses.base import as_bonus, scale_of
from agents.core import checks
from agents.core.batches import Info, is_finite
from agents.core.copies import OwnsArrays
from agents.core.env_spec import EnvSpec
from agents.core.rewards import PARTS, RewardParts, note_own_score
from agents.core.run_log import Entry, RunLog
from agents.core.transitions import Transitions


class Shaper(OwnsArrays):
    def __init__(
        self,
        bonus: object,
        spec: EnvSpec,
        n_envs: int,
        scale: float | None,
        extrinsic_weight: float,
    ) -> None:
        self.bonus = as_bonus(bonus)
        self._scale = scale_of(self.bonus, scale)
        self._weight = checks.number("extrinsic_weight", extrinsic_weight)
        self._task_sign = float(np.sign(self._weight))
        self.reader = self.bonus.attach(spec, n_envs)
        self.log = RunLog(self.reader.spec, self.bonus, [] if self._scale is None else ["scale"])
        self._has_started = np.zeros(n_envs, bool)

    def begin(self, mask: np.ndarray, is_new_run: np.ndarray | bool) -> None:
        # The first reset keeps the history, which may have been loaded in order to resume.
        for slot in self.reader.slots[mask & is_new_run & self._has_started].tolist():
            self.bonus.restart(slot)
        self._has_started |= mask

    def shape(
        self,
        transitions: Transitions,
        parts: RewardParts,
        rewards: np.ndarray,
        frozen: bool,
        stepped: np.ndarray | None = None,
    ) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        """The shaped rewards, and their entries for `info`. Envs that only reset earn nothing."""
        transitions.frozen = frozen
        bonuses = self.bonus(transitions, self._scale, stepped, self._task_sign)
        if not frozen:
            earned = transitions.rewards + transitions.monitor_rewards
            self.log.add(Entry(transitions, earned, bonuses, stepped))
        extrinsic = rewards - parts.bonus
        if self.reader.spec.is_monitored and not is_finite(extrinsic):  # under unobserved="nan"
            extrinsic = np.where(np.isnan(extrinsic), parts.env + parts.monitor, extrinsic)
        bonuses = bonuses + parts.bonus
        restated, weighted = np.array([parts.env, parts.monitor, bonuses]), extrinsic
        if self._weight != 1:
            restated[:2] *= self._weight
            weighted = self._weight * extrinsic
        entries = {"extrinsic_reward": extrinsic, "bonus": bonuses, PARTS: restated.T}
        return weighted + bonuses, entries

    def relabelled(
        self, rewards: np.ndarray, infos: Info | Sequence[Info], is_stacked: bool
    ) -> np.ndarray:
        """What a goal env's `compute_reward` returned, with the bonus that each step was given."""
        if is_stacked:  # the inner one's share of the bonus is no longer known
            raise ValueError("rewards for other goals can hold one bonus, but here are two")
        each = [infos] if isinstance(infos, dict) else list(infos)
        if not all(PARTS in info for info in each):
            raise ValueError(
                "rewards for other goals would lack the bonus, because the steps' infos were not "
                'kept. For HerReplayBuffer, pass replay_buffer_kwargs={"copy_info_dict": True}.'
            )
        bonuses = np.reshape([info[PARTS][2] for info in each], np.shape(rewards))
        return self._weight * rewards + bonuses


def no_entries() -> Info:
    """For the info of a reset, which has the keys of a step's because Minari needs that."""
    return {"extrinsic_reward": 0.0, "bonus": 0.0, PARTS: np.zeros(3)}


def add_entries(infos: Sequence[Info], entries: dict[str, np.ndarray]) -> None:
    """Give each env's info its own."""
    columns = entries["extrinsic_reward"].tolist(), entries["bonus"].tolist(), entries[PARTS]
    for info, extrinsic, bonus, parts in zip(infos, *columns, strict=True):
        note_own_score(info)
        info.update({"extrinsic_reward": extrinsic, "bonus": bonus, PARTS: parts})
