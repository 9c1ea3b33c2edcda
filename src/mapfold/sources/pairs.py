"""Pairs that an earlier step or run left, and records that a Python caller holds."""

import marshal
import os
import pickle
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice, pairwise
from typing import Any, NamedTuple

from mapfold.sources.base import Batch, Block, Consumed, Records
from mapfold.sources.files import FileSplit
from mapfold.sources.local import LocalFile
from mapfold.system.memory import Buffer
from mapfold.system.pickling import dumps, message_offsets, messages_in, read_messages
from mapfold.system.plugins import load

_LIST_HEADER = 5
_CHUNK_SIZE = 1 << 18
#: How a marshalled message begins. A tuple has pairs that are wrapped (`compiler/codecs`). It is
#: followed by the pickled layouts of the job's classes, if it has any, and by the size of those.
_MARSHALLED = b"[("
WRAPPED = _MARSHALLED[1]
_SIZE = 4


def trailer(layouts: Mapping[int, Any]) -> bytes:
    """What follows wrapped pairs."""
    pickled = dumps(layouts) if layouts else b""
    return pickled + len(pickled).to_bytes(_SIZE, "little")


def decode_pairs(message: bytes) -> list[tuple[Any, Any]]:
    """A message of a pairs file is one list: key, value, key, value. Plain ones are marshalled."""
    return _paired(_flat(message))


def _paired(flat: list[Any]) -> list[tuple[Any, Any]]:
    items = iter(flat)
    return list(zip(items, items))


def _flat(message: bytes) -> Any:
    if message[0] not in _MARSHALLED:
        return pickle.loads(message)
    return Marshalled(message).unwrapped(marshal.loads(message))


def in_chunks(messages: Iterable[bytes]) -> Iterator[tuple[list[Any], list[Any]]]:
    """The keys and the values of some thousands of pairs at a time."""
    held: list[Any] = []
    size = 0
    for message in messages:
        held += _flat(message)
        if (size := size + len(message)) >= _CHUNK_SIZE:
            yield held[::2], held[1::2]
            held, size = [], 0
    if held:
        yield held[::2], held[1::2]


class Marshalled:
    """The Syntax of one message of marshalled pairs, which kernels read.

    A kernel is made for the types of its pairs, and for more `types`: the codecs of a key and of a
    value. It serves any message that has the same classes.
    """

    name = "pairs"

    def __init__(self, message: bytes, types: Sequence[tuple[Any, Any]] = ()) -> None:
        self.message, self.types = message, types
        self.layouts: Mapping[int, Any] = {}
        self._end = len(message)
        if message[0] == WRAPPED:
            size = int.from_bytes(message[-_SIZE:], "little")
            self._end -= _SIZE + size
            self.layouts = pickle.loads(message[self._end :]) if size else {}

    @property
    def data(self) -> memoryview:
        return memoryview(self.message)[_LIST_HEADER : self._end]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Marshalled) and self.layouts == other.layouts

    def __len__(self) -> int:
        return _count(self.message)

    def unwrapped(self, flat: Any) -> Any:
        if self.message[0] != WRAPPED:
            return flat
        return load("mapfold.compiler.codecs:unwrap")(list(flat), True, self.layouts)

    def cut(self, buffer: Buffer, size: int) -> int:
        return size

    def parse(self, data: bytes | memoryview) -> Iterator[Records]:
        pairs = _paired(self.unwrapped(self._items(data)))
        yield Records(pairs, len(pairs))

    def wrapped_pairs(self, data: bytes | memoryview) -> list[tuple[Any, Any]]:
        return _paired(self._items(data))

    def _items(self, data: bytes | memoryview) -> Any:
        """Of all its `data`, or of some pairs taken from that."""
        if len(data) == len(self.data):
            return marshal.loads(self.message)
        # How many there are is unknown, but at most one for each byte; the rest is filler.
        size = len(data) + 1
        flat = marshal.loads(b"[" + size.to_bytes(4, "little") + bytes(data) + b"." * size)
        return flat[: flat.index(...)]


def _count(message: bytes) -> int:
    """The number of pairs, without decoding any. A pickled message ends with its own."""
    if message[0] in _MARSHALLED:
        return int.from_bytes(message[1:_LIST_HEADER], "little") // 2
    return int.from_bytes(message[-_SIZE:], "little")


class PairSplit(FileSplit):
    def read(self) -> Iterator[Batch]:
        buffer = Buffer(1 << 20)
        for message in self._messages():
            if message[0] in _MARSHALLED:
                syntax = Marshalled(message)
                size = len(syntax.data)
                buffer = buffer if size <= buffer.size else Buffer(2 * size)
                buffer.view[:size] = syntax.data
                yield Block(buffer, size, syntax)
            else:
                pairs = decode_pairs(message)
                yield Records(pairs, len(pairs))
            yield Consumed(len(message))

    def first_line(self) -> None:
        return None

    def _messages(self) -> Iterator[bytes]:
        with self.file.open() as file:
            yield from messages_in(file, self.start, self.end)


class PairFiles(NamedTuple):
    name: str
    locations: Sequence[str]

    @property
    def size(self) -> int:
        return sum(map(os.path.getsize, self.locations))

    def splits(self, size: int) -> list[PairSplit]:
        splits = []
        for path in self.locations:
            cuts = [0]
            for offset in message_offsets(path):
                if offset - cuts[-1] >= size:
                    cuts.append(offset)
            file = LocalFile(self.name, path, os.path.getsize(path))
            splits += [PairSplit(file, *span) for span in pairwise([*cuts, file.size])]
        return splits

    def pairs(self) -> Iterator[tuple[Any, Any]]:
        for path in self.locations:
            for message in read_messages(path):
                yield from decode_pairs(message)

    def length(self) -> int:
        return sum(_count(message) for path in self.locations for message in read_messages(path))


class GivenRecords(NamedTuple):
    """A source that is its own one split. It never leaves the caller's process."""

    records: Iterable[Any]
    source: str = "records"
    size: int = 1
    locations: Sequence[str] = ()

    def splits(self, size: int) -> list["GivenRecords"]:
        return [self]

    def read(self) -> Iterator[Batch]:
        records = iter(self.records)
        while batch := list(islice(records, 1024)):
            yield Records(batch, len(batch))

    def first_line(self) -> int:
        return 1
