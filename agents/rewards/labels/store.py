"""The label file: an SQLite database, which any number of processes may share.

A query is recorded before the judge is called, so that not even a killed run gives it back.
"""

import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from agents.core.transitions import COLUMNS, Transitions
from agents.io import formats, storage
from agents.rewards.labels.identity import Identity

VERSION = 2
_BUSY_SECONDS = 60  # for which another process may hold the file
_TABLES = {
    "labels": "env TEXT, reward REAL, step BLOB",
    "queries": "key INTEGER, label INTEGER",  # NULL while it is open, and 0 if it gave no label
    "about": "spaces TEXT, task TEXT, judge TEXT",
}
_ARRAYS = re.compile(r"\[[^()]*\]")


class LabelFile:
    def __init__(self, path: storage.PathLike, identity: Identity) -> None:
        self._path, self._identity = Path(path).absolute(), identity
        self._path.parent.mkdir(parents=True, exist_ok=True)
        with self._transaction() as file:
            self._upgrade(file)
            identity.require(*file.execute("SELECT * FROM about").fetchone())
            self._opened_at = self._queries = _count(file, "queries")
        self._read = 0  # labels

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        with storage.faults_of(self._path):
            try:
                with closing(sqlite3.connect(self._path, timeout=_BUSY_SECONDS)) as file, file:
                    file.execute("BEGIN IMMEDIATE")
                    yield file
            except sqlite3.OperationalError as error:
                raise OSError(f"cannot use {self._path}: {error}") from error
            except sqlite3.DatabaseError as error:
                raise ValueError(
                    f"the file is damaged, or is not a file of labels ({error})"
                ) from error

    def _upgrade(self, file: sqlite3.Connection) -> None:
        """From an empty file, or from version 1, which had the table of labels alone."""
        tables = file.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall()
        (version,) = file.execute("PRAGMA user_version").fetchone()
        if version > VERSION and ("labels",) in tables:
            raise ValueError(f"the file has format version {version}; upgrade explore-gym")
        if {name for (name,) in tables} - (_TABLES.keys() if version == VERSION else {"labels"}):
            raise ValueError("this database is not a file of labels")
        if version == VERSION:
            return
        for name, columns in _TABLES.items():
            file.execute(f"CREATE TABLE IF NOT EXISTS {name} ({columns})")
        own = self._identity.in_words
        for (other,) in file.execute("SELECT env FROM labels LIMIT 1"):
            # It knew spaces by their text alone, whose arrays follow NumPy's print options.
            if _ARRAYS.sub("", other) != _ARRAYS.sub("", own):
                raise ValueError(f"its labels are for {other}, but this env has {own}")
        file.execute("INSERT INTO about VALUES (?, ?, ?)", self._identity[:3])
        file.execute("INSERT INTO queries SELECT NULL, rowid FROM labels")
        file.execute("CREATE INDEX by_key ON queries (key)")
        file.execute(f"PRAGMA user_version = {VERSION}")

    @property
    def unread(self) -> int:
        """The queries whose labels have not been read, or that gave none."""
        return self._queries - self._read

    def reserve(self, key: int, allowed: float) -> int | None:
        """Record a query and return its number, if `allowed` more are left after others' queries.

        Nor is a step asked about while another process has an answer that is still to be read.
        """
        with self._transaction() as file:
            known, self._queries = self._queries, _count(file, "queries")
            asked = "SELECT 1 FROM queries WHERE key = ? AND rowid > ? AND IFNULL(label > ?, 1)"
            is_asked = file.execute(asked, [key, self._opened_at, self._read]).fetchone()
            if is_asked or self._queries - known >= allowed:
                return None
            query = file.execute("INSERT INTO queries VALUES (?, NULL)", [key]).lastrowid
        self._queries += 1
        return query

    def answer(self, query: int, step: Transitions | None) -> None:
        """Close a query, with its labelled step if it gave one."""
        if step is not None:
            data = storage.to_bytes(formats.LABEL, {name: getattr(step, name) for name in COLUMNS})
        with self._transaction() as file:
            label: int | None = 0
            if step is not None:
                row = self._identity.in_words, step.rewards.item(), data
                label = file.execute("INSERT INTO labels VALUES (?, ?, ?)", row).lastrowid
            file.execute("UPDATE queries SET label = ? WHERE rowid = ?", [label, query])

    def new_labels(self) -> Iterator[Transitions]:
        with self._transaction() as file:
            self._queries = _count(file, "queries")
            rows = file.execute("SELECT step FROM labels WHERE rowid > ?", [self._read]).fetchall()
        for (data,) in rows:
            yield Transitions.from_arrays(**storage.from_bytes(formats.LABEL, data, self._path))
            self._read += 1

    def rewind(self) -> None:
        self._read = 0


def _count(file: sqlite3.Connection, table: str) -> int:
    return int(file.execute(f"SELECT COUNT(*) FROM {table}").fetchone()[0])
