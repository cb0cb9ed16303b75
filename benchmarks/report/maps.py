"""Where each agent went on a grid, what it learned there, and that policy in motion."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from agents.analysis.plots.film import record_film
from agents.analysis.plots.grids import Grid, draw_grid, visits_norm
from benchmarks.build.environments import make_env
from benchmarks.report.studies import CellResults, Study
from benchmarks.report.style import note_runs, of_agent, panels

_MAX_ENVS, _MAX_FRAMES = 4, 40


def _is_ours(cell: CellResults, prefixes: tuple[str, ...]) -> bool:
    env = cell.task["env"]
    return (
        bool(cell.maps) and cell.is_on_our_env and ("map" in env or env["id"].startswith(prefixes))
    )


def _world_of(cell: CellResults) -> Any:
    spec = cell.task["env"]
    if not _is_ours(cell, ("MonMDP/",)) or spec.get("from_tables"):
        return None
    base: Any = make_env(spec, cell.seed).unwrapped
    return getattr(base, "world", None)


def map_figures(study: Study) -> Iterator[tuple[str, str, Figure]]:
    envs = [
        env
        for env in study.envs
        if any(_is_ours(cell, ("MonMDP/",)) for cell in study.where(env=env))
    ]
    # Buttons show the hidden-reward problem best.
    for env in sorted(envs, key=lambda label: "Button" not in label)[:_MAX_ENVS]:
        cells = [cell for cell in study.where(env=env) if cell.maps]
        world = _world_of(cells[0])
        if world is None or len(world.rows) * len(world.rows[0]) != cells[0].maps["factors"][0]:
            continue
        columns = min(len(cells), 6 if len(world.rows[0]) < 2 * len(world.rows) else 3)
        width = min(8 / columns, 3)
        height = min(width * len(world.rows) / len(world.rows[0]), 4)
        figure, axes = panels(-(-len(cells) // columns), columns, width, height, left=1.0, gap=0.35)
        for panel in axes.flat:
            panel.set_axis_off()
        norm = visits_norm(max(_visits(cell).max() for cell in cells))
        for panel, cell in zip(axes.flat, cells, strict=False):
            chosen = cell.maps["policy"].reshape(cell.maps["factors"])[:, 0].any(axis=-1)
            image = draw_grid(
                panel, Grid(world.rows, world.action_names), _visits(cell), chosen, norm=norm
            )
            panel.set_title(cell.labels["agent"])
            of_agent(panel, study.numbers[cell.labels["agent"]])
        bar = figure.add_axes((0.6 / figure.get_figwidth(), 0.15, 0.1 / figure.get_figwidth(), 0.7))
        figure.colorbar(image, cax=bar, label="mean visits", format="%g", ticklocation="left")
        caption = (
            f"Visits on {env}. Arrows are the first seed's final policy in monitor state 0; a dot "
            "is stay, and several in a cell are tied."
        )
        if missing := [cell.labels["agent"] for cell in study.where(env=env) if not cell.maps]:
            caption += f" No policy was kept for {', '.join(missing)}."
        if len(envs) > _MAX_ENVS:
            caption += f" Maps are drawn for {_MAX_ENVS} of {len(envs)} envs; choose with --env."
        note_runs(figure, study.count(env=env))
        yield f"map-{env}", caption, figure


def _visits(cell: CellResults) -> np.ndarray:
    return np.asarray(cell.maps["visits"].reshape(cell.maps["factors"][:2]).sum(axis=1))


def animations(study: Study) -> Iterator[tuple[CellResults, bytes]]:
    """A GIF of each agent's final policy, on the study's first env that we can draw."""
    drawable = [
        cell
        for cell in study.cells
        if _is_ours(cell, ("MonMDP/", "KeysDoors-")) and not cell.task["env"].get("from_tables")
    ]
    for cell in (c for c in drawable if c.labels["env"] == drawable[0].labels["env"]):
        env: Any = make_env(cell.task["env"], cell.seed, render_mode="rgb_array")
        rng = np.random.default_rng(0)

        def policy(
            _: Any,
            env: Any = env,
            chosen: np.ndarray = cell.maps["policy"],
            rng: np.random.Generator = rng,
        ) -> Any:
            return rng.choice(np.flatnonzero(chosen[env.unwrapped.state]))

        yield cell, record_film(env, policy, max_frames=_MAX_FRAMES + 1, seed=0).gif
