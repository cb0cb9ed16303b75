"""How long a new process takes to import a package, or to print the help."""

import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.speed.measure import ROUNDS, Row


def rows() -> Iterator[Row]:
    def launching(*arguments: str) -> float:
        began = time.perf_counter()
        subprocess.run(
            [sys.executable, *arguments],
            check=True,
            capture_output=True,
            cwd=Path(__file__).parents[2],
        )
        return time.perf_counter() - began

    commands = {
        f"import {name}": ("-c", f"import {name}") for name in ("keysdoors_gym", "monitored_mdp")
    }
    for what, arguments in (
        commands | {"explore-gym --help": ("-m", "benchmarks", "--help")}
    ).items():
        times = [
            (launching(*arguments), launching("-c", "import gymnasium")) for _ in range(ROUNDS)
        ]
        own, reference = map(min, zip(*times, strict=True))
        yield Row(what, f"{own:.2f} s", own / reference, "importing Gymnasium", "≤ 2")
