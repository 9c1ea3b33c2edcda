"""Rows as text, and the columns that they fall into."""

from collections.abc import Sequence
from decimal import Decimal
from itertools import chain
from math import inf
from typing import Any, TypeAlias

from mapfold.sinks.text import to_json

#: Cells by column name. Text output has no names, so its rows are lists.
Row: TypeAlias = list[str] | dict[str, str]


def from_line(line: bytes) -> Row:
    return line.decode(errors="backslashreplace").split("\t")


def from_record(record: Any) -> Row:
    if not isinstance(record, dict):
        return [to_json(record)]
    return {
        name: to_json(cell) if isinstance(cell, list | dict) else "" if cell is None else str(cell)
        for name, cell in record.items()
    }


def headings(rows: Sequence[Row], given: list[str]) -> list[str]:
    """`given` are the job's names, for cells that have none. Failing those, they are numbered."""
    named = dict.fromkeys(chain.from_iterable(row for row in rows if isinstance(row, dict)))
    width = max((len(row) for row in rows if isinstance(row, list)), default=0)
    for names in (given, ["Key", "Value"], [str(n + 1) for n in range(width)]):
        if len(names) == width:
            break
    return [*named, *(name for name in names if name not in named)]


def cells_of(row: Row, names: Sequence[str]) -> list[str]:
    """One for each name. Text leaves out a None: the key if a number remains, or else the value."""
    if isinstance(row, dict):
        return [row.get(name, "") for name in names]
    gap = [""] * (len(names) - len(row))
    return gap + row if gap and number(row[-1]) is not None else row + gap


def number(text: str | None) -> Decimal | None:
    try:
        return Decimal(text) if text and "_" not in text and abs(float(text)) < inf else None
    except (ValueError, ArithmeticError):
        return None
