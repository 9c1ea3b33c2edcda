"""Telling whether a line break is inside quotes, without reading from the start of the file.

Take each run of quotes whole. A run of even length leaves a reader inside or outside quotes, as it
was. An odd run after a delimiter or a line break swaps the two. Any other odd run is a *reset*: it
closes a quoted cell or is a stray quote in a plain one, and either way the reader is then outside.
So the state anywhere is the parity of the quotes since the last reset, which is seldom far back.

Escaped quotes do not count, so they are masked first.
"""

import re
from functools import lru_cache
from mmap import mmap

from mapfold.sources.csv.dialect import Dialect

_FIRST_LOOK = 512


def masked(data: bytes, dialect: Dialect) -> bytes:
    """With ordinary bytes for each escaped escape and quote. `data` must not begin within one."""
    if not dialect.escape:
        return data
    escape, quote = dialect.escape.encode(), dialect.quote.encode()
    return data.replace(escape * 2, b"\xff\xff").replace(escape + quote, b"\xff\xff")


@lru_cache
def _reset(dialect: Dialect) -> re.Pattern[bytes]:
    between, quote = map(re.escape, dialect[:2])
    # Leading with the quote lets the search skip from one quote to the next.
    pattern = rf"{quote}(?<=[^{between}\r\n{quote}]{quote})(?:{quote}{quote})*+(?!{quote})"
    return re.compile(pattern.encode())


def last_reset(data: bytes | mmap, start: int, end: int, dialect: Dialect) -> int | None:
    """The place just after the last reset in `data[start:end]`, which ends a line."""
    end = data.rfind(dialect.quote.encode(), start, end) + 1
    look = _FIRST_LOOK
    while end > start:
        # The pattern looks one byte behind, which must not be before `start`.
        low = max(end - look, start + 1)
        if ends := [match.end() for match in _reset(dialect).finditer(data, low, end)]:
            return ends[-1]
        if low == start + 1:
            break
        look *= 32
    return None


def is_odd(data: bytes | mmap, start: int, end: int, quote: bytes) -> bool:
    """Whether there is an odd number of quotes in `data[start:end]`."""
    last = data.rfind(quote, start, end)
    return last >= 0 and data[start : last + 1].count(quote) % 2 == 1


def last_row_end(data: bytes | mmap, start: int, end: int, dialect: Dialect) -> int:
    """The last place up to `end` where a row ends. One begins at `start`; a line ends at `end`."""
    if not (quote := dialect.quote.encode()):
        return end
    if dialect.escape and data.find(dialect.escape.encode(), start, end) >= 0:
        plain = masked(data[start:end], dialect)
        return start + last_row_end(plain, 0, len(plain), dialect._replace(escape=""))
    while end > start:
        outside = last_reset(data, start, end, dialect) or start
        if not is_odd(data, outside, end, quote):
            return end
        # Step back over the lines of the open cell, to the one on which the parity changes.
        inside = True
        while inside and end > outside:
            last = data.rfind(quote, outside, end)
            line = max(data.rfind(b"\n", start, last) + 1, start)
            line = max(data.rfind(b"\r", line, last) + 1, line)
            inside ^= is_odd(data, line, end, quote)
            end = line
    return start
