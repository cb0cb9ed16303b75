"""Reading a grid map from text or a file."""

import os
from pathlib import Path

CELLS = ".#SCcXx~<v>^"
MAX_CELLS = 250_000
_MAX_FILE_BYTES = 16 * MAX_CELLS


def read_map(source: str | os.PathLike[str]) -> tuple[str, ...]:
    """Return the rows of a map, given as text or as the path of a file."""
    if isinstance(source, os.PathLike) or (isinstance(source, str) and _names_a_file(source)):
        return _parse(_read_text(Path(source)), str(source))
    if not isinstance(source, str):
        raise TypeError(f"a map is text or the path of a file, not {type(source).__name__}")
    could_be_path = len(source.splitlines()) == 1 and not set(source.strip()) <= set(CELLS)
    return _parse(source, f"{source[:80]!r} is not a file; as a map" if could_be_path else "map")


def _names_a_file(source: str) -> bool:
    try:
        return Path(source).is_file()
    except OSError:  # a long map is too long to be a file name
        return False


def _read_text(path: Path) -> str:
    if path.stat().st_size > _MAX_FILE_BYTES:
        raise _too_large(str(path))
    return decode(path.read_bytes())


def decode(data: bytes) -> str:
    """Text as editors save it: UTF-8 or UTF-16, with or without a BOM, or Windows-1252."""
    from bs4.dammit import UnicodeDammit  # slow to import, and only files need it

    return str(
        UnicodeDammit(data or b"\n", user_encodings=["utf-8", "windows-1252"]).unicode_markup
    )


def _parse(text: str, where: str) -> tuple[str, ...]:
    rows: list[str] = []
    for line_number, line in enumerate(text.lstrip("\ufeff").splitlines(), start=1):
        row = line.strip()
        if not row:
            continue
        if (len(rows) + 1) * len(row) > MAX_CELLS:
            raise _too_large(where)
        for column, cell in enumerate(row, start=line.index(row) + 1):
            if cell not in CELLS:
                raise ValueError(
                    f"{where}, line {line_number}, column {column}: "
                    f"unknown cell {cell!r}; the cells are {' '.join(CELLS)}"
                )
        if rows and len(row) != len(rows[0]):
            raise ValueError(
                f"{where}, line {line_number}: this row has {len(row)} cells, "
                f"but the first has {len(rows[0])}"
            )
        rows.append(row)
    if not rows:
        raise ValueError(f"{where}: the map is empty")
    if rows[0][0] == "#" and not any("S" in row for row in rows):
        raise ValueError(f"{where}: the top left cell is a wall, so mark a start cell with S")
    return tuple(rows)


def _too_large(where: str) -> ValueError:
    return ValueError(
        f"{where}: a map holds at most {MAX_CELLS:,} cells. For a larger world, write a "
        "Gymnasium env and wrap it in a monitor such as AskMonitor, which needs no tables."
    )
