"""A teacher's action as a reward, for a learner whose network cannot be reached."""

import numpy as np

from agents.core.habits import Habits
from agents.explore.driver import Driver
from agents.explore.plan import Plan


class Advice:
    """`share` is of the teacher's lead in return."""

    def __init__(self, driver: Driver, share: float) -> None:
        self._driver, self._share = driver, share
        self._habits = Habits(driver.spec.n_actions)

    def reward(self, actions: np.ndarray) -> float:
        """For the action that the one env is about to take, as a batch that the codec has read."""
        driver, teaching = self._driver, self._driver.teaching
        if (taught := driver.teachers_actions()) is None:
            return 0.0
        # A lead can be many times any reward, where the learner's episodes are long. A critic
        # cannot fit values of that size, and its gradient then crowds out the policy's.
        size = self._share * min(teaching.lead, abs(teaching.best_return))
        codec, reader = driver.spec.actions, driver.reader
        if not (codec.is_discrete and any(isinstance(t, Plan) for t in teaching.teachers.values())):
            gaps = codec.entries(actions) - codec.entries(taught)
            return -size * float(np.square(gaps).clip(max=1).mean())
        # States repeat, so the learner's policy can be estimated. A mere cost would pile up in its
        # values, and would not free a policy that has stopped trying other actions.
        self._habits.forget_if_full()
        known = len(self._habits)
        states = self._habits.numbers(driver.log.keys(reader.observations, reader.states)[0])
        if states.item() == known:  # or each new state would pay, and so would detours to them
            self._habits.presume(known, taught.item())
        chance = self._habits.chances(states, actions).item()
        return size * ((actions.item() == taught.item()) - chance)
