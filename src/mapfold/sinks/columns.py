"""Pairs as rows with named columns, for every output that has columns."""

from collections.abc import Iterable, Sequence
from itertools import chain, repeat
from operator import attrgetter, itemgetter
from types import NoneType
from typing import Any, NamedTuple

from mapfold.model.columns import ANY, MAX_COLUMNS, Columns, field_names
from mapfold.model.errors import JobError, preview
from mapfold.sinks.text import as_string, flatten


class Heading(NamedTuple):
    names: tuple[str, ...]
    #: Whether they are the rows' own fields, of which other rows may have more or fewer.
    are_fields: bool = False


class Table(NamedTuple):
    heading: Heading
    columns: Sequence[Sequence[Any]]


def as_table(keys: list[Any], values: list[Any], declared: Columns | None) -> Table:
    """If no columns are declared, they are a row's own fields, or else `key` and `value`."""
    if not declared:
        return as_rows(keys, values) or _as_pairs(keys, values)
    names = tuple(declared)
    columns = _quickly_named(keys, values, names) or list(
        zip(*(chain(*named_cells(*pair, names)) for pair in zip(keys, values)))
    )
    return Table(Heading(names), with_types(columns, declared))


def with_types(columns: Sequence[Sequence[Any]], declared: Columns) -> Sequence[Sequence[Any]]:
    if set(declared.values()) == {ANY}:
        return columns
    from mapfold.sinks.conforming import conformed

    return list(map(conformed, declared, columns, declared.values()))


def is_row(key: Any, value: Any) -> bool:
    return key is None and (isinstance(value, dict) or bool(field_names(type(value))))


def as_rows(keys: list[Any], values: list[Any]) -> Table | None:
    """None unless each pair is a dict, a dataclass or a named tuple under the key None."""
    if not is_row(keys[0], values[0]) or set(map(type, keys)) != {NoneType}:
        return None
    kinds = set(map(type, values))
    if len(kinds) == 1 and (names := field_names(*kinds)):
        return Table(Heading(names, True), [list(map(attrgetter(n), values)) for n in names])
    if kinds != {dict}:
        if not all(map(is_row, keys, values)):
            return None
        values = list(map(fields_of, values))
    first = list(values[0])
    if len(set(map(len, values))) == 1 and set(map(type, first)) == {str}:
        try:
            columns = [list(map(itemgetter(name), values)) for name in first]
            return Table(Heading(_limited(first), True), columns)
        except KeyError:
            pass
    if not set(map(type, chain.from_iterable(values))) <= {str}:
        values = list(map(_with_text_names, values))
    names = _limited(dict.fromkeys(chain.from_iterable(values)))
    if not all(values):
        raise JobError("the job yielded an empty dict as a row, which has no columns")
    return Table(Heading(names, True), [list(map(dict.get, values, repeat(n))) for n in names])


def fields_of(value: Any) -> dict[Any, Any] | None:
    if isinstance(value, dict):
        return value
    names = field_names(type(value))
    return {name: getattr(value, name) for name in names} if names else None


def _with_text_names(row: dict[Any, Any]) -> dict[str, Any]:
    named = {as_string(name): cell for name, cell in row.items()}
    if len(named) < len(row):
        raise JobError(f"two fields of the row {preview(row)} would name the same column")
    return named


def _limited(names: Iterable[str]) -> tuple[str, ...]:
    if len(found := tuple(names)) > MAX_COLUMNS:
        raise JobError(
            f"the rows have over {MAX_COLUMNS:,} different fields, too many for columns. "
            "Yield a row for each, or use jsonl output"
        )
    return found


def _as_pairs(keys: list[Any], values: list[Any]) -> Table:
    own = _own_heading(keys[0], values[0])
    front, back = _flat_columns(keys), _flat_columns(values)
    if not (front and back) or NoneType in map(type, keys):
        for key, value in zip(keys, values):
            joined_heading([own, _own_heading(key, value)])
    if front and back:
        return Table(own, [*front, *back])
    return Table(own, list(zip(*(flatten(pair) for pair in zip(keys, values)))))


def _flat_columns(items: Sequence[Any]) -> list[Sequence[Any]] | None:
    """What `flatten` gives, without a Python call for each item. None if they differ in shape."""
    tuples = [issubclass(kind, tuple) for kind in set(map(type, items))]
    if not any(tuples):
        return [items]
    if not all(tuples) or len(set(map(len, items))) > 1:
        return None
    parts = [_flat_columns(list(map(itemgetter(n), items))) for n in range(len(items[0]))]
    return None if None in parts else [column for part in parts for column in part or ()]


def _quickly_named(
    keys: list[Any], values: list[Any], names: tuple[str, ...]
) -> Sequence[Sequence[Any]] | None:
    """The usual cases of `named_cells`, a column at a time."""
    if (rows := as_rows(keys, values)) and set(rows.heading.names) == set(names):
        by_name = dict(zip(rows.heading.names, rows.columns))
        # A row that lacks a field may be meant as one cell.
        if len(names) > 1 or NoneType not in map(type, rows.columns[0]):
            return [by_name[name] for name in names]
    kinds = set(map(type, values))
    if any(issubclass(kind, dict) or field_names(kind) for kind in kinds):
        return None
    front = [] if set(map(type, keys)) == {NoneType} else _flat_columns(keys)
    back = [] if kinds == {NoneType} else _flat_columns(values)
    if front is None or back is None or len(front) + len(back) != len(names):
        return None
    return [*front, *back]


def _own_heading(key: Any, value: Any) -> Heading:
    if is_row(key, value):
        return Heading(tuple(map(as_string, fields_of(value) or ())), True)
    sides = (("key", key), ("value", value))
    return Heading(
        tuple(
            f"{name}_{number}" if isinstance(item, tuple) else name
            for name, item in sides
            for number in range(1, len(flatten(item)) + 1)
        )
    )


def joined_heading(headings: Iterable[Heading]) -> Heading | None:
    """The one that they can all be written under. Fields are in order of first appearance."""
    first, names = None, dict[str, None]()
    for later in headings:
        first = first or later
        if first != later and not (first.are_fields and later.are_fields):
            raise JobError(
                f"some pairs fill the columns {', '.join(first.names)} and others "
                f"{', '.join(later.names)}, but a table needs the same for all. "
                "Yield pairs of one shape, or use text or jsonl output"
            )
        names.update(dict.fromkeys(later.names))
    return first and Heading(_limited(names), first.are_fields)


def named_cells(key: Any, value: Any, names: Sequence[str]) -> tuple[list[Any], list[Any]]:
    """The key's cells and the value's, which together are one for each name.

    A tuple has a cell for each item. A dict, dataclass or named tuple whose fields are the
    remaining names has a cell for each; under the key None, it may lack some. None has as many
    empty cells as the other side leaves.
    """
    front = [] if key is None else flatten(key)
    back = [] if value is None else flatten(value)
    if fields := fields_of(value):
        last = names[-len(fields) :]
        if fields.keys() == set(last) and len(front) + len(last) <= len(names):
            back = [fields[name] for name in last]
        elif key is None and fields.keys() & set(names):
            extra = [name for name in fields if name not in names]
            # A named tuple with other names fills the columns in order, as any tuple does.
            if extra and len(names) > 1 and not isinstance(value, tuple):
                raise JobError(
                    f"the row {preview(value)} has the field {extra[0]!r}, "
                    f"which columns does not name: {', '.join(names)}"
                )
            back = back if extra else list(map(fields.get, names))
    missing = [None] * (len(names) - len(front) - len(back))
    if value is None:
        back = missing
    elif key is None:
        front = missing
    if len(front) + len(back) != len(names):
        raise JobError(
            f"the pair {preview((key, value))} fills {len(front) + len(back)} column(s), "
            f"but columns names {len(names)}: {', '.join(names)}"
        )
    return front, back
