"""The keys of an experiment, as typed specs, with errors that name the key and the nearest one."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from agents.core import checks

_IN_WORDS = {
    "string_type": "text",
    "int_type": "an integer",
    "float_type": "a number",
    "list_type": "a list",
    "dict_type": "a table",
    "model_type": "a table",
    "bool_type": "true or false",
}
_LAST_FIRST_SEED = 2**31


class ExperimentError(ValueError):
    """An experiment cannot run as written."""


@contextmanager
def at(place: str) -> Iterator[None]:
    try:
        yield
    except (ValueError, TypeError, OSError, ImportError, KeyError, AssertionError) as error:
        raise ExperimentError(f"{place}: {error}") from error


class Spec(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid", frozen=True)

    @model_validator(mode="before")
    @classmethod
    def _suggest_keys(cls, table: Any) -> Any:
        for key in table if isinstance(table, dict) else ():
            checks.one_of("key", key, cls.model_fields)
        return table

    @classmethod
    def parse(cls, table: Any) -> Self:
        try:
            return cls.model_validate(table)
        except ValidationError as error:
            raise ValueError(_in_words(error.errors()[0])) from None

    @property
    def given(self) -> dict[str, Any]:
        """The keys that were written, without defaults."""
        return {
            name: getattr(self, name)
            for name in type(self).model_fields
            if name in self.model_fields_set
        }


def _in_words(error: Mapping[str, Any]) -> str:
    path = " ".join(str(part + 1) if isinstance(part, int) else part for part in error["loc"])
    if error["type"] == "value_error":
        return ": ".join(filter(None, [path, str(error["ctx"]["error"])]))
    if error["type"] == "missing":
        return f"{path} is missing"
    bounds = {"ge": "at least", "le": "at most"}
    wanted = [
        f"{words} {error['ctx'][key]:,}"
        for key, words in bounds.items()
        if key in error.get("ctx", {})
    ]
    should = _IN_WORDS.get(error["type"]) or next(
        iter(wanted), error["msg"].removeprefix("Input should be ")
    )
    return f"{path or 'it'} must be {should}, not {error['input']!r}"


def _as_table(key: str) -> BeforeValidator:
    """A name, or from Python an object, stands for a table with that one key."""

    def as_table(entry: Any) -> Any:
        is_table = isinstance(entry, Mapping | Spec)
        return entry if is_table else {key: str(entry) if isinstance(entry, Path) else entry}

    return BeforeValidator(as_table)


Count = Annotated[int, Field(ge=1)]
Table = dict[str, Any]


class EnvEntry(Spec):
    id: Any = None
    map: str | None = None
    label: str | None = None
    args: Table = {}
    grid: dict[str, list[Any]] = {}
    monitor: Any = None
    monitor_args: Table = {}
    minigrid: bool | Literal["objects"] = False
    flatten: bool = False
    wrappers: list[Any] = []
    envpool: bool = False
    needs: list[Annotated[str, Field(pattern=r"^\w+$")]] = []  # packages; it is left out without
    needs_exploring: bool | None = None
    success: Any = None  # the name of a rule; or from Python, a function
    from_tables: bool = False
    first_instance: int | None = None
    seeds_per_instance: Count = 1
    worst_reward: float | None = None
    target_return: float | None = None


class Range(Spec):
    """Of whole numbers, if both its ends are."""

    low: int | float
    high: int | float
    log: bool = False


class Tuning(Spec):
    trials: Count | None = None  # for each agent
    seeds: Count = 5
    first_seed: Annotated[int, Field(ge=0, le=_LAST_FIRST_SEED)] = 1_000_000
    by: str = "score"


class AgentEntry(Spec):
    name: Any
    label: str | None = None
    args: Table = {}
    grid: dict[str, list[Any]] = {}
    ranges: dict[str, Range] = {}
    envs: list[str] | None = None  # the labels of those that it runs on; by default all


class Rule(Spec):
    envs: list[Any] | None = None
    agents: list[Any] | None = None
    steps: Count | None = None
    steps_factor: Count = 1
    args: Table = {}


class Study(Spec):
    title: str = "Results"
    description: str = ""
    extends: str | None = None
    measure: str = "learning"
    envs: list[Annotated[EnvEntry, _as_table("id")]] = []
    agents: list[Annotated[AgentEntry, _as_table("name")]] = []
    bonuses: list[Any] = []
    rules: list[Rule] = []
    env_args: Table = {}
    seeds: Count = 10
    first_seed: Annotated[int, Field(ge=0, le=_LAST_FIRST_SEED)] = 0
    steps: Count = 10_000
    episodes: Count | None = None  # in place of steps: so many times the env's time limit
    checkpoints: Count = 100
    checkpoint_every: Count | None = None
    early_checkpoints: Count | None = None  # how many come first, ten times as close
    discount: Annotated[float, Field(ge=0, le=1)] = 0.99
    solved: str = "return"
    tolerance: str = "relative"
    rollouts: Count = 10
    evaluation: str = "greedy"
    reference: str = ""
    baseline: str = ""  # the label of the agent whose progress the others are measured by
    only_envs: list[str] | None = None
    only_agents: list[str] | None = None
    tuning: Tuning = Tuning()


class Experiment(Study):
    version: int | None = None
    studies: list[Study] | None = None
