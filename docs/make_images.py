"""Draws the manual's pictures: `make images`."""

from pathlib import Path

import gymnasium as gym
import matplotlib
import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

import agents
import keysdoors_gym
from benchmarks.report.style import RC, line_style
from monitored_mdp.worlds import WORLDS

FOLDER = Path(__file__).parent / "images"


def show(panel, picture, title):
    panel.imshow(picture)
    panel.set(title=title)
    panel.set_axis_off()


def monitored(name):
    env = gym.make(f"MonMDP/{name}-v0", render_mode="rgb_array")
    env.reset(seed=1)
    env.step(0 if name.startswith("River") else 1)
    return env.render()


def search():
    env = gym.make("KeysDoors-5-v0", instance=3, render_mode="rgb_array")
    demonstrator, (picture, info) = (
        keysdoors_gym.make_behaviour("demonstrator", env),
        env.reset(seed=3),
    )
    frames, name = [("start", env.render())], ""
    while name != "open":
        name = env.unwrapped.action_names[action := demonstrator(picture, info)]
        picture, *_, info = env.step(action)
        frames.append((name, env.render()))
    return frames


def overview():
    figure = Figure(figsize=(10, 2.8), layout="constrained")
    world, keys, curves = figure.subplots(1, 3, width_ratios=[1, 1.1, 2.2])
    show(world, monitored("Hazard-Button"), "Hazard-Button")
    show(keys, search()[-2][1], "KeysDoors-5")
    env, steps = gym.make("MonMDP/Empty-Button-v0"), np.arange(100, 6001, 100)
    for number, name in enumerate(["planner", "mon-mbie-eb", "directed", "optimism"]):
        runs = [agents.make_agent(name, env, seed) for seed in range(20)]
        returns = [
            [agents.policy_return(env, run.learn(100).q_values) for _ in steps] for run in runs
        ]
        curves.plot(steps, np.median(returns, axis=0), label=name, **line_style(number))
    curves.set(
        title="Empty-Button, median of 20 seeds",
        xlabel="env steps",
        ylabel="return",
        ylim=(-0.5, 0.9),
    )
    curves.legend(loc="center right")
    return figure


def worlds():
    figure = Figure(figsize=(10, 5.2), layout="constrained")
    rows = [
        ["Empty", "Loop", "Hazard", "OneWay", "TwoRoom3x5"],
        ["TwoRoom2x11"] * 2 + ["RiverSwim"] + ["Coins"] * 2,
        ["Corridor"] * 5,
    ]
    panels = figure.subplot_mosaic(rows, height_ratios=[2.2, 1.2, 0.9])
    for name in WORLDS:
        show(panels[name], monitored(f"{name}-Button"), name)
    return figure


def keysdoors():
    frames = search()
    figure = Figure(figsize=(10, 10 / len(frames) + 0.3), layout="constrained")
    for panel, (name, picture) in zip(figure.subplots(1, len(frames)), frames, strict=True):
        show(panel, picture, name)
    return figure


def ideas():
    figure = Figure(figsize=(10, 3.1), layout="constrained")
    panel = figure.subplots()
    panel.set(xlim=(-0.7, 8.9), ylim=(-1.75, 1.0))
    panel.set_axis_off()
    boxes = {
        "Env": (0, 0, "pays a reward"),
        "Monitor": (2.05, 0, "shows or hides it,\nand charges"),
        "Reward model": (4.1, 0, "estimates what\nwas hidden"),
        "Bonus": (6.15, 0, "adds to\nthe reward"),
        "Agent": (8.2, 0, "learns\na policy"),
        "Explorer": (4.1, -1.3, "acts in the agent's place"),
    }
    for number, (name, (x, y, words)) in enumerate(boxes.items()):
        colour = line_style(number - 1)["color"] if number else "0.4"
        size = (2.2, 0.62) if y else (1.3, 0.95)
        corner = x - size[0] / 2, y - size[1] / 2
        panel.add_patch(
            Rectangle(corner, *size, facecolor="white", edgecolor=colour, linewidth=2, zorder=3)
        )
        panel.text(x, y + 0.22 * size[1], name, ha="center", va="center", weight="bold")
        panel.text(x, y - 0.17 * size[1], words, ha="center", va="center", size=8.5)

    def arrow(start, end, bend="arc3"):
        panel.annotate("", end, start, arrowprops={"arrowstyle": "->", "connectionstyle": bend})

    for left in (0, 2.05, 4.1, 6.15):
        arrow((left + 0.65, 0), (left + 1.4, 0))
    arrow((8.2, -0.48), (5.2, -1.3), "angle,angleA=90,angleB=0")
    arrow((3.0, -1.3), (0, -0.48), "angle,angleA=0,angleB=90")
    panel.text(4.1, 0.7, "observations and rewards", ha="center", style="italic")
    panel.text(6.7, -1.2, "actions", ha="center", style="italic")
    panel.text(1.5, -1.2, "actions", ha="center", style="italic")
    return figure


FOLDER.mkdir(exist_ok=True)
with matplotlib.rc_context(RC | {"font.size": 10, "axes.titlesize": 10}):
    for draw in (overview, worlds, keysdoors, ideas):
        draw().savefig(FOLDER / f"{draw.__name__}.png", dpi=110)
