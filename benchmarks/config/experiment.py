"""An experiment, spelt out as cells: one env and one agent, to run for many seeds."""

import itertools
import json
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from agents.core import checks
from benchmarks.build.contenders import check_agent, name_of, resolve_agent
from benchmarks.build.environments import env_label, expand_env, make_env
from benchmarks.config import schema
from benchmarks.config.schema import at, checked
from benchmarks.config.sources import Sources
from benchmarks.report import references

MAX_RUNS = 1_000_000
MAX_CHECKPOINTS = 100_000


@dataclass(frozen=True)
class Cell:
    labels: dict[str, str]  # of the study, the env and the agent; they say where results go
    task: dict[str, Any]  # the env, the budget and the scoring, the same for all agents
    agent: dict[str, Any]
    notes: dict[str, Any]  # for the report alone
    seeds: range
    attachments: dict[str, Any]  # weights and classes, which travel with a run


def load_cells(
    experiment: str | Path | Mapping[str, Any] | None,
    *,
    seeds: int | None = None,
    steps: int | None = None,
    agents: Sequence[Any] = (),
    envs: Sequence[Any] = (),
    allow_imports: Sequence[str] = (),
) -> list[Cell]:
    """Read and check an experiment. `agents` and `envs` join those that it lists."""
    if isinstance(experiment, str | Path):
        path = schema.locate(experiment)
        sources = Sources(path.parent, None if path.parent == schema.BUILT_IN else allow_imports)
        place, default_title = str(experiment), path.stem
    else:
        sources, place, default_title = Sources(Path(), None), "the experiment", "Results"
    with at(place):
        table = (
            schema.read(path)
            if isinstance(experiment, str | Path)
            else checked(experiment or {}, schema.FILE)
        )
        table.setdefault("title", default_title)
        cells: list[Cell] = []
        for order, study in enumerate(schema.studies_of(table)):
            study |= {k: v for k, v in (("seeds", seeds), ("steps", steps)) if v is not None}
            notes = {
                "experiment": table["title"],
                "about": table.get("description", "") if "studies" in table else "",
            }
            room = MAX_RUNS - sum(len(cell.seeds) for cell in cells)
            cells += _Study(study, sources, order, notes, steps is not None).cells(
                envs, agents, room
            )
        if not cells:
            raise ValueError("there are no studies")
        _refuse_twins(cells)
    return cells


@dataclass
class _Study:
    table: dict[str, Any]
    sources: Sources
    order: int
    notes: dict[str, Any]
    steps_are_fixed: bool

    def cells(
        self, more_envs: Sequence[Any], more_agents: Sequence[Any], room: int
    ) -> Iterator[Cell]:
        table, trusted = self.table, Sources(Path(), None)
        measure = table.setdefault("measure", "learning")
        checks.one_of("measure", measure, ["learning", "bonuses"])
        if "reference" in table:
            checks.one_of("reference", table["reference"], references.NAMES)
        if measure != "learning":
            more_envs = more_agents = ()
        first = checks.whole("first_seed", table.get("first_seed", 0), 0, 2**31)
        seeds = range(first, first + checks.whole("seeds", table.get("seeds", 10), 1))

        envs = [e for entry in table.get("envs", []) for e in self._envs(entry, self.sources)]
        envs += [e for entry in more_envs for e in self._envs(entry, trusted)]
        listed = [a for entry in table.get("agents", []) for a in _agents(entry)]
        added = [a for entry in more_agents for a in _agents(entry)]
        added = [a for a in added if a["label"] not in (other["label"] for other in listed)]
        if not (envs and listed + added):
            raise ValueError("a study needs at least one env and one agent")
        _refuse_too_many(len(envs) * len(listed + added) * len(seeds), room)
        rules = self._rules([env["label"] for env in envs], listed)

        notes = self.notes | {key: table.get(key, "") for key in ("description", "reference")}
        for env_order, env in enumerate(envs):
            label = env.pop("label")
            own_rules = [rule for rule in rules if _matches(label, rule.get("envs"))]
            with at(f"env {label!r}"):
                task, attachments = self._task(env, own_rules)
                made = make_env(env, first)
            for agent_order, agent in enumerate(listed + added):
                is_listed = agent_order < len(listed)
                with at(f"agent {agent['label']!r} on {label!r}"):
                    entry = _under(own_rules if is_listed else [], agent)
                    spec, needs = resolve_agent(
                        entry, measure, self.sources if is_listed else trusted
                    )
                    check_agent(spec, task, made, attachments | needs)
                labels = {"study": table["title"], "env": label, "agent": agent["label"]}
                order = {"order": [self.order, env_order, agent_order], "family": agent["family"]}
                yield Cell(labels, task, spec, notes | order, seeds, attachments | needs)
            made.close()

    def _envs(self, entry: Any, sources: Sources) -> Iterator[dict[str, Any]]:
        with at(f"env {entry!r}"):
            table = checked(
                {"id": str(entry)} if isinstance(entry, str | Path) else entry, schema.ENV
            )
            grid, label = table.pop("grid", {}), table.pop("label", None)
            for env in expand_env(table, sources):
                for point, suffix in _points(grid):
                    args = self.table.get("env_args", {}) | env.get("args", {}) | point
                    name = label or env.get("label") or env_label(env)
                    yield env | {"args": args, "label": name + suffix}

    def _rules(self, env_labels: list[str], agents: list[dict[str, Any]]) -> list[dict[str, Any]]:
        rules = []
        for number, entry in enumerate(self.table.get("rules", []), start=1):
            with at(f"rule {number}"):
                rules.append(rule := checked(entry, schema.RULE))
                if "agents" in rule and {"steps", "steps_factor"} & rule.keys():
                    raise ValueError("all agents get the same steps, so a rule on steps names none")
                # An inherited rule may match nothing here, but the file's own is then a slip.
                if entry not in schema.built_in_rules():
                    names = [agent[key] for agent in agents for key in ("label", "name")]
                    for kind, valid in (("env", env_labels), ("agent", map(name_of, names))):
                        _require_matches(kind, rule.get(f"{kind}s", []), list(dict.fromkeys(valid)))
        return rules

    def _task(
        self, env: dict[str, Any], rules: list[dict[str, Any]]
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        table = self.table
        task = {"env": env, "measure": table["measure"]}
        if table["measure"] == "bonuses":
            attachments: dict[str, Any] = {}
            bonuses = [
                self.sources.plug_in(entry, attachments) for entry in table.get("bonuses", [])
            ]
            return task | {"bonuses": bonuses}, attachments

        steps, factor = table.get("steps", 10_000), 1
        for rule in [] if self.steps_are_fixed else rules:
            steps, factor = rule.get("steps", steps), factor * rule.get("steps_factor", 1)
        steps = checks.whole("steps", steps * factor, 1)
        evenly = math.ceil(steps / checks.whole("checkpoints", table.get("checkpoints", 100), 1))
        every = checks.whole("checkpoint_every", table.get("checkpoint_every", evenly), 1)
        checks.whole("the number of checkpoints", math.ceil(steps / every), 1, MAX_CHECKPOINTS)
        checks.one_of("value of solved", table.get("solved", "return"), ["return", "success"])
        return task | {
            "steps": steps,
            "checkpoint_every": every,
            "discount": checks.number("discount", table.get("discount", 0.99), 0, 1),
            "solved": table.get("solved", "return"),
            "rollouts": checks.whole("rollouts", table.get("rollouts", 10), 1),
        }, {}


def _agents(entry: Any) -> Iterator[dict[str, Any]]:
    with at(f"agent {entry!r}"):
        table = dict(entry) if isinstance(entry, Mapping) else {"name": entry}
        checked(table | ({"name": name_of(table["name"])} if "name" in table else {}), schema.AGENT)
        if "name" not in table:
            raise ValueError("an agent needs a name")
        family = table.get("label", name_of(table["name"]))
        for point, suffix in _points(table.get("grid", {})):
            args = table.get("args", {}) | point
            yield {"name": table["name"], "args": args, "label": family + suffix, "family": family}


def _points(grid: Mapping[str, Any]) -> Iterator[tuple[dict[str, Any], str]]:
    """Each combination of a grid's values, and the words that tell it from the others."""
    for name, values in grid.items():
        if not (isinstance(values, list) and values):
            raise ValueError(f"grid.{name} must be a list of values, not {values!r}")
    _refuse_too_many(math.prod(map(len, grid.values())), MAX_RUNS)
    for values in itertools.product(*grid.values()):
        point = dict(zip(grid, values, strict=True))
        words = ", ".join(f"{name}={value}" for name, value in point.items())
        yield point, f" ({words})" if words else ""


def _under(rules: list[dict[str, Any]], agent: dict[str, Any]) -> dict[str, Any]:
    """Later rules override earlier ones, and the agent's own arguments override them all."""
    args: dict[str, Any] = {}
    for rule in rules:
        if any(_matches(name_of(agent[key]), rule.get("agents")) for key in ("label", "name")):
            args |= rule.get("args", {})
    return {"name": agent["name"], "args": args | agent["args"]}


def _matches(label: str, patterns: list[Any] | None) -> bool:
    return patterns is None or any(label == p or fnmatchcase(label, str(p)) for p in patterns)


def _require_matches(kind: str, patterns: list[Any], labels: list[str]) -> None:
    for pattern in patterns:
        if not any(_matches(label, [pattern]) for label in labels):
            checks.one_of(f"{kind} label", pattern, labels)


def _refuse_too_many(runs: int, room: int) -> None:
    if runs > room:
        raise ValueError(f"a sweep holds at most {MAX_RUNS:,} runs; split this one into several")


def _refuse_twins(cells: list[Cell]) -> None:
    seen = set()
    for cell in cells:
        json.dumps([cell.task, cell.agent])  # settings are stored, so they must be plain values
        if (key := tuple(cell.labels.values())) in seen:
            raise ValueError(f"{' / '.join(key)} appears twice; give each its own label or title")
        seen.add(key)
