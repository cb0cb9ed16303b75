"""Speeds on one core, each as a ratio to something measured in the same run."""

from collections.abc import Iterator, Sequence

from agents.core import checks
from benchmarks.report.table import Table
from benchmarks.report.terminal import print_tables
from benchmarks.speed import bonuses, large, plug_ins, rates, scale, startup
from benchmarks.speed.measure import Row


def _deep() -> Iterator[Row]:
    from benchmarks.speed import deep

    yield from deep.inference()
    yield from deep.bonus_overhead()


def _long_runs() -> Iterator[Row]:
    from benchmarks.speed import long_runs

    yield from long_runs.rows()


def _world_model() -> Iterator[Row]:
    from benchmarks.speed import world_model

    yield from world_model.beside_sac()


def _training() -> Iterator[Row]:
    from benchmarks.speed import deep

    yield from deep.training()


_GROUPS = {
    "envs": rates.of_envs,
    "agents": rates.of_agents,
    "plug-ins": rates.of_bonuses,
    "startup": startup.rows,
    "deep": _deep,
    "explorers": plug_ins.explorers,
    "lean": plug_ins.beside_lean_ppo,
    "world-model": _world_model,
    "long-runs": _long_runs,
    "bonuses": bonuses.beside_ppo,
    "rlexplore": bonuses.beside_rlexplore,
    "large": large.rows,
    "training": _training,
    "scale": scale.rows,
    "scale-agents": scale.of_agents,
    "scale-plug-ins": scale.of_plug_ins,
    "scale-files": scale.of_files,
}
_BY_DEFAULT = ("envs", "agents", "plug-ins", "startup", "deep")


def show_speeds(only: Sequence[str] | None = None) -> None:
    for name in only or ():
        checks.one_of("group", name, _GROUPS)
    for name in only or _BY_DEFAULT:
        try:
            rows = [
                [row.what, row.measured, f"{row.ratio:,.3g}", row.to, row.target]
                for row in _GROUPS[name]()
            ]
        except ImportError as error:
            if only:
                raise
            print(f"{name}: left out, because {error}")
            continue
        print_tables(name, [Table(name, ["What", "Measured", "Ratio", "To", "Target"], rows)])
    print("The yardstick is FrozenLake-v1 through gym.make, with random actions drawn beforehand.")
