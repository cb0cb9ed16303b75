"""The worlds of Parisi, Kazemipour and Bowling's benchmark (NeurIPS 2024), and the grid rules."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np

from monitored_mdp.tables import Row, Tables, tabulate

LEFT, DOWN, RIGHT, UP, STAY = range(5)
MOVES = {LEFT: (0, -1), DOWN: (1, 0), RIGHT: (0, 1), UP: (-1, 0), STAY: (0, 0)}
ARROWS = {"<": LEFT, "v": DOWN, ">": RIGHT, "^": UP}
COINS = {"C": 1.0, "c": 0.1}
PENALTIES = {"X": -10.0, "x": -0.1}
QUICKSAND_ESCAPE = 0.1


@dataclass(frozen=True)
class World:
    """A grid. The reward depends on the cell acted from."""

    action_names: ClassVar[tuple[str, ...]] = ("left", "down", "right", "up", "stay")

    rows: tuple[str, ...]
    time_limit: int = 50
    starts: tuple[int, ...] = ()
    button: Mapping[str, Any] = field(default_factory=dict)

    @property
    def start_cells(self) -> list[int]:
        marked = [index for index, cell in enumerate("".join(self.rows)) if cell == "S"]
        return list(self.starts) or marked or [0]

    @property
    def button_arguments(self) -> dict[str, Any]:
        reachable = self.start_cells[0] if self.rows[0][0] == "#" else 0
        return {"button_state": reachable, **self.button}

    def outcomes(self, state: int, action: int) -> list[Row]:
        height, width = len(self.rows), len(self.rows[0])
        row, column = divmod(state, width)
        cell = self.rows[row][column]
        if cell in COINS and action == STAY:
            return [Row(1.0, state, COINS[cell], True)]

        reward = PENALTIES.get(cell, 0.0)
        row, column = row + MOVES[action][0], column + MOVES[action][1]
        is_open = 0 <= row < height and 0 <= column < width and self.rows[row][column] != "#"
        if not is_open or ARROWS.get(cell, action) != action:
            return [Row(1.0, state, reward, False)]
        success = QUICKSAND_ESCAPE if cell == "~" else 1.0
        return [
            Row(success, row * width + column, reward, False),
            Row(1 - success, state, reward, False),
        ]

    def tables(self, random_action_prob: float, reward_noise_std: float) -> Tables:
        n_actions = len(self.action_names)

        def with_slips(state: int, action: int) -> Iterator[Row]:
            for taken in range(n_actions) if random_action_prob else [action]:
                chance = random_action_prob / n_actions + (1 - random_action_prob) * (
                    taken == action
                )
                for row in self.outcomes(state, taken):
                    yield Row(chance * row.probability, *row[1:])

        start = np.zeros(len(self.rows) * len(self.rows[0]))
        start[self.start_cells] = 1 / len(self.start_cells)
        return tabulate(start, n_actions, with_slips, reward_noise_std)


class River(World):
    """RiverSwim: drifting left is sure and pays little, swimming right is hard and pays well."""

    action_names = ("left", "right")

    def outcomes(self, state: int, action: int) -> list[Row]:
        if action == LEFT:
            return [Row(1.0, max(state - 1, 0), 0.01 if state == 0 else 0.0, False)]
        if state == len(self.rows[0]) - 1:
            return [Row(0.4, state - 1, 0.0, False), Row(0.6, state, 1.0, False)]
        drifts = {0: 0.4, 1: 0.6} if state == 0 else {-1: 0.05, 0: 0.6, 1: 0.35}
        return [Row(chance, state + drift, 0.0, False) for drift, chance in drifts.items()]


WORLDS = {
    "Empty": World(("......",) * 5 + ("c....C",)),
    "Loop": World((".<.", ".>^", "..C")),
    "Hazard": World((".cXC", ".X..", ".~c.", "....")),
    "OneWay": World((".<<<", "cxxC", ".<<<")),
    "Corridor": World(("." * 19 + "C",), time_limit=200),
    "TwoRoom3x5": World(("..<.C", "..~..", ".....")),
    "TwoRoom2x11": World(
        ("c...>v<...C", "..........."), time_limit=200, starts=(16,), button={"button_state": 16}
    ),
    "RiverSwim": River(("c....C",), time_limit=200, starts=(1, 2)),
    "Coins": World(
        ("cS......C",), button={"button_state": 1, "push_action": DOWN, "starts_on": False}
    ),
}
