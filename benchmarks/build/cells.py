"""An experiment, spelt out as cells: one env and one agent, to run for many seeds."""

import importlib.util
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from agents.core import checks
from agents.core.layers import time_limit
from agents.core.registry import name_of
from benchmarks.build.contenders import check_agent, resolve_agent
from benchmarks.build.environments import env_label, expand_env, make_env
from benchmarks.build.tasks import require_a_meaning_of_success, require_a_way_to_win
from benchmarks.config import files, migrations, references
from benchmarks.config.cell import Cell
from benchmarks.config.code import code_digest
from benchmarks.config.grids import MAX_RUNS, args_at, grid_points, refuse_too_many
from benchmarks.config.labels import matches, require_matches
from benchmarks.config.sources import Attachments, Sources
from benchmarks.config.specs import AgentEntry, EnvEntry, Rule, Study, at

MAX_CHECKPOINTS = 100_000
_TRUSTED = Sources(Path(), None)  # for what the user's own code or command names


def load_cells(
    experiment: str | Path | Mapping[str, Any] | None,
    *,
    agents: Sequence[Any] = (),
    envs: Sequence[Any] = (),
    allow_imports: Sequence[str] = (),
    only_agents: Sequence[str] = (),
    only_envs: Sequence[str] = (),
    left_out: list[str] | None = None,
    rewrite: Callable[[Study], Study | None] = lambda study: study,
    **overrides: Any,
) -> list[Cell]:
    """Read and check an experiment. `agents` and `envs` join those that it lists.

    `only_agents` and `only_envs` narrow it, and each of their labels must be in some study.
    `left_out` gains a line for each env whose packages are not installed. `rewrite` may change each
    study, or leave it out. `overrides` replace a study's keys, unless they are None.
    """
    path = files.locate(experiment) if isinstance(experiment, str | Path) else None
    sources = _TRUSTED
    if path is not None:
        sources = Sources(path.parent, None if path.parent == files.BUILT_IN else allow_imports)
    cells: list[Cell] = []
    with at("the experiment" if path is None else str(experiment)):
        whole = files.parse(experiment or {}) if path is None else files.read(path)  # type: ignore[arg-type]
        version = whole.version or migrations.VERSION
        overrides = {key: value for key, value in overrides.items() if value is not None}
        left_out = [] if left_out is None else left_out
        chosen = _Choice(only_agents), _Choice(only_envs)
        added = Study.parse({"envs": list(envs), "agents": list(agents)})
        notes = {"experiment": whole.title, "about": whole.description if whole.studies else ""}
        for order, keys in enumerate(files.studies_of(whole)):
            if (study := rewrite(Study.parse(keys | overrides))) is None:
                continue
            speller = _Speller(study, sources, version, "steps" in overrides, left_out, *chosen)
            room = MAX_RUNS - sum(len(cell.seeds) for cell in cells)
            cells += speller.cells(
                added if study.measure == "learning" else Study(), order, notes, room
            )
        if not cells and left_out:
            raise ValueError(" ".join(left_out))
        for kind, choice in zip(("agent", "env"), chosen, strict=True):
            require_matches(kind, choice.patterns, list(dict.fromkeys(choice.offered)))
        if not cells:
            raise ValueError("no study has such an agent on such an env")
        _refuse_twins(cells)
    return cells


@dataclass
class _Choice:
    """The labels that a command asks for, and those that it has been asked about."""

    patterns: Sequence[str]
    offered: list[str] = field(default_factory=list)

    def takes(self, label: str, of_study: list[str] | None) -> bool:
        if not matches(label, of_study):
            return False
        self.offered.append(label)
        return matches(label, list(self.patterns) or None)


@dataclass
class _Speller:
    study: Study
    sources: Sources
    version: int
    steps_are_fixed: bool
    left_out: list[str]
    chosen_agents: _Choice
    chosen_envs: _Choice

    def cells(self, added: Study, order: int, notes: dict[str, Any], room: int) -> Iterator[Cell]:
        study = self.study
        checks.one_of("measure", study.measure, ["learning", "bonuses"])
        if study.reference:
            checks.one_of("reference", study.reference, references.NAMES)
        seeds = range(study.first_seed, study.first_seed + study.seeds)
        entries = [entry for entry in study.envs if self._is_installed(entry)]
        if study.envs and not (entries or added.envs):
            return
        envs = [one for entry in entries for one in self._envs(entry, self.sources)]
        envs += [one for entry in added.envs for one in self._envs(entry, _TRUSTED)]
        listed = [one for entry in study.agents for one in _agents(entry)]
        joined = [one for entry in added.agents for one in _agents(entry)]
        agents = listed + [a for a in joined if a["label"] not in (b["label"] for b in listed)]
        if not (envs and agents):
            raise ValueError("a study needs at least one env and one agent")
        refuse_too_many(len(envs) * len(agents) * len(seeds), room)
        env_labels = [env["label"] for env, _ in envs]
        env_labels += [entry.label for entry in study.envs if entry.label and entry not in entries]
        self._check_labels(env_labels, agents)

        notes = notes | {
            key: getattr(study, key) for key in ("description", "reference", "baseline")
        }
        is_chosen = [self.chosen_agents.takes(one["label"], study.only_agents) for one in agents]
        for env_order, (env, of_task) in enumerate(envs):
            label = env.pop("label")
            if not self.chosen_envs.takes(label, study.only_envs):
                continue
            rules = [rule for rule in study.rules if matches(label, rule.envs)]
            with at(f"env {label!r}"):
                made = make_env(env, seeds[0], of_task)
                task = self._task(env, rules, of_task, made)
                if study.measure == "learning":
                    require_a_way_to_win(made)
                if task.get("solved") == "success":
                    require_a_meaning_of_success(made)
            for agent_order, agent in enumerate(agents):
                if not (is_chosen[agent_order] and matches(label, agent["envs"])):
                    continue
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

    def _is_installed(self, entry: EnvEntry) -> bool:
        missing = [name for name in entry.needs if not importlib.util.find_spec(name)]
        label = entry.label or str(entry.id)
        if missing and self.chosen_envs.takes(label, self.study.only_envs):
            self.left_out.append(
                f"{label} needs {' and '.join(missing)}. The suite's packages come with "
                'pip install ".[suite]", in a clone of explore-gym.'
            )
        return not missing

    def _upgraded(self, words: dict[str, Any]) -> dict[str, Any]:
        return migrations.FORMAT.upgraded(words, self.version)

    def _envs(
        self, entry: EnvEntry, sources: Sources
    ) -> Iterator[tuple[dict[str, Any], Attachments]]:
        label = None if entry.grid else entry.label
        if label and not self.chosen_envs.takes(label, self.study.only_envs):
            yield {"label": label}, {}  # it keeps its place in the order, but imports nothing
            return
        with at(f"env {entry.label or entry.id or entry.map!r}"):
            table = {
                key: value
                for key, value in entry.given.items()
                if key not in ("grid", "label", "needs")
            }
            attachments: Attachments = {}
            for env in expand_env(table, sources, attachments):
                for point, suffix in grid_points(entry.grid):
                    settings = {"args": self.study.env_args | entry.args | point}
                    settings |= (
                        {"monitor_args": entry.monitor_args} if "monitor_args" in env else {}
                    )
                    settings |= {"success": entry.success} if "success" in env else {}
                    name = entry.label or env.get("label") or env_label(env)
                    plain = sources.plain(settings, attachments)
                    yield env | plain | {"label": name + suffix}, dict(attachments)

    def _check_labels(self, env_labels: list[str], agents: list[dict[str, Any]]) -> None:
        study, agent_labels = self.study, [agent["label"] for agent in agents]
        of_agents = [pattern for agent in agents for pattern in agent["envs"] or ()]
        require_matches("env", [*(study.only_envs or ()), *of_agents], env_labels)
        require_matches("agent", study.only_agents or [], agent_labels)
        require_matches("baseline", [study.baseline] * bool(study.baseline), agent_labels)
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
        if env.get("needs_exploring") and "target_return" not in env:
            raise ValueError("an env that needs exploring needs a target_return")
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
        checks.one_of("tolerance", study.tolerance, ["relative", "published"])
        checks.one_of("evaluation", study.evaluation, ["greedy", "sampled"])
        task |= {"steps": steps, "checkpoint_every": every, "discount": float(study.discount)}
        if study.early_checkpoints:
            task["early_checkpoints"] = checks.whole(
                "early_checkpoints", study.early_checkpoints, 1, MAX_CHECKPOINTS
            )
        task |= {"solved": study.solved, "rollouts": study.rollouts}
        if study.evaluation != "greedy":
            task["evaluation"] = study.evaluation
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
                "envs": entry.envs,
            }


def _under(rules: list[Rule], agent: dict[str, Any]) -> dict[str, Any]:
    """Later rules override earlier ones, and the agent's own arguments override them all."""
    args: dict[str, Any] = {}
    for rule in rules:
        if any(matches(name_of(agent[key]), rule.agents) for key in ("label", "family", "name")):
            args |= rule.args
    return {"name": agent["name"], "args": args | agent["args"]}


def _refuse_twins(cells: list[Cell]) -> None:
    seen = set()
    for cell in cells:
        if (key := tuple(cell.labels.values())) in seen:
            raise ValueError(f"{' / '.join(key)} appears twice; give each its own label or title")
        seen.add(key)
