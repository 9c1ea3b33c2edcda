"""Hadoop's text output: `key<TAB>value`, one pair to a line."""

from collections.abc import Iterable
from itertools import chain
from operator import itemgetter
from typing import TYPE_CHECKING, Any

from mapfold.model.columns import field_names
from mapfold.sinks.encoders import Encoder, blaming

if TYPE_CHECKING:
    from mapfold.sinks.columns import Table

_NUMBERS = frozenset({int, float, bool})


class TextEncoder(Encoder):
    encodings = ("text",)

    def encode(self, keys: list[Any], values: list[Any]) -> bytes:
        return blaming(_encode, keys, values, "text")

    def encode_table(self, table: "Table") -> bytes:
        lines = map("\t".join, zip(*(map(cell, column) for column in table.columns)))
        return "\n".join(chain(lines, [""])).encode(errors="surrogateescape")


def _encode(keys: list[Any], values: list[Any]) -> bytes:
    sides = [side for side in (keys, values) if set(map(type, side)) != {type(None)}]
    columns = [_columns(side) for side in sides]
    if columns and all(columns):
        lines = map("\t".join, zip(*chain.from_iterable(filter(None, columns))))
    else:
        lines = map("\t".join, filter(None, map(cells, keys, values)))
    return "\n".join(chain(lines, [""])).encode(errors="surrogateescape")


def _columns(items: list[Any]) -> list[Iterable[str]] | None:
    """The cells of like items, column by column, without a Python call for each. Else None."""
    kinds = set(map(type, items))
    if kinds <= _NUMBERS:
        return [map(repr, items)]
    if kinds == {str}:
        return [map(cell, items) if _needs_quoting("".join(items)) else items]
    if kinds == {tuple} and len(set(map(len, items))) == 1:
        fields = [_columns(list(map(itemgetter(n), items))) for n in range(len(items[0]))]
        return None if None in fields else [column for field in fields for column in field or ()]
    return None


def cells(key: Any, value: Any) -> list[str]:
    return [cell(item) for item in spread(key, value)]


def spread(key: Any, value: Any) -> list[Any]:
    """A pair as columns: None is left out, and a tuple takes one column for each item."""
    return [item for side in (key, value) if side is not None for item in flatten(side)]


def flatten(item: Any) -> list[Any]:
    if isinstance(item, tuple):
        return [leaf for part in item for leaf in flatten(part)]
    return [item]


def cell(item: Any) -> str:
    if item is None:
        return ""
    if isinstance(item, list | dict | set | frozenset):
        return to_json(item)
    text = as_string(item)
    return to_json(text) if _needs_quoting(text) else text


def as_string(item: Any) -> str:
    if isinstance(item, bytes | bytearray):
        return item.decode(errors="surrogateescape")
    if getattr(item, "ndim", 0):  # The `str` of a long array or table leaves out its middle.
        if not hasattr(item, "tolist"):
            raise TypeError(f"a {type(item).__name__} has no text form; yield its rows")
        return to_json(item.tolist())
    text = str(item)
    if text.startswith("<") and f" at {id(item):#x}" in text:
        raise TypeError(f"a {type(item).__name__} has no text form")
    return text


def _needs_quoting(text: str) -> bool:
    return "\t" in text or "\n" in text or "\r" in text


def to_json(item: Any, fields: bool = False) -> str:
    """With `fields`, a dataclass is an object rather than its text."""
    import json

    default = _fields_or_plain if fields else _plain
    try:
        return json.dumps(item, ensure_ascii=False, default=default)
    except TypeError:
        # JSON has no hook for dict keys, and Python's may be tuples or dates.
        return json.dumps(_with_string_keys(item), ensure_ascii=False, default=default)


def _fields_or_plain(item: Any) -> Any:
    names = field_names(type(item))
    return {name: getattr(item, name) for name in names} if names else _plain(item)


def _plain(item: Any) -> Any:
    if isinstance(item, set | frozenset):
        from mapfold.model.keys import order

        return sorted(item, key=order)
    return item.tolist() if hasattr(item, "tolist") else as_string(item)


def _with_string_keys(item: Any) -> Any:
    if isinstance(item, list | tuple):
        return [_with_string_keys(part) for part in item]
    if not isinstance(item, dict):
        return item
    return {_json_key(key): _with_string_keys(value) for key, value in item.items()}


def _json_key(key: Any) -> Any:
    if key is None or isinstance(key, str | int | float):
        return key
    return to_json(key) if isinstance(key, tuple) else as_string(key)
