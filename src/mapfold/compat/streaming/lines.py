"""Between the engine's batches and the bytes that programs read and write."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from mapfold.compat.streaming.fields import as_text, text_of
from mapfold.model.errors import JobError
from mapfold.model.settings import show_size
from mapfold.sinks.text import to_json
from mapfold.sources.base import Block, Consumed, RecordTooLong, Split, Unreadable
from mapfold.sources.blocks import read_blocks
from mapfold.sources.lines import Lines
from mapfold.sources.streams import undecodable
from mapfold.tasks.context import Context
from mapfold.tasks.shuffle.runs import Frame

_LINES = Lines("utf-8")


class _Stream:
    def __init__(self, chunks: Iterable[bytes]) -> None:
        self._chunks = filter(None, chunks)
        self._rest = memoryview(b"")

    def readinto(self, buffer: Any, /) -> int:
        self._rest = self._rest or memoryview(next(self._chunks, b""))
        size = min(len(buffer), len(self._rest))
        buffer[:size], self._rest = self._rest[:size], self._rest[size:]
        return size


def _too_long(what: str, context: Context, source: str | None = None) -> JobError:
    limit = show_size(context.settings.max_record_size)
    return JobError(f"{what} is longer than {limit}. Raise --max-record-size to allow it", source)


def _blocks(chunks: Iterable[bytes], context: Context) -> Iterator[Block]:
    try:
        limit = context.settings.max_record_size
        yield from read_blocks(_Stream(chunks), _LINES, limit, verbatim=True)
    except RecordTooLong:
        raise _too_long("a line that the job wrote", context) from None


def split_lines(chunks: Iterable[bytes], context: Context) -> Iterator[list[bytes]]:
    """Some lines at a time, without their endings."""
    for block in _blocks(chunks, context):
        yield bytes(block.buffer.view[: block.size]).splitlines()


def input_lines(splits: Iterable[Split], context: Context) -> Iterator[bytes]:
    """Whole lines, each ending in LF. Text passes through undecoded; other records are JSON."""
    for split in splits:
        try:
            for batch in split.read():
                if isinstance(batch, Consumed):
                    context.meter.advance(batch.size)
                elif isinstance(batch, Block) and batch.syntax.name == _LINES.name:
                    data = bytes(batch.buffer.view[: batch.size])
                    if b"\r" in data:
                        data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
                    yield data if data.endswith(b"\n") else data + b"\n"
                else:
                    for parsed in batch.parse() if isinstance(batch, Block) else [batch]:
                        if not isinstance(parsed, Unreadable):
                            yield b"\n".join([*map(_as_line, parsed.records), b""])
                        elif parsed.cause == undecodable(_LINES.encoding):
                            yield parsed.raw + b"\n"
                        else:
                            raise JobError(parsed.cause, split.source)
        except RecordTooLong:
            raise _too_long("a record", context, split.source) from None


def _as_line(record: Any) -> bytes:
    if isinstance(record, tuple):  # What an earlier step left.
        record = record[1]
    if isinstance(record, bytes):
        return record
    return (record if isinstance(record, str) else to_json(record)).encode(errors="surrogateescape")


class Printed(NamedTuple):
    """What a mapper wrote, as a split for the usual map task to cut into pairs and sort."""

    chunks: Iterable[bytes]
    size: int
    context: Context
    source: str = "the mapper's output"

    def read(self) -> Iterator[Block]:
        widened = (data if data.isascii() else as_text(data).encode() for data in self.chunks)
        return _blocks(widened, self.context)

    def first_line(self) -> None:
        return None


def frame_lines(frame: Frame, separator: str) -> bytes:
    """A line for each value, at the cost of a few calls for each key."""
    keys = frame.keys if isinstance(frame.keys[0], str) else map(text_of, frame.keys)
    lines = [
        f"{key}{separator}{values[0]}"
        if len(values) == 1
        else key + separator + f"\n{key}{separator}".join(values)
        for key, values in zip(keys, frame.columns[0])
    ]
    return "\n".join([*lines, ""]).encode("latin-1")
