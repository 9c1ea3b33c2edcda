"""Rows that a kernel wrote, as Python objects. `compiler/runtime` defines their bytes."""

import marshal
import struct
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, cast

from mapfold.compiler.codecs import decode_key, unwrap
from mapfold.compiler.codecs.base import Codec, any_wrapped, are_distinct
from mapfold.compiler.codecs.spellings import restored
from mapfold.compiler.runtime.shuffle.accumulators import (
    Best,
    Concat,
    Count,
    FloatSum,
    IntSum,
    Ordered,
    Pick,
)
from mapfold.compiler.runtime.shuffle.layouts import Folded, Grouped
from mapfold.compiler.runtime.shuffle.table import KEY_WIDTH
from mapfold.model.keys import order
from mapfold.tasks.shuffle.runs import Frame, KeyRange

ROW = _PLACE = struct.Struct("<II")


class RowFormat(NamedTuple):
    """How to read the frames of a run that a kernel wrote."""

    layout: Folded | Grouped
    #: Types of value that a mapper could yield, and did not. A reducer's kernel may leave them out.
    unseen: frozenset[Codec] = frozenset()

    @property
    def narrowed(self) -> Folded | Grouped:
        layout = self.layout
        if not (self.unseen and isinstance(layout, Grouped)):
            return layout
        return layout._replace(codecs=tuple(it for it in layout.codecs if it not in self.unseen))

    def joined(self, other: "RowFormat") -> "RowFormat | None":
        """For a kernel to merge the runs of both, as when the sides of a join differ in type."""
        if self == other:
            return self
        mine, theirs = self.layout, other.layout
        wider: dict[str, Any] = {"keys": _union(mine.keys, theirs.keys)}
        unseen = self.unseen
        if isinstance(mine, Grouped) and isinstance(theirs, Grouped):
            wider["codecs"] = _union(mine.codecs, theirs.codecs)
            wider["literals"] = _union(mine.literals, theirs.literals)
            seen = {it for each in (self, other) for it in cast(Grouped, each.narrowed).codecs}
            unseen = frozenset(wider["codecs"]) - seen
        alike = type(mine) is type(theirs) and mine._replace(**wider) == theirs._replace(**wider)
        if not (alike and are_distinct(wider["keys"])):
            return None
        return RowFormat(mine._replace(**wider), unseen)

    def decode(self, data: bytes) -> Frame:
        return self.decode_rows(self.rows(data))

    def span_of(self, data: memoryview, wanted: KeyRange) -> tuple[int, int]:
        """Where the rows of those keys begin and end."""
        starts, size = [0], len(data)
        while (at := starts[-1]) < size:
            starts.append(at + ROW.size + sum(ROW.unpack_from(data, at)))

        def start_of(key: Any) -> int:
            def order_at(at: int) -> Any:
                return order(self.key_at(data[at:]))

            return starts[bisect_left(starts, order(key), hi=len(starts) - 1, key=order_at)]

        low, high = wanted
        return start_of(*low) if low else 0, start_of(*high) if high else size

    def rows(self, data: bytes) -> Frame:
        """With their payloads still as bytes, since decoding those is most of the work."""
        keys, payloads = split_rows(data)
        return Frame(
            list(map(decode_key if self.layout.tagged else bytes.decode, keys)), [payloads]
        )

    def decode_rows(self, rows: Frame) -> Frame:
        decoded, (payloads,) = rows
        if self.layout.spelled:
            decoded = list(map(self.spelled, decoded, payloads))
        if isinstance(self.layout, Grouped):
            if start := self.layout.list_at:
                payloads = [payload[start:] for payload in payloads]
            groups = list(map(marshal.loads, payloads))
            if any_wrapped(self.layout.codecs):
                groups = unwrap(groups, stored=True)
            return Frame(decoded, [groups])
        return Frame(decoded, list(_partials(self.layout, payloads)))

    def key(self, data: bytes) -> Any:
        return decode_key(data) if self.layout.tagged else data.decode()

    def spelled(self, key: Any, payload: bytes) -> Any:
        """The key as it was yielded, where `key` gives only one that is equal to it."""
        return _spelled(key, payload, self.layout.spelling_at) if self.layout.spelled else key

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


def _union(codecs: tuple[Any, ...], others: tuple[Any, ...]) -> tuple[Any, ...]:
    return tuple(sorted({*codecs, *others}, key=repr))


def with_items(layout: Folded, words: bytes, log: memoryview) -> bytes:
    """A row's payload, from a slot's words."""
    payload = bytearray(words)
    for at, _ in layout.picks:
        size, offset = _PLACE.unpack_from(words, at)
        if size:
            _PLACE.pack_into(payload, at, size, len(payload))
            payload += log[offset : offset + size]
    return bytes(payload)


def _spelled(key: Any, data: bytes, spelling_at: int) -> Any:
    return restored(key, int.from_bytes(data[spelling_at : spelling_at + 8], "little"))[0]


def _best(accumulator: Ordered, data: bytes, at: int, encoded: int) -> Any:
    best = decode_key(data, encoded)
    return _spelled(best, data, at + accumulator.size) if accumulator.spelled else best


def _picked(accumulator: Pick, row: bytes, at: int, wrapped: bool) -> Any:
    size, offset = _PLACE.unpack_from(row, at)
    if not size:
        return None
    long = _PLACE.unpack_from(row, at + 8 * (accumulator.words - 1))[0] if accumulator.text else 0
    encoded = offset + size - long if long else at + 8
    if accumulator.rank and accumulator.codecs is None:
        return _best(accumulator.rank, row, at + 8, encoded)
    rank = decode_key(row, encoded) if accumulator.rank else 0  # It is only compared.
    item = marshal.loads(row[offset : offset + size])
    item = unwrap(item) if wrapped else item
    return item if accumulator.whole else (rank, item)


def _partials(layout: Folded, rows: list[bytes]) -> Iterator[list[Any]]:
    """A column for each accumulator, as `mapfold.folds` defines them."""
    size = layout.width - KEY_WIDTH
    payloads = b"".join([row[:size] for row in rows] if layout.has_items else rows)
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
            yield [_best(accumulator, payloads, at, at) if payloads[at] else None for at in starts]
        elif isinstance(accumulator, Concat):
            heads = (b"[" + row[8 * word + 12 : 8 * word + 16] for row in rows)
            lists = [marshal.loads(head + row[size:]) for head, row in zip(heads, rows)]
            yield list(
                zip(unwrap(lists, stored=True) if any_wrapped(accumulator.codecs) else lists)
            )
        elif isinstance(accumulator, Pick):
            wrapped = any_wrapped(accumulator.codecs or ())
            yield [_picked(accumulator, row, 8 * word, wrapped) for row in rows]
        elif isinstance(accumulator, Best) and accumulator.optional:
            yield [
                best if some else None
                for best, some in zip(column(0, accumulator.codec.kind), column(1))
            ]
        elif isinstance(accumulator, Best | Count | IntSum):
            yield list(column(0, accumulator.codec.kind if isinstance(accumulator, Best) else int))
        else:
            from mapfold.folds.decimals import from_words

            yield list(map(from_words, column(0), column(1), column(2)))
        word += accumulator.words
