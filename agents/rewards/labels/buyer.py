"""Spending a share of the steps, or a budget, on the labels that would teach most."""

import math
from collections.abc import Callable
from pathlib import Path

import numpy as np

from agents.core import checks, seeds
from agents.core.batches import Action, Observation, rows_of, total
from agents.core.env_spec import EnvSpec
from agents.core.run_log import Entry, RunLog
from agents.core.transitions import Transitions
from agents.io.plug_ins import name_of_function
from agents.io.storage import PathLike
from agents.rewards.labels.book import LabelBook
from agents.rewards.labels.store import LabelStore
from agents.rewards.registry import as_reward_model

Judge = Callable[[Observation, Action, Observation], float]
DEFAULT_SHARE = 0.02
FIRST_SHARE = 0.05  # at which a budget is spent at first; half of it lasts budget / this steps
RESERVE = 4  # labels that are held back for a step of great worth
_WINDOW = 2_000  # steps, over which the mean worth is taken
CHOICES = ("worth", "random", "even")


class Buyer:
    """For some envs, whose spec is of their own spaces, with no monitor."""

    def __init__(
        self,
        spec: EnvSpec,
        n_envs: int,
        share: float | None,
        budget: int | None = None,
        judge: Judge | None = None,
        reward_model: object = None,
        path: PathLike | None = None,
        choice: str = "worth",
        seed: int | None = None,
    ) -> None:
        checks.one_of("choice", choice, CHOICES)
        if judge is not None and not callable(judge):
            raise TypeError(
                f"judge must be a function of an observation, an action and the next observation, "
                f"not {judge!r}"
            )
        share = DEFAULT_SHARE if share is None and budget is None else share
        self._share = 1.0 if share is None else checks.number("share", share, 0, 1)
        self._budget = math.inf if budget is None else checks.whole("budget", budget)
        self._is_paced = share is None
        self._judge = judge
        self._choice = choice
        spec.actions.require_numbers("QueryWrapper")
        # Caution would price an unrated action as a crash, so that it was never taken or rated.
        default = {"name": "network", "unseen_value": 0.0, "seed": seed}
        self.reward_model = as_reward_model(default if reward_model is None else reward_model, spec)
        self.reward_model.attach(spec)
        self.book = LabelBook.of(self.reward_model, judge is not None, seed)
        self.reader = self.book.attach(spec, n_envs)
        self.log = RunLog(self.reader.spec)
        self._rng = np.random.default_rng([seed or 0, 8, self.reader.slots[0]])
        self._awaits_seed = seed is None
        if seed is not None:
            self.reward_model.follow_seed(checks.whole("seed", seed))
        self._steps = 0
        self._bought = 0
        self._mean_worth = 0.0
        self._store: LabelStore | None = None
        if path is not None:
            self._store = LabelStore(path, _outline(spec))
            if (name := str(Path(path).resolve())) not in self.book.files:
                self.book.files.add(name)
                for step in self._store:
                    self.book.add(step, self.reward_model)

    def follow_seed(self, seed: int | None) -> None:
        """At a reset, as for a plug-in."""
        if self._awaits_seed and not self._steps:
            self.reward_model.follow_seed(seed)
            self.book.follow_seed(seed)
            self._rng = np.random.default_rng([seeds.or_global(seed), 8, self.reader.slots[0]])
            self._awaits_seed = seed is None

    def _credit(self, steps: int) -> float:
        """How many labels may be bought, once so many more steps have been taken."""
        book = self.book
        credit = min(self._share * (self._steps + steps) - self._bought, self._budget - book.labels)
        if self._is_paced:  # the run's length is not known, so ever less is spent
            pace = FIRST_SHARE * (book.steps + steps)
            due = math.ceil(self._budget * pace / (self._budget + pace))
            credit = min(credit, due - self._bought * book.n_slots / len(self.reader.slots))
        return credit

    def _choose(
        self, places: np.ndarray, final: np.ndarray | None, is_open: np.ndarray, stepped: np.ndarray
    ) -> np.ndarray:
        credit = self._credit(int(np.count_nonzero(stepped)))
        chosen = np.zeros(len(places), bool)
        if credit < 1 or not np.count_nonzero(is_open := is_open & stepped):
            return chosen
        worths = (
            self.book.worth(places, final) * is_open if self._choice == "worth" else is_open * 1.0
        )
        weight = max(len(worths) / _WINDOW, 1 / (1 + self._bought))
        self._mean_worth += weight * (total(worths) / len(worths) - self._mean_worth)
        # The chance follows the worth, and rises with what is left unspent.
        rate = (self._bought + credit) / (self._steps + len(worths))
        unspent = credit / min(RESERVE, self._budget - self.book.labels)
        chances = worths / self._mean_worth * rate * unspent**2
        margins = worths if self._choice == "even" else chances / self._rng.random(len(worths)) - 1
        best = (-margins).argsort()[: int(credit)]
        chosen[best] = margins[best] > 0
        return chosen

    def asks(self, actions: np.ndarray, stepped: np.ndarray) -> np.ndarray:
        """Which of the coming steps to ask the monitor about."""
        seen = self.reader.observations, self.reader.spec.actions.read(actions)
        self._places = self.book.places(*seen)
        return self._choose(self._places, None, ~self.book.is_settled(*seen), stepped)

    def rewards(
        self, batch: Transitions, asked: np.ndarray, stepped: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """A reward for each step, and whether its label was bought just now.

        `batch` holds the rewards that the monitor showed, and no others.
        """
        known = None
        if not batch.frozen:
            final, count = batch.final, int(np.count_nonzero(stepped))
            if self._judge is not None:
                seen = batch.observations, batch.actions, batch.next_observations
                self._places, known = self.book.places(*seen), self.book.known(batch)
                asked = self._choose(self._places, final, np.isnan(known), stepped)
            envs = asked.nonzero()[0].tolist()
            self._steps += count
            self.book.steps += count
            self.book.worth.observe(self._places[stepped], final[stepped], self._judge is None)
            self.reward_model.note_hidden(count - len(envs))
            for env in envs:
                asked[env], known = self._buy(batch.where(np.arange(len(asked)) == env)), None
        if known is None:
            known = self.book.known(batch)
        is_known = ~np.isnan(known)
        batch = batch.replace(rewards=np.where(is_known, known, 0), observed=is_known)
        paid = np.where(is_known, known, self.reward_model.filled_in(batch)) * stepped
        if not batch.frozen:
            self.log.add(Entry(batch, paid, None, stepped))
        return paid, asked

    def _buy(self, step: Transitions) -> bool:
        if self._judge is not None:
            if not math.isnan(self.book.known(step).item()):
                return False  # another env has just taken the same step
            step = step.replace(
                rewards=np.array([self._judged(self._judge, step)]), observed=np.ones(1, bool)
            )
        self._bought += 1
        if not step.observed.item():  # the monitor was paid, and showed nothing
            self.book.labels += 1
            return True
        if self._store is not None:
            self._store.add(step)
        self.book.add(step, self.reward_model)
        return True

    def _judged(self, judge: Judge, step: Transitions) -> float:
        name, taken = name_of_function(judge), self.reader.spec.actions.write(step.actions)
        kept = f"The {self.book.labels:,} labels so far are kept."
        try:
            answer = judge(
                *(rows_of(one)[0] for one in (step.observations, taken, step.next_observations))
            )
        except Exception as error:
            raise RuntimeError(f"the judge {name} raised {error!r}. {kept}") from error
        number = np.asarray(answer.tolist() if hasattr(answer, "tolist") else answer)
        if number.size != 1 or number.dtype.kind not in "biuf" or not np.isfinite(number).all():
            raise ValueError(
                f"the judge {name} must return a finite number, not {answer!r}. {kept}"
            )
        return float(number.item())


def _outline(spec: EnvSpec) -> str:
    return f"observations of {spec.observation_space} and actions of {spec.action_space}"
