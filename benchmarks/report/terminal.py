"""Tables in a terminal."""

import numpy as np
from rich import box
from rich.console import Console
from rich.table import Table as RichTable
from rich.text import Text

from benchmarks.report.table import Table


def print_tables(title: str, tables: list[Table]) -> None:
    console = Console()
    if not console.is_terminal:
        console.width = 250
    for table in tables:
        shown_table = _narrowed(table, console.width)
        shown = RichTable(
            title=Text(title * (table is tables[0]) + shown_table.caption),
            title_justify="left",
            box=box.SIMPLE_HEAD,
        )
        for number, name in enumerate(shown_table.head):
            shown.add_column(Text(name), justify="right" if number else "left", overflow="fold")
        for row in shown_table.rows:
            shown.add_row(*map(Text, row))
        console.print(shown)


def _narrowed(table: Table, width: int) -> Table:
    """Without the columns, from the right, that a terminal has no room for. The page has all."""
    widths = [
        max(len(row[i]) for row in [*table.rows, table.head]) + 3 for i in range(len(table.head))
    ]
    kept = max(int((np.cumsum(widths) < width).sum()), 4)
    more = f" ({len(table.head) - kept} more columns are in the report)" * (kept < len(table.head))
    return Table(more, table.head[:kept], [row[:kept] for row in table.rows])
