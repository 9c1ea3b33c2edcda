"""Rows that a kernel wrote, as Python objects. `compiler/runtime` defines their bytes."""

import marshal
import struct
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from mapfold.compiler.runtime.shuffle import keys as tags
from mapfold.compiler.runtime.shuffle.accumulators import Best, FloatSum, Ordered, Pick
from mapfold.compiler.runtime.shuffle.layouts import Folded, Grouped
from mapfold.compiler.runtime.shuffle.table import KEY_WIDTH
from mapfold.compiler.values import are_distinct, is_wrapped
from mapfold.tasks.shuffle.runs import Frame

ROW = _PLACE = struct.Struct("<II")
_CONSTANTS = {tags.NONE: None, tags.FALSE: False, tags.TRUE: True}


class RowCodec(NamedTuple):
    layout: Folded | Grouped

    def joined(self, other: "RowCodec") -> "RowCodec | None":
        """For a kernel to merge the runs of both, as when the sides of a join differ in form."""
        if self == other:
            return self
        mine, theirs = self.layout, other.layout
        wider: dict[str, Any] = {"keys": _union(mine.keys, theirs.keys)}
        if isinstance(mine, Grouped) and isinstance(theirs, Grouped):
            wider["forms"] = _union(mine.forms, theirs.forms)
        alike = type(mine) is type(theirs) and mine._replace(**wider) == theirs._replace(**wider)
        return RowCodec(mine._replace(**wider)) if alike and are_distinct(wider["keys"]) else None

    def decode(self, data: bytes) -> Frame:
        keys, payloads = split_rows(data)
        decoded = list(map(self.key if self.layout.tagged else bytes.decode, keys))
        if isinstance(self.layout, Grouped):
            groups = list(map(marshal.loads, payloads))
            if is_wrapped(self.layout.forms):
                groups = unwrap(groups, stored=True)
            return Frame(decoded, [groups])
        return Frame(decoded, list(_partials(self.layout, payloads)))

    def key(self, data: bytes) -> Any:
        return _read_key(data, 0)[0] if self.layout.tagged else data.decode()

    def key_at(self, row: bytes | memoryview) -> Any:
        return self.key(bytes(row[ROW.size :][: ROW.unpack_from(row)[0]]))


def split_rows(data: bytes) -> tuple[list[bytes], list[bytes]]:
    """The keys and the payloads."""
    keys, payloads = [], []
    at, size, unpack = 0, len(data), ROW.unpack_from
    while at < size:
        key_size, payload_size = unpack(data, at)
        middle = at + 8 + key_size
        keys.append(data[at + 8 : middle])
        at = middle + payload_size
        payloads.append(data[middle:at])
    return keys, payloads


def _union(forms: tuple[Any, ...], others: tuple[Any, ...]) -> tuple[Any, ...]:
    return tuple(sorted({*forms, *others}, key=repr))


def wrap(item: Any) -> Any:
    """For `marshal`, which will refuse what is left of the types that it lacks.

    A set is left too, and no kernel reads it: the order it had when it was yielded is lost.
    """
    kind = type(item)
    if kind is tuple or kind is list:
        return kind(map(wrap, item))
    if kind is dict or kind is Counter:
        plain = {key: wrap(value) for key, value in item.items()}
        return plain if kind is dict else (..., plain)
    if item is ...:
        raise ValueError
    if kind.__module__ != "datetime" or kind.__name__ == "time" or getattr(item, "fold", None):
        return item
    if kind.__name__ == "timedelta":
        return ..., item // item.resolution
    # The text of a datetime has only the offset of its zone.
    is_exact = hasattr(item, "year") and repr(_moment(str(item))) == repr(item)
    return (..., str(item)) if is_exact else item


def unwrap(item: Any, stored: bool = False) -> Any:
    """A set that was `stored` in a run is copied once more, to have the order that pickle gives."""
    kind = type(item)
    if kind is tuple and item and item[0] is ...:
        payload = item[1]
        if type(payload) is list:
            return set(iter(set(payload))) if stored and len(payload) > 1 else set(payload)
        return Counter(unwrap(payload, stored)) if type(payload) is dict else _moment(payload)
    if kind is tuple or kind is list:
        return kind([unwrap(part, stored) for part in item])
    return {key: unwrap(value, stored) for key, value in item.items()} if kind is dict else item


def _moment(payload: int | str) -> Any:
    import datetime as dt

    if isinstance(payload, int):
        return dt.timedelta(microseconds=payload)
    return (dt.date if len(payload) == len("YYYY-MM-DD") else dt.datetime).fromisoformat(payload)


def _read_key(data: bytes, at: int) -> tuple[Any, int]:
    tag, at = data[at], at + 1
    if tag == tags.STR:
        end = data.index(tags.END, at)
        return data[at:end].decode(), end + 1
    if tag in (tags.DATE, tags.DATETIME):
        end = data.index(tags.END, at)
        return _moment(data[at:end].decode()), end + 1
    if tag == tags.TUPLE:
        parts = []
        while data[at] != tags.END:
            part, at = _read_key(data, at)
            parts.append(part)
        return tuple(parts), at + 1
    if tag in _CONSTANTS:
        return _CONSTANTS[tag], at
    if tag == tags.FLOAT:
        bits = int.from_bytes(data[at : at + 8])
        bits ^= 1 << 63 if bits >> 63 else (1 << 64) - 1
        return struct.unpack(">d", bits.to_bytes(8))[0], at + 8
    size = abs(tag - tags.ZERO)
    return int.from_bytes(data[at : at + size]) - ((tag < tags.ZERO) << 8 * size), at + size


def with_items(layout: Folded, words: bytes, log: memoryview) -> bytes:
    """A row's payload, from a slot's words."""
    payload = bytearray(words)
    for at, _ in layout.picks:
        size, offset = _PLACE.unpack_from(words, at)
        if size:
            _PLACE.pack_into(payload, at, size, len(payload))
            payload += log[offset : offset + size]
    return bytes(payload)


def _picked(accumulator: Pick, row: bytes, at: int, wrapped: bool) -> Any:
    size, offset = _PLACE.unpack_from(row, at)
    if not size:
        return None
    long = _PLACE.unpack_from(row, at + 8 * (accumulator.words - 1))[0] if accumulator.text else 0
    rank = _read_key(row, offset + size - long if long else at + 8)[0] if accumulator.rank else 0
    if accumulator.forms is None:
        return rank
    item = marshal.loads(row[offset : offset + size])
    return rank, unwrap(item) if wrapped else item


def _partials(layout: Folded, rows: list[bytes]) -> Iterator[list[Any]]:
    """A column for each accumulator, as `mapfold.folds` defines them."""
    size = layout.width - KEY_WIDTH
    payloads = b"".join([row[:size] for row in rows] if layout.picks else rows)
    stride = size // 8
    word = 0

    def column(offset: int, kind: type = int) -> Sequence[Any]:
        words: Any = memoryview(payloads).cast("d" if kind is float else "q")
        values: list[Any] = words[word + offset :: stride].tolist()
        return list(map(bool, values)) if kind is bool else values

    for accumulator in layout.accumulators:
        if isinstance(accumulator, FloatSum):
            sums = zip(column(0, float), column(1, float))
            if accumulator.mixed:
                both = zip(sums, column(2), column(3))
                yield [[whole, *floats] if some else whole for floats, whole, some in both]
            else:
                yield list(map(list, sums))
        elif isinstance(accumulator, Ordered):
            starts = range(8 * word, len(payloads), size)
            yield [_read_key(payloads, at)[0] if payloads[at] else None for at in starts]
        elif isinstance(accumulator, Pick):
            wrapped = is_wrapped(accumulator.forms or ())
            yield [_picked(accumulator, row, 8 * word, wrapped) for row in rows]
        elif isinstance(accumulator, Best) and accumulator.optional:
            yield [
                best if some else None for best, some in zip(column(0, accumulator.kind), column(1))
            ]
        else:
            yield list(column(0, accumulator.kind if isinstance(accumulator, Best) else int))
        word += accumulator.words
