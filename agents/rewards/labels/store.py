"""Labels on disk, in an SQLite file. Each is committed as it is bought."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from agents.core.transitions import COLUMNS, Transitions
from agents.io import formats, storage

_BUSY_SECONDS = 60  # for which another process may hold the file


class LabelStore:
    def __init__(self, path: storage.PathLike, env: str) -> None:
        """`env` describes the spaces, which a later run must share."""
        self._path = Path(path).absolute()
        self._path.parent.mkdir(parents=True, exist_ok=True)
        with self._transaction() as file:
            tables = {name for (name,) in file.execute("SELECT name FROM sqlite_master")}
            if tables - {"labels"}:
                raise ValueError("this database is not a file of labels")
            file.execute("CREATE TABLE IF NOT EXISTS labels (env TEXT, reward REAL, step BLOB)")
            for (other,) in file.execute("SELECT env FROM labels WHERE env != ? LIMIT 1", [env]):
                raise ValueError(f"its labels are for {other}, but this env has {env}")
        self._env = env

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        with storage.faults_of(self._path):
            try:
                with closing(sqlite3.connect(self._path, timeout=_BUSY_SECONDS)) as file, file:
                    yield file
            except sqlite3.OperationalError as error:
                raise OSError(f"cannot use {self._path}: {error}") from error
            except sqlite3.DatabaseError as error:
                raise ValueError(
                    f"the file is damaged, or is not a file of labels ({error})"
                ) from error

    def add(self, step: Transitions) -> None:
        data = storage.to_bytes(formats.LABEL, {name: getattr(step, name) for name in COLUMNS})
        with self._transaction() as file:
            file.execute(
                "INSERT INTO labels VALUES (?, ?, ?)", [self._env, step.rewards.item(), data]
            )

    def __len__(self) -> int:
        with self._transaction() as file:
            return int(file.execute("SELECT COUNT(*) FROM labels").fetchone()[0])

    def __iter__(self) -> Iterator[Transitions]:
        with self._transaction() as file:
            rows = file.execute("SELECT step FROM labels ORDER BY rowid").fetchall()
        for (data,) in rows:
            yield Transitions.from_arrays(**storage.from_bytes(formats.LABEL, data, self._path))
