"""The marks that editors put around a text file: a byte-order mark before it, Ctrl-Z after it.

Joining files, as `cat` does, leaves byte-order marks at the start of lines, perhaps after the
Ctrl-Z of the file before. Those are dropped, as is a final Ctrl-Z. Anywhere else both are data.
The rule looks no further back than the start of a line, so it does not matter where splits begin.
"""

import re
from functools import cache
from typing import Any

from mapfold.system.memory import Buffer

_BOM = b"\xef\xbb\xbf"
_CTRL_Z = 0x1A
_WORTH_LIBC = 64 << 10
MARKS = rb"(?:\x1a*+\xef\xbb\xbf)++"
#: A line of the Markdown fence around data that was copied from a chat or a README.
FENCE = r"```\w*+[ \t]*+"


def drop_marks(buffer: Buffer, size: int, begins_line: bool, at_end: bool, keep_boms: bool) -> int:
    """Removes them from the first `size` bytes of UTF-8, and returns how many are left."""
    if not keep_boms and _holds_bom(buffer, size):
        data = buffer.view[:size].tobytes()
        if begins_line and (marks := re.match(MARKS, data)):
            data = data[marks.end() :]
        if _BOM in data:
            data = re.sub(b"\n" + MARKS, b"\n", data)
            # A CR gains an LF, or it would pair up with one that follows the marks.
            data = re.sub(b"\r" + MARKS, b"\r\n", data)
        size = len(data)
        buffer.view[:size] = data
    while at_end and size and buffer.view[size - 1] == _CTRL_Z:
        size -= 1
    return size


def _holds_bom(buffer: Buffer, size: int) -> bool:
    """Every block of text comes through here, so the quickest searches go first."""
    stop = buffer.start + size
    first = buffer.map.find(_BOM[:1], buffer.start, stop)
    if first < 0:
        return False
    if stop - first < _WORTH_LIBC or buffer.map.find(b"\0", first, stop) >= 0:
        return buffer.map.find(_BOM, first, stop) >= 0
    # Chinese and Japanese punctuation has the same first byte, and `find` would slow such text
    # by a fifth. C's search uses vectors, and stops at a NUL, for which the buffer has padding.
    buffer.map[stop] = 0
    return bool(_strstr()(buffer.address + first - buffer.start, _BOM))


@cache
def _strstr() -> Any:
    from ctypes import CDLL, CFUNCTYPE, c_char_p, c_void_p

    return CFUNCTYPE(c_void_p, c_void_p, c_char_p)(("strstr", CDLL(None)))
