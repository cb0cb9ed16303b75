"""Where each agent went on a grid, what it learned there, and that policy in motion."""

import io
from collections.abc import Iterator
from typing import Any

import gymnasium as gym
import numpy as np
from matplotlib.figure import Figure
from PIL import Image

from benchmarks.build.environments import make_env
from benchmarks.report.studies import CellResults, Study
from benchmarks.report.style import panels
from monitored_mdp.env import find_world

_OFFSETS = {"left": (-1, 0), "down": (0, 1), "right": (1, 0), "up": (0, -1), "stay": (0, 0)}
_MARKERS = {"left": "<", "down": "v", "right": ">", "up": "^", "stay": "o"}
_MAX_ENVS, _MAX_AGENTS, _MAX_FRAMES = 4, 6, 40


def _is_ours(cell: CellResults, prefixes: tuple[str, ...]) -> bool:
    """A result file must not make us build any env but our own."""
    env = cell.task["env"]
    is_ours = ("map" in env and ":" not in env.get("monitor", "")) or (
        "id" in env
        and env["id"].startswith(prefixes)
        and env["id"] in gym.registry
        and "monitor" not in env
    )
    return bool(cell.maps) and is_ours and "attached" not in str(env)


def map_figures(study: Study) -> Iterator[tuple[str, str, Figure]]:
    envs = [env for env in study.envs if _is_ours(study.where(env=env)[0], ("MonMDP/",))]
    # Buttons show the hidden-reward problem best.
    for env in sorted(envs, key=lambda label: "Button" not in label)[:_MAX_ENVS]:
        cells = [cell for cell in study.where(env=env) if cell.maps][:_MAX_AGENTS]
        spec = cells[0].task["env"]
        world = find_world(
            spec["map"].split() if "map" in spec else gym.spec(spec["id"]).kwargs["world"]
        )
        if len(world.rows) * len(world.rows[0]) != cells[0].maps["factors"][0]:
            continue
        columns = min(len(cells), 6 if len(world.rows[0]) < 2 * len(world.rows) else 3)
        width = min(9 / columns, 3)
        height = min(width * len(world.rows) / len(world.rows[0]), 4)
        figure, axes = panels(-(-len(cells) // columns), columns, width, height, left=0.2, gap=0.35)
        for panel in axes.flat:
            panel.set_axis_off()
        for panel, cell in zip(axes.flat, cells, strict=False):
            _draw_map(panel, cell, world)
        caption = (
            f"{env}. Darker cells were visited more, on a log scale. Arrows are the first seed's "
            "final policy in monitor state 0; a dot is stay, and several in a cell are tied."
        )
        yield f"map-{env}", caption, figure


def _draw_map(panel: Any, cell: CellResults, world: Any) -> None:
    env_states, monitor_states, env_actions, monitor_actions = cell.maps["factors"]
    shape = len(world.rows), len(world.rows[0])
    visits = np.log1p(cell.maps["visits"].reshape(env_states, monitor_states).sum(axis=1)).reshape(
        shape
    )
    walls = np.array([list(row) for row in world.rows]) == "#"
    panel.imshow(visits, cmap="Blues", vmin=0, vmax=1.8 * max(visits.max(), 1))
    panel.imshow(np.ma.masked_where(~walls, walls), cmap="gray", vmin=0, vmax=4)
    panel.set_title(cell.labels["agent"])
    if env_states > 400:
        return
    chosen = (
        cell.maps["policy"]
        .reshape(env_states, monitor_states, env_actions, monitor_actions)[:, 0]
        .any(axis=-1)
    )
    for name, is_taken in zip(world.action_names, chosen.T, strict=True):
        rows, columns = np.nonzero(is_taken.reshape(shape) & ~walls)
        right, down = 0.24 * np.array(_OFFSETS[name])
        panel.plot(columns + right, rows + down, _MARKERS[name], color="black", markersize=2.5)
    for (row, column), thing in np.ndenumerate([list(row) for row in world.rows]):
        if thing in "CcXx~":
            panel.text(
                column - 0.45, row - 0.45, thing, va="top", size=6, weight="bold", color="#8a3000"
            )


def animations(study: Study) -> Iterator[tuple[str, bytes]]:
    """A GIF of each agent's final policy, on the study's first env that we can draw."""
    drawable = [cell for cell in study.cells if _is_ours(cell, ("MonMDP/", "KeysDoors-"))]
    for cell in [c for c in drawable if c.labels["env"] == drawable[0].labels["env"]][:_MAX_AGENTS]:
        env: Any = make_env(cell.task["env"], cell.seed, render_mode="rgb_array")
        env.reset(seed=0)
        rng, frames = np.random.default_rng(0), [env.render()]
        for _ in range(_MAX_FRAMES):
            _, _, terminated, truncated, _ = env.step(
                rng.choice(np.flatnonzero(cell.maps["policy"][env.unwrapped.state]))
            )
            frames.append(env.render())
            if terminated or truncated:
                break
        first, *rest = map(Image.fromarray, frames)
        gif = io.BytesIO()
        first.save(
            gif,
            "GIF",
            save_all=True,
            append_images=rest,
            duration=[250] * len(rest) + [1200],
            loop=0,
        )
        yield f"{cell.labels['agent']} on {cell.labels['env']}", gif.getvalue()
