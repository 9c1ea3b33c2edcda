"""Reading a stream as blocks of whole records."""

from collections.abc import Iterable, Iterator
from typing import Any, TypeAlias

from mapfold.sources.base import Block, Records, RecordTooLong, Syntax, Unreadable
from mapfold.sources.marks import drop_marks
from mapfold.sources.streams import Stream
from mapfold.system.memory import Buffer

#: Small enough to stay in the processor's cache between the read and the scan.
BLOCK_SIZE = 256 << 10

#: Room for a record's terminator, and to see whether LF follows a CR.
_SLACK = 2
_spare: list[Buffer] = []

#: Some lines of text: their record (none if they are blank), and how many they are.
Parsed: TypeAlias = tuple[list[Any], int] | Unreadable


def read_blocks(
    stream: Stream, syntax: Syntax, limit: int, *, verbatim: bool = False, keep_boms: bool = False
) -> Iterator[Block]:
    """`stream` begins a line, and `limit` is the longest record allowed.

    Unless `verbatim`, the blocks lack the marks that editors put around a file (see `marks`).
    `keep_boms` is for a syntax that needs to see where each joined file begins.
    """
    most = limit + _SLACK
    buffer = _spare.pop() if _spare else Buffer(BLOCK_SIZE)
    room, size, begins_line = min(BLOCK_SIZE, most), 0, True
    while True:
        filled = size = _fill(stream, buffer, size, room)
        if not verbatim:
            size = drop_marks(buffer, size, begins_line, filled < room, keep_boms)
        if filled < room:
            break
        if end := syntax.cut(buffer, size):
            begins_line = buffer.view[end - 1] in b"\r\n"
            yield Block(buffer, end, syntax)
            size -= end
            buffer.map.move(buffer.start, buffer.start + end, size)
            room = min(room, BLOCK_SIZE + (size if size >= BLOCK_SIZE else 0))
        elif size < room:  # Marks were dropped, which made room.
            continue
        elif room == most:
            raise RecordTooLong
        else:
            # In small steps: short records that share a long one's block are all decoded with it.
            room = min(room + max(room // 8, BLOCK_SIZE), most)
            if room > buffer.size:
                smaller, buffer = buffer, Buffer(min(room * 4, most))
                buffer.view[:size] = smaller.view[:size]
    if size:
        yield Block(buffer, size, syntax)
    if buffer.size == BLOCK_SIZE:
        _spare.append(buffer)


def _fill(stream: Stream, buffer: Buffer, size: int, room: int) -> int:
    while size < room and (more := stream.readinto(buffer.view[size:room])):
        size += more
    return size


def gathered(items: Iterable[Parsed]) -> Iterator[Records | Unreadable]:
    """Records that were parsed one by one, in batches that know the line of each."""
    records: list[Any] = []
    lines: list[int] = []
    line = 0
    for item in items:
        if isinstance(item, Unreadable):
            if line:
                yield Records(records, line, lines)
            yield item
            records, lines, line = [], [], 0
            continue
        found, span = item
        if found:
            records += found
            lines.append(line)
        line += span
    if line or records:
        yield Records(records, line, lines)
