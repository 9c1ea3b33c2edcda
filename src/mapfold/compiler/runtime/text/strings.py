"""`str`: a stretch of valid UTF-8, most often of the input block itself."""

from collections.abc import Iterable, Iterator
from operator import mod
from typing import Any

from mapfold.compiler.runtime.core.lists import List, bound, collect, position
from mapfold.compiler.runtime.core.machine import (
    Hint,
    Ptr,
    at_compile_time,
    bail,
    count_ones,
    is_constant,
    lanes,
    load,
    mask_between,
    mask_equal,
    move_flipping_case,
    multiply_overflows,
    rare,
    shape,
    shift_right,
    through_cpython,
    trailing_zeros,
    unsupported,
)
from mapfold.compiler.runtime.core.memory import (
    Comparable,
    allocate,
    compare,
    copy,
    find,
    find_last,
    greatest,
    in_lanes,
    index,
    low_bits,
    reserve,
    same,
)
from mapfold.compiler.runtime.core.state import local
from mapfold.compiler.runtime.text import splitting, unicode
from mapfold.compiler.runtime.text.characters import recase, span

INTS_WRAP = True
#: Methods with no code here, and what they return. CPython runs them from within the kernel.
METHODS_THROUGH_CPYTHON: dict[str, type] = {
    **dict.fromkeys(["capitalize", "center", "expandtabs", "ljust", "rjust", "swapcase"], str),
    **dict.fromkeys(["title", "translate", "zfill", "format"], str),
    **dict.fromkeys(["isidentifier", "islower", "isprintable", "istitle", "isupper"], bool),
}

_DIGITS, _LETTERS = ((48, 57),), ((65, 90), (97, 122))


@at_compile_time
def _ascii_ranges(characters: str) -> tuple[tuple[int, int], ...]:
    ranges: list[tuple[int, int]] = []
    for byte in sorted(set(characters.encode("ascii", "ignore"))):
        ranges.append((ranges.pop()[0] if ranges and ranges[-1][1] == byte - 1 else byte, byte))
    return tuple(ranges)


class Str(Comparable):
    stands_for = str
    at: Ptr
    size: int
    #: Promises one byte to each character.
    ascii: Hint

    @property
    def end(self) -> Ptr:
        return self.at + self.size

    def part(self, start: Ptr, end: Ptr) -> "Str":
        return Str(start, end - start, self.ascii)

    def isascii(self) -> bool:
        return self.ascii or unicode.all_ascii(self.at, self.size)

    # Operators

    def __bool__(self) -> bool:
        return self.size != 0

    def __len__(self) -> int:
        return self.size if self.ascii else unicode.count_characters(self.at, self.size)

    def __eq__(self, other: Any) -> bool:
        size = self.size if is_constant(self.size) else other.size
        return self.size == other.size and same(self.at, other.at, size)

    def _order(self, other: "Str") -> int:
        return compare(self.at, self.size, other.at, other.size)

    def __contains__(self, other: "Str") -> bool:
        return find(self.at, self.end, other.at, other.size) + other.size <= self.end

    def __add__(self, other: "Str") -> "Str":
        return concatenated((self, other))

    def __mul__(self, times: int) -> "Str":
        times = greatest(index(times), 0)
        if multiply_overflows(self.size, times):
            bail()
        at = to = allocate(self.size * times)
        while to < local.arena:
            to = copy(to, self.at, self.size)
        return self.part(at, to)

    __rmul__ = __mul__

    def __mod__(self, values: object) -> Any:
        return through_cpython(mod, str, self, values)

    # Characters

    def _skip(self, count: int, length: int) -> Ptr:
        """The address of character `count` of `length`."""
        if self.ascii or length == self.size:
            return self.at + count
        return unicode.skip_characters(self.at, count)

    def _character(self, at: Ptr) -> "Str":
        return Str(at, 1 if self.ascii else unicode.size_at(at), self.ascii)

    def __getitem__(self, at: int) -> "Str":
        length = len(self)
        return self._character(self._skip(position(at, length), length))

    def __iter__(self) -> Iterator["Str"]:
        at = self.at
        while at < self.end:
            character = self._character(at)
            at = character.end
            yield character

    def sliced(self, start: int | None, stop: int | None, step: int | None) -> "Str":
        if step is not None:
            return self.part(self.at, self.at).join(collect(self).sliced(start, stop, step))
        if start is None and stop is None:
            return self
        length = len(self)
        first = bound(start, length, 0)
        at = self.at if start is None else self._skip(first, length)
        if stop is None:
            return self.part(at, self.end)
        return self.part(at, self._skip(greatest(bound(stop, length, 0), first), length))

    def _all_within(self, ranges: Any, method: Any) -> bool:
        at, size = self.at, self.size
        while True:
            others = in_lanes(size)
            for low, high in ranges:
                others &= ~mask_between(at, low, high)
            if others:
                if self.ascii or others & ~mask_between(at, 0x80, 0xFF):
                    return False
                return span(method, self.at, self.end, -1)[0] == self.end
            if size <= lanes():
                return self.size != 0
            at += lanes()
            size -= lanes()

    def isdigit(self) -> bool:
        return self._all_within(_DIGITS, str.isdigit)

    def isdecimal(self) -> bool:
        return self._all_within(_DIGITS, str.isdecimal)

    def isnumeric(self) -> bool:
        return self._all_within(_DIGITS, str.isnumeric)

    def isalpha(self) -> bool:
        return self._all_within(_LETTERS, str.isalpha)

    def isalnum(self) -> bool:
        return self._all_within(_DIGITS + _LETTERS, str.isalnum)

    def isspace(self) -> bool:
        return self.size != 0 and self.lstrip().size == 0

    def _recased(self, low: int, high: int, method: Any) -> Any:
        to = allocate(self.size)
        done = 0
        while True:
            move_flipping_case(to + done, self.at + done, low, high)
            done += lanes()
            if done >= self.size:
                break
        if self.isascii() or recase(method, to, self.at, self.end):
            return Str(to, self.size, self.ascii)
        return through_cpython(method, str, self)

    def lower(self) -> Any:
        return self._recased(65, 90, str.lower)

    def casefold(self) -> Any:
        return self._recased(65, 90, str.casefold)

    def upper(self) -> Any:
        return self._recased(97, 122, str.upper)

    # Searching

    def startswith(self, prefix: Any, /) -> bool:
        if isinstance(prefix, tuple):
            return any(self.startswith(only_text(each)) for each in prefix)
        return self.size >= prefix.size and same(self.at, prefix.at, prefix.size)

    def endswith(self, suffix: Any, /) -> bool:
        if isinstance(suffix, tuple):
            return any(self.endswith(only_text(each)) for each in suffix)
        return self.size >= suffix.size and same(self.end - suffix.size, suffix.at, suffix.size)

    def removeprefix(self, prefix: "Str", /) -> "Str":
        return self.part(self.at + prefix.size * self.startswith(prefix), self.end)

    def removesuffix(self, suffix: "Str", /) -> "Str":
        return self.part(self.at, self.end - suffix.size * self.endswith(suffix))

    def _within(self, needle: "Str", start: int | None, stop: int | None) -> "Str":
        # CPython does not find "" past the end, though the slice from there is "".
        if start is not None and needle.size == 0:
            bail()
        return self.sliced(start, stop, None)

    def find(self, needle: "Str", start: int | None = None, stop: int | None = None, /) -> int:
        where = self._within(needle, start, stop)
        found = find(where.at, where.end, needle.at, needle.size)
        return len(self.part(self.at, found)) if found + needle.size <= where.end else -1

    def rfind(self, needle: "Str", start: int | None = None, stop: int | None = None, /) -> int:
        where = self._within(needle, start, stop)
        found = find_last(where.at, where.end, needle.at, needle.size)
        return len(self.part(self.at, found)) if found >= where.at else -1

    def index(self, needle: "Str", start: int | None = None, stop: int | None = None, /) -> int:
        return _found(self.find(needle, start, stop))

    def rindex(self, needle: "Str", start: int | None = None, stop: int | None = None, /) -> int:
        return _found(self.rfind(needle, start, stop))

    def count(self, needle: "Str", /) -> int:
        return len(self) + 1 if needle.size == 0 else self.split(needle).length - 1

    def replace(self, old: "Str", new: "Str", count: int = -1, /) -> "Str":
        if old.size == 0:
            bail()
        if not (is_constant(old.size) and is_constant(new.size) and new.size <= old.size):
            return new.join(self.split(old, count))
        at, count = self.at, index(count)
        if old.size == 1 and new.size == 0 and count < 0 and self.size <= 8:
            return self._without(load(old.at))
        start = to = reserve(self.size)
        while count:
            found = find(at, self.end, old.at, old.size)
            if found + old.size > self.end:
                break
            to = copy(to, at, found - at)
            if new.size:
                to = copy(to, new.at, new.size)
            at = found + old.size
            count -= 1
        local.arena = copy(to, at, self.end - at)
        return Str(start, local.arena - start, self.ascii and new.ascii)

    def _without(self, byte: int) -> "Str":
        """For a string that fits one word, such as a number with a thousands separator."""
        word, found = load(self.at, 8), mask_equal(self.at, byte, 16) & ((1 << self.size) - 1)
        size = self.size - count_ones(found)
        # The first turn is harmless if there is nothing to remove, and saves a branch.
        while True:
            before = low_bits(8 * trailing_zeros(found))
            word = word & before | shift_right(word, 8) & ~before
            found = (found & (found - 1)) >> 1
            if not found:
                break
        to = allocate(8)
        to[0] = word
        return Str(to, size, self.ascii)

    # Trimming

    def _is_among(self, at: Ptr, characters: Any) -> bool:
        byte = load(at)
        if characters is None:
            if self.ascii or byte < 0x80:
                return unicode.is_ascii_space(byte)
            return unicode.is_wide_space(at)
        if is_constant(characters) and (self.ascii or characters.isascii()):
            found = False
            for low, high in _ascii_ranges(characters):
                found |= byte == low if low == high else (byte >= low) & (byte <= high)
            return found
        if is_constant(characters) and byte < 0x80:
            return Str(at, 1, True)._is_among(at, characters)
        return self._character(at) in characters

    def lstrip(self, characters: Any = None, /) -> "Str":
        at = self.at
        _optional_str(characters)
        while at < self.end and self._is_among(at, characters):
            at = self._character(at).end
        return self.part(at, self.end)

    def rstrip(self, characters: Any = None, /) -> "Str":
        end = self.end
        _optional_str(characters)
        while end > self.at:
            last = end - 1 if self.ascii else unicode.start_before(end)
            if not self._is_among(last, characters):
                break
            end = last
        return self.part(self.at, end)

    def strip(self, characters: Any = None, /) -> "Str":
        return self.lstrip(characters).rstrip(characters)

    # Splitting and joining

    def _pieces(self, start: Ptr, end: Ptr) -> List:
        local.arena = end
        return List(start, (end - start) >> 4, 0, shape(self))

    def split(self, sep: "Str | None" = None, maxsplit: int = -1) -> List:
        out, limit = reserve(16 * self.size + 16), index(maxsplit)
        if sep is None:
            return self._pieces(
                out, splitting.split_words(out, self.at, self.end, limit, self.ascii)
            )
        size = _separator_size(sep)
        return self._pieces(out, splitting.split_at(out, self.at, self.end, sep.at, size, limit))

    def rsplit(self, sep: "Str | None" = None, maxsplit: int = -1) -> List:
        limit = index(maxsplit)
        if sep is None:
            words = self.split()
            if limit < 0 or limit >= words.length:
                return words
            kept = words.length - limit
            rest = self.part(self.at, words.item(kept - 1).end)
            return collect((rest,)).extended(words.sliced(kept, None, None))
        out, size = reserve(16 * self.size + 16), _separator_size(sep)
        end = splitting.split_from_right(out, self.at, self.end, sep.at, size, limit)
        return self._pieces(out, end).reversed()

    def partition(self, sep: "Str", /) -> tuple["Str", "Str", "Str"]:
        found = find(self.at, self.end, sep.at, _separator_size(sep))
        if found + sep.size > self.end:
            return self._around(self.end, self.end)
        return self._around(found, found + sep.size)

    def rpartition(self, sep: "Str", /) -> tuple["Str", "Str", "Str"]:
        found = find_last(self.at, self.end, sep.at, _separator_size(sep))
        if found < self.at:
            return self._around(self.at, self.at)
        return self._around(found, found + sep.size)

    def _around(self, start: Ptr, end: Ptr) -> tuple["Str", "Str", "Str"]:
        return self.part(self.at, start), self.part(start, end), self.part(end, self.end)

    def join(self, parts: Iterable[Any], /) -> "Str":
        pieces = collect(parts)
        if pieces.element is None:
            return self.part(self.at, self.at)
        size = 0
        for piece in pieces:
            size += only_text(piece).size + self.size
        start = to = allocate(size)
        for piece in pieces:
            to = copy(to, piece.at, piece.size)
            if not is_constant(self.size) or self.size:
                to = copy(to, self.at, self.size)
        return Str(start, greatest(size - self.size, 0), self.ascii and pieces.item(0).ascii)


def concatenated(parts: Any) -> Str:
    size, ascii = 0, True
    for part in parts:
        size += only_text(part).size
        ascii = ascii and part.ascii
    start = to = allocate(size)
    for part in parts:
        to = copy(to, part.at, part.size)
    return Str(start, size, ascii)


def only_text(value: Any) -> Any:
    if not isinstance(value, Str):
        unsupported()
    return value


def _optional_str(value: Any) -> None:
    if value is not None:
        only_text(value)


def _separator_size(sep: Str) -> int:
    if rare(sep.size == 0):
        raise ValueError
    return sep.size


def _found(at: int) -> int:
    if at < 0:
        raise ValueError
    return at
