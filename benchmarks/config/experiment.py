"""An experiment, spelt out as cells: one env and one agent, to run for many seeds."""

import itertools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from agents.core import checks
from agents.core.layers import time_limit
from agents.core.registry import name_of
from benchmarks.build.contenders import check_agent, resolve_agent
from benchmarks.build.environments import env_label, expand_env, make_env
from benchmarks.config import files, migrations
from benchmarks.config.code import code_digest
from benchmarks.config.labels import matches, require_matches
from benchmarks.config.sources import Attachments, Sources
from benchmarks.config.specs import AgentEntry, EnvEntry, Rule, Study, at
from benchmarks.report import references
from benchmarks.run.scoring import TOLERANCES, require_a_way_to_win

MAX_RUNS = 1_000_000
MAX_CHECKPOINTS = 100_000
_TRUSTED = Sources(Path(), None)  # for what the user's own code or command names


@dataclass(frozen=True)
class Cell:
    labels: dict[str, str]  # of the study, the env and the agent; they say where results go
    task: dict[str, Any]  # the env, the budget and the scoring, the same for all agents
    agent: dict[str, Any]
    code: dict[str, str | None]  # digests of the user's code behind the task and the agent
    notes: dict[str, Any]  # for the report alone
    seeds: range
    attachments: Attachments


def load_cells(
    experiment: str | Path | Mapping[str, Any] | None,
    *,
    seeds: int | None = None,
    steps: int | None = None,
    agents: Sequence[Any] = (),
    envs: Sequence[Any] = (),
    allow_imports: Sequence[str] = (),
    as_first_release: bool = False,
    rewrite: Callable[[Study], Study | None] = lambda study: study,
) -> list[Cell]:
    """Read and check an experiment. `agents` and `envs` join those that it lists.

    `as_first_release` keeps the defaults under which the results already in a folder were made.
    `rewrite` may change each study, or leave it out.
    """
    path = files.locate(experiment) if isinstance(experiment, str | Path) else None
    sources = _TRUSTED
    if path is not None:
        sources = Sources(path.parent, None if path.parent == files.BUILT_IN else allow_imports)
    cells: list[Cell] = []
    with at("the experiment" if path is None else str(experiment)):
        whole = files.parse(experiment or {}) if path is None else files.read(path)  # type: ignore[arg-type]
        version = whole.version or (1 if as_first_release else migrations.VERSION)
        defaults = {"tolerance": "published"} if as_first_release else {}
        overrides = {k: v for k, v in (("seeds", seeds), ("steps", steps)) if v is not None}
        added = Study.parse({"envs": list(envs), "agents": list(agents)})
        notes = {"experiment": whole.title, "about": whole.description if whole.studies else ""}
        for order, keys in enumerate(files.studies_of(whole)):
            if (study := rewrite(Study.parse(defaults | keys | overrides))) is None:
                continue
            speller = _Speller(study, sources, version, steps is not None)
            room = MAX_RUNS - sum(len(cell.seeds) for cell in cells)
            cells += speller.cells(
                added if study.measure == "learning" else Study(), order, notes, room
            )
        if not cells:
            raise ValueError("there are no studies")
        _refuse_twins(cells)
    return cells


@dataclass
class _Speller:
    study: Study
    sources: Sources
    version: int
    steps_are_fixed: bool

    def cells(self, added: Study, order: int, notes: dict[str, Any], room: int) -> Iterator[Cell]:
        study = self.study
        checks.one_of("measure", study.measure, ["learning", "bonuses"])
        if study.reference:
            checks.one_of("reference", study.reference, references.NAMES)
        seeds = range(study.first_seed, study.first_seed + study.seeds)
        envs = [one for entry in study.envs for one in self._envs(entry, self.sources)]
        envs += [one for entry in added.envs for one in self._envs(entry, _TRUSTED)]
        listed = [one for entry in study.agents for one in _agents(entry)]
        joined = [one for entry in added.agents for one in _agents(entry)]
        agents = listed + [a for a in joined if a["label"] not in (b["label"] for b in listed)]
        if not (envs and agents):
            raise ValueError("a study needs at least one env and one agent")
        _refuse_too_many(len(envs) * len(agents) * len(seeds), room)
        self._check_rules([env["label"] for env, _ in envs], listed)

        notes = notes | {"description": study.description, "reference": study.reference}
        for env_order, (env, of_task) in enumerate(envs):
            label = env.pop("label")
            rules = [rule for rule in study.rules if matches(label, rule.envs)]
            with at(f"env {label!r}"):
                made = make_env(env, seeds[0], of_task)
                task = self._task(env, rules, of_task, made)
                if study.measure == "learning":
                    require_a_way_to_win(made)
            for agent_order, agent in enumerate(agents):
                is_listed = agent_order < len(listed)
                with at(f"agent {agent['label']!r} on {label!r}"):
                    words = self._upgraded(_under(rules if is_listed else [], agent))
                    spec, own = resolve_agent(
                        words, study.measure, self.sources if is_listed else _TRUSTED
                    )
                    check_agent(spec, task, made, of_task | own)
                labels = {"study": study.title, "env": label, "agent": agent["label"]}
                place = {
                    "order": [order, env_order, agent_order],
                    "family": agent["family"],
                    "seeds": [seeds.start, seeds.stop],
                }
                code = {"task": _digest(of_task), "agent": _digest(own)}
                yield Cell(labels, task, spec, code, notes | place, seeds, of_task | own)
            made.close()

    def _upgraded(self, words: dict[str, Any]) -> dict[str, Any]:
        return migrations.FORMAT.upgraded(words, self.version)

    def _envs(
        self, entry: EnvEntry, sources: Sources
    ) -> Iterator[tuple[dict[str, Any], Attachments]]:
        with at(f"env {entry.label or entry.id or entry.map!r}"):
            table = {
                key: value for key, value in entry.given.items() if key not in ("grid", "label")
            }
            attachments: Attachments = {}
            for env in expand_env(table, sources, attachments):
                for point, suffix in grid_points(entry.grid):
                    settings = {"args": self.study.env_args | entry.args | point}
                    settings |= (
                        {"monitor_args": entry.monitor_args} if "monitor_args" in env else {}
                    )
                    name = entry.label or env.get("label") or env_label(env)
                    plain = sources.plain(settings, attachments)
                    yield env | plain | {"label": name + suffix}, dict(attachments)

    def _check_rules(self, env_labels: list[str], agents: list[dict[str, Any]]) -> None:
        names = [name_of(agent[key]) for agent in agents for key in ("label", "family", "name")]
        for number, rule in enumerate(self.study.rules, start=1):
            with at(f"rule {number}"):
                if rule.agents is not None and {"steps", "steps_factor"} & rule.given.keys():
                    raise ValueError("all agents get the same steps, so a rule on steps names none")
                # An inherited rule may match nothing here, but the file's own is then a slip.
                if rule not in files.built_in_rules():
                    require_matches("env", rule.envs or [], env_labels)
                    require_matches("agent", rule.agents or [], list(dict.fromkeys(names)))

    def _task(
        self, env: dict[str, Any], rules: list[Rule], attachments: Attachments, made: Any
    ) -> dict[str, Any]:
        study = self.study
        task: dict[str, Any] = {"env": env, "measure": study.measure}
        if study.measure == "bonuses":
            entries = self._upgraded({"bonuses": study.bonuses})["bonuses"]
            return task | {
                "bonuses": [self.sources.plug_in("bonus", e, attachments) for e in entries]
            }

        steps, factor = study.steps, 1
        if study.episodes and not self.steps_are_fixed:
            if not (longest := time_limit(made) or getattr(made.unwrapped, "horizon", None)):
                raise ValueError("episodes needs an env with a time limit; give steps instead")
            steps = study.episodes * longest
        for rule in [] if self.steps_are_fixed else rules:
            steps, factor = rule.steps or steps, factor * rule.steps_factor
        steps = checks.whole("steps", steps * factor, 1)
        every = study.checkpoint_every or math.ceil(steps / study.checkpoints)
        checks.whole("the number of checkpoints", math.ceil(steps / every), 1, MAX_CHECKPOINTS)
        checks.one_of("value of solved", study.solved, ["return", "success"])
        checks.one_of("tolerance", study.tolerance, TOLERANCES)
        task |= {"steps": steps, "checkpoint_every": every, "discount": float(study.discount)}
        if study.early_checkpoints:
            task["early_checkpoints"] = checks.whole(
                "early_checkpoints", study.early_checkpoints, 1, MAX_CHECKPOINTS
            )
        task |= {"solved": study.solved, "rollouts": study.rollouts}
        return task | ({"tolerance": study.tolerance} if study.solved == "return" else {})


def _digest(attachments: Attachments) -> str | None:
    return code_digest(getattr(thing, "entry_point", thing) for thing in attachments.values())


def _agents(entry: AgentEntry) -> Iterator[dict[str, Any]]:
    family = entry.label or name_of(entry.name)
    with at(f"agent {family!r}"):
        if not (
            isinstance(entry.name, str) or callable(entry.name) or hasattr(entry.name, "learn")
        ):
            raise ValueError(f"name must be text, not {entry.name!r}")
        if entry.ranges:
            raise ValueError("only `explore-gym tune` takes ranges")
        for point, suffix in grid_points(entry.grid):
            yield {
                "name": entry.name,
                "args": args_at(entry, point),
                "label": family + suffix,
                "family": family,
            }


def args_at(entry: AgentEntry, point: Mapping[str, Any]) -> dict[str, Any]:
    args = dict(entry.args)
    for key, value in point.items():
        args = _with(args, key, value)
    return args


def words_of(point: Mapping[str, Any]) -> str:
    return ", ".join(f"{name}={value}" for name, value in point.items())


def _with(table: Any, key: str, value: Any) -> dict[str, Any]:
    """A key such as "bonus.value" reaches into a table, or into a plug-in given by name."""
    table = {"name": table} if isinstance(table, str) else dict(table)
    first, _, rest = key.partition(".")
    return table | {first: _with(table.get(first, {}), rest, value) if rest else value}


def grid_points(grid: Mapping[str, list[Any]]) -> Iterator[tuple[dict[str, Any], str]]:
    """Each combination of a grid's values, and the words that tell it from the others."""
    for name, values in grid.items():
        if not values:
            raise ValueError(f"grid.{name} must be a list of values, not {values!r}")
    _refuse_too_many(math.prod(map(len, grid.values())), MAX_RUNS)
    for chosen in itertools.product(*grid.values()):
        point = dict(zip(grid, chosen, strict=True))
        yield point, f" ({words_of(point)})" if point else ""


def _under(rules: list[Rule], agent: dict[str, Any]) -> dict[str, Any]:
    """Later rules override earlier ones, and the agent's own arguments override them all."""
    args: dict[str, Any] = {}
    for rule in rules:
        if any(matches(name_of(agent[key]), rule.agents) for key in ("label", "family", "name")):
            args |= rule.args
    return {"name": agent["name"], "args": args | agent["args"]}


def _refuse_too_many(runs: int, room: int) -> None:
    if runs > room:
        raise ValueError(f"a sweep holds at most {MAX_RUNS:,} runs; split this one into several")


def _refuse_twins(cells: list[Cell]) -> None:
    seen = set()
    for cell in cells:
        if (key := tuple(cell.labels.values())) in seen:
            raise ValueError(f"{' / '.join(key)} appears twice; give each its own label or title")
        seen.add(key)
