"""One page of a file of any size. A line belongs to the page in which it begins."""

import codecs
import os
from typing import NamedTuple

from mapfold.model.errors import UsageError
from mapfold.model.settings import KB, MB, show_size
from mapfold.sources.files import compression_of
from mapfold.web.pages import Pager
from mapfold.web.streams import StoredFile

PAGE = 32 * KB
#: A page of a compressed file is reached by decompressing all that comes before it.
MAX_DECOMPRESSED = 256 * MB
ENCODINGS = (
    *("utf-8", "latin-1", "cp1252", "cp1250", "cp1251", "utf-16-le", "utf-16-be"),
    *("shift_jis", "euc-kr", "gb18030", "big5"),
)

#: A line that runs on for longer than this is cut between characters.
_OVERRUN = 4 * KB
_PRINTABLE = bytes(byte if 32 <= byte < 127 else ord(".") for byte in range(256))
_MARKS = {codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}
_IMAGES = {name: f"image/{name}" for name in ("png", "jpeg", "gif", "webp", "avif", "bmp")}
_IMAGES |= {"jpg": "image/jpeg", "svg": "image/svg+xml"}


class Excerpt(NamedTuple):
    text: str
    #: False if it is shown in hexadecimal.
    is_text: bool
    encoding: str
    #: Whether some bytes are not of that encoding, and are shown as escapes.
    damaged: bool
    compression: str | None
    pager: Pager


def image_type(name: str) -> str | None:
    return _IMAGES.get(os.path.splitext(name)[1][1:].lower())


def excerpt(file: StoredFile, page: int, encoding: str | None = None) -> Excerpt:
    compression = compression_of(file)
    last = None if compression else Pager.over(file.size, PAGE, page).last
    page = min(page, last or page)
    offset = (page - 1) * PAGE
    if compression and offset >= MAX_DECOMPRESSED:
        limit = show_size(MAX_DECOMPRESSED)
        raise UsageError(f"a preview reaches {limit} into a compressed file; download it for more")
    with file.contents() as stream:
        encoding = encoding or _MARKS.get(stream.peek(2)[:2], "utf-8")
        newline = "\n".encode(encoding)
        # One character early, to see whether a line begins exactly at `offset`.
        lead = min(offset, len(newline))
        if compression:
            for passed in range(0, offset - lead, MB):
                stream.read(min(MB, offset - lead - passed))
        else:
            stream.seek(offset - lead)
        data = stream.read(lead + PAGE + _OVERRUN + 1)
    start, end = (_boundary(data, at, newline) for at in (lead, lead + PAGE))
    text = data[start:end].decode(encoding, "backslashreplace")
    damaged = text != data[start:end].decode(encoding, "ignore")
    if not (is_text := "\0" not in data.decode(encoding, "ignore")):
        text, end = _hex(data[lead : lead + PAGE], offset), lead + PAGE
    more = end < len(data)
    pager = Pager(page, last if more else page, more)
    return Excerpt(text, is_text, encoding, damaged, compression, pager)


def _boundary(data: bytes, at: int, newline: bytes) -> int:
    """Where the page that nominally starts at `at` really does."""
    if not 0 < at < len(data):
        return at
    width = len(newline)
    found = at - width - 1
    while (found := data.find(newline, found + 1, at + _OVERRUN - 1)) >= 0:
        if found % width == 0:
            return found + width
    tail = data[at : at + 3] if width == 1 else b""
    return at + len(tail) - len(tail.lstrip(bytes(range(0x80, 0xC0))))


def _hex(data: bytes, offset: int) -> str:
    rows = ((at, data[at : at + 16]) for at in range(0, len(data), 16))
    return "\n".join(
        f"{offset + at:010x}  {row.hex(' '):<47}  {row.translate(_PRINTABLE).decode()}"
        for at, row in rows
    )
