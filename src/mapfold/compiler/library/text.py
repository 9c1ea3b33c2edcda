"""The rarer methods of `str`, and templates."""

from typing import Any

from mapfold.compiler.runtime import cpython
from mapfold.compiler.runtime.core.lists import collect
from mapfold.compiler.runtime.core.machine import (
    Native,
    at_compile_time,
    bail,
    is_constant,
    unsupported,
)
from mapfold.compiler.runtime.text.rewriting import DROP, has_line_break, translated, zero_filled
from mapfold.compiler.runtime.text.strings import Str, concatenated


def formatted(fields: Any) -> Any:
    """Each field is a value and its format spec."""
    parts: Any = ()
    for value, spec in fields:
        parts += (format(value, spec),)
    return parts[0] if len(parts) == 1 else concatenated(parts)


@at_compile_time
def _byte_table(table: Any) -> tuple[bytes, bool] | None:
    """What becomes of each byte of ASCII, and whether the other characters stay as they are."""
    if type(table) is not dict or not all(type(point) is int for point in table):
        return None
    results = [table.get(point, point) for point in range(128)]
    for point, result in enumerate(results):
        if result is None or (type(result) is str and len(result) < 2):
            results[point] = ord(result) if result else None
        if results[point] is not None and not (
            type(results[point]) is int and 0 <= results[point] < 128
        ):
            return None
    ascii = bytes(DROP if result is None else result for result in results)
    return ascii + bytes(range(128, 256)), max(table, default=0) < 128


def translate(text: Str, table: Any, /) -> Any:
    if is_constant(table):
        known = _byte_table(table)
        if known is not None and (known[1] or text.isascii()):
            return translated(text, known[0])
    return cpython.call(str.translate, str, text, table)


def splitlines(text: Str, /) -> Any:
    if has_line_break(text):
        bail()
    return collect((text,)).sliced(None, 1 if text else 0, None)


def zfill(text: Str, width: int, /) -> Any:
    return zero_filled(text, width)


@at_compile_time
def _codec(name: Any, errors: Any) -> str | None:
    import codecs

    try:
        codecs.lookup_error(errors)
        return codecs.lookup(name).name
    except (LookupError, TypeError, ValueError):
        return None


class Encoded(Native):
    """Bytes that are the UTF-8 of `text`."""

    stands_for = bytes
    text: Str

    def __len__(self) -> int:
        return self.text.size

    def decode(self, encoding: str = "utf-8", errors: str = "strict") -> Str:
        return _unchanged_by(self.text, _codec(encoding, errors))


_WITHOUT_WIDE = bytes(range(128)) + bytes([DROP]) * 128


def encode(text: Str, /, encoding: str = "utf-8", errors: str = "strict") -> Encoded:
    codec = _codec(encoding, errors)
    if codec == "ascii" and errors == "ignore" and not text.ascii:
        kept = translated(text, _WITHOUT_WIDE)
        return Encoded(Str(kept.at, kept.size, True))
    return Encoded(_unchanged_by(text, codec))


def _unchanged_by(text: Str, codec: str | None) -> Str:
    if codec not in ("utf-8", "ascii", "iso8859-1", "cp1252"):
        unsupported()
    if codec != "utf-8" and not text.isascii():
        bail()
    return text
