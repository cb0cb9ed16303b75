"""A teacher's action as a reward, for a learner whose network cannot be reached.

It begins as a cost for each other action, under which the teacher's policy is optimal for any
learner. A policy gradient may not follow that: its critic cannot fit the sum of so many costs, and
a policy that has stopped trying other actions stays as it is. So if the learner follows no more
often than by chance, the reward is centred on its own policy. That is not the first choice, since
a Q-learner with many random actions would earn more from it in a loop than at the goal.
"""

import numpy as np

from agents.core.batches import Action
from agents.core.habits import Habits
from agents.explore.driver import Driver
from agents.explore.plan import Plan

STANDARD_ERRORS = 3  # by which following must exceed chance


class Advice:
    """`share` is of the teacher's lead in return."""

    def __init__(self, driver: Driver, share: float) -> None:
        self._driver, self._share = driver, share
        self._habits = Habits(driver.spec.n_actions)
        self._is_centred = False
        self._steps = self._followed = 0  # since the last test

    def reward(self, action: Action) -> float:
        """For the action that the one env is about to take."""
        driver, teaching = self._driver, self._driver.teaching
        if (taught := driver.teachers_actions()) is None:
            return 0.0
        # Where the learner's episodes are long, a lead can be many times any reward.
        size = self._share * min(teaching.lead, abs(teaching.best_return))
        codec = driver.spec.actions
        actions = codec.read(np.array([action]))
        states_repeat = any(isinstance(one, Plan) for one in teaching.teachers.values())
        if codec.is_discrete and states_repeat:
            if self._is_centred:
                return size * self._centred(actions, taught.item())
            self._test(actions.item() == taught.item(), 1 / codec.size)
        gaps = codec.entries(actions) - codec.entries(taught)
        return -size * float(np.square(gaps).clip(max=1).mean())

    def _test(self, follows: bool, chance: float) -> None:
        self._steps, self._followed = self._steps + 1, self._followed + follows
        if self._steps == self._driver.settings.advice_patience:
            error = (chance * (1 - chance) / self._steps) ** 0.5
            self._is_centred = self._followed / self._steps < chance + STANDARD_ERRORS * error
            self._steps = self._followed = 0

    def _centred(self, actions: np.ndarray, taught: int) -> float:
        reader = self._driver.reader
        self._habits.forget_if_full()
        known = len(self._habits)
        states = self._habits.numbers(self._driver.log.keys(reader.observations, reader.states)[0])
        if states.item() == known:  # or each new state would pay, and so would detours to them
            self._habits.presume(known, taught)
        return (actions.item() == taught) - self._habits.chances(states, actions).item()
