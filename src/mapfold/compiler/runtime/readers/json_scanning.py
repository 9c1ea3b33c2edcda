"""Checking a JSON text, and noting where its values are. Nothing is converted.

Each value gets a *node* of four words: its key's address and size if it has one, then its own
address, and its size above its tag. An object or array has instead the address and number of its
members, whose nodes lie side by side. One more follows those, with the start and end of its text.
"""

from mapfold.compiler.runtime.core.machine import (
    Ptr,
    below,
    choose,
    data,
    get,
    load,
    mask_between,
    mask_equal,
    outline,
    rare,
    shift_right,
    store,
    swap_bytes,
    trailing_zeros,
)
from mapfold.compiler.runtime.core.memory import copy, find_byte
from mapfold.compiler.runtime.text.numerals import ZEROS, non_digits

INTS_WRAP = True
NODE = 32
#: An object's tag and an array's are their closing brackets.
STRING, ESCAPED, INT, FLOAT, BOOL, NULL, OBJECT, ARRAY = *range(1, 7), *b"}]"
VALID, INVALID, IN_DOUBT = range(3)

#: How deep CPython can go depends on its stack.
DEEPEST = 64
#: The lowest limit that CPython can be given for the digits of an int.
_LONGEST_NUMBER = 640
_QUOTE, _BACKSLASH, _COMMA, _COLON, _MINUS, _PLUS, _POINT, _ZERO, _SPACE = b'"\\,:-+.0 '
_TRUE, _FALS, _NULL, _NA, _IN = (
    int.from_bytes(word, "little") for word in b"true fals null Na In".split()
)
_SPACES = sum(1 << byte for byte in b" \t\n\r")
_ESCAPES = dict(zip(b'"\\/bfnrt', b'"\\/\b\f\n\r\t'))
#: By byte: what it stands for after a backslash, or 0; and its value as a hex digit, or 255.
_UNESCAPED = bytes(_ESCAPES.get(byte, 0) for byte in range(256))
_HEX = bytes("0123456789abcdef".find(chr(byte).lower()) & 255 for byte in range(256))


def _skip_spaces(at: Ptr, end: Ptr) -> Ptr:
    while rare(load(at) <= _SPACE):
        if rare(load(at) != _SPACE) and (at == end or not shift_right(_SPACES, load(at)) & 1):
            break
        at += 1
    return at


def _marks(at: Ptr) -> int:
    """The bytes that end a plain stretch of a string."""
    return mask_equal(at, _QUOTE, 64) | mask_equal(at, _BACKSLASH, 64) | mask_between(at, 0, 31, 64)


def _marks_from(at: Ptr) -> tuple[Ptr, int]:
    """The first vector that has any."""
    marks = _marks(at)
    while not marks:
        at += 64
        marks = _marks(at)
    return at, marks


def _first_mark(quote: Ptr, base: Ptr, marks: int) -> tuple[Ptr, Ptr, int]:
    """The first after an opening quote; and the `marks` from `base` that are left after it.

    Strings share one mask, so the processor can find the end of several at once.
    """
    ahead = marks & marks - 1
    if rare(ahead == 0) or rare(base + trailing_zeros(marks) != quote):
        base, ahead = _marks_from(quote + 1)
    return base + trailing_zeros(ahead), base, ahead & ahead - 1


@outline
def scan(at: Ptr, end: Ptr, root: Ptr, heap: Ptr) -> tuple[int, Ptr]:
    """The verdict, and the end of what is used of `heap`. A control character must be at `end`.

    The members of open containers are stacked above `root`, and move to `heap` when theirs closes.
    Each area needs a node for every byte, and two more.
    """
    node = parent = root
    text = at
    depth = closer = 0
    base, marks = at, _marks(at)
    while True:
        at = _skip_spaces(at, end)
        if closer == OBJECT:
            if rare(load(at) != _QUOTE):
                return INVALID, heap
            stop, base, marks = _first_mark(at, base, marks)
            node[0], node[1] = at + 1, stop - at - 1
            if rare(load(stop) != _QUOTE):
                stop = _end_of_escaped(stop)
                if load(stop) != _QUOTE:
                    return INVALID, heap
                node[0], node[1] = heap, unescape(heap, at + 1, stop)
                if node[1] < 0:
                    return IN_DOUBT, heap
                heap += node[1]
            at = _skip_spaces(stop + 1, end)
            if rare(load(at) != _COLON):
                return INVALID, heap
            at = _skip_spaces(at + 1, end)
        byte = load(at)
        if byte == _QUOTE:
            stop, base, marks = _first_mark(at, base, marks)
            tag = STRING
            if rare(load(stop) != _QUOTE):
                stop, tag = _end_of_escaped(stop), ESCAPED
                if load(stop) != _QUOTE:
                    return INVALID, heap
            node[2], node[3] = at + 1, (stop - at - 1) << 8 | tag
            at = stop + 1
        elif byte | 32 == ord("{"):
            if rare(depth == DEEPEST):
                return IN_DOUBT, heap
            node[2], node[3] = parent, (at - text) << 8 | closer
            parent, closer, depth = node, byte + 2, depth + 1
            at = _skip_spaces(at + 1, end)
            if load(at) != closer:
                node += NODE
                continue
        else:
            size, tag = _number(at) if byte <= ord("9") else _word(at)
            if rare(not below(size - 1, _LONGEST_NUMBER)):
                # CPython also takes NaN and Infinity.
                word = load(at + (byte == _MINUS), 2)
                unusual = (size != 0) | (word == _NA) | (word == _IN)
                return choose(unusual, IN_DOUBT, INVALID), heap
            node[2], node[3] = at, size << 8 | tag
            at += size
        while True:
            at = _skip_spaces(at, end)
            if depth == 0:
                return choose(at == end, VALID, INVALID), heap
            at += 1
            if load(at - 1) == _COMMA:
                break
            if rare(load(at - 1) != closer):
                return INVALID, heap
            node[4], node[5] = text + (parent[3] >> 8), at
            members, size, node = parent + NODE, node - parent, parent
            parent, tag, closer, depth = get(node + 16, Ptr), closer, node[3] & 0xFF, depth - 1
            if depth:
                members, heap = heap, copy(heap, members, size + NODE)
            node[2], node[3] = members, size // NODE << 8 | tag
        node += NODE


def _word(at: Ptr) -> tuple[int, int]:
    """The size and tag of `true`, `false` or `null`. The size is 0 for anything else."""
    word = load(at, 4)
    false = (word == _FALS) & (load(at + 4) == ord("e"))
    return 4 * ((word == _TRUE) | (word == _NULL)) + 5 * false, choose(word == _NULL, NULL, BOOL)


def _number(start: Ptr) -> tuple[int, int]:
    """Its size, which is 0 if it is malformed, and its tag."""
    first = start
    if rare(load(start) == _MINUS):
        first += 1
    at, tag = _after_digits(first), INT
    if rare((at == first) | (at > first + 1) & (load(first) == _ZERO)):
        return 0, INT
    if load(at) == _POINT:
        first = at + 1
        at, tag = _after_digits(first), FLOAT
    if rare(load(at) | 32 == ord("e")) and at > first:
        first = at + 1 + ((load(at + 1) == _MINUS) | (load(at + 1) == _PLUS))
        at, tag = _after_digits(first), FLOAT
    if rare(at == first):
        return 0, INT
    return at - start, tag


def _after_digits(at: Ptr) -> Ptr:
    while True:
        others = non_digits(load(at, 8) ^ ZEROS)
        if others:
            return at + (trailing_zeros(others) >> 3)
        at += 8


def _hex(at: Ptr) -> int:
    """The value of four digits; above 0xFFFF if one is none."""
    table = data(_HEX)
    one, two = load(table + load(at)), load(table + load(at + 1))
    three, four = load(table + load(at + 2)), load(table + load(at + 3))
    return one << 12 | two << 8 | three << 4 | four | ((one | two | three | four) >> 4) << 16


@outline
def _end_of_escaped(at: Ptr) -> Ptr:
    """From a mark in a string to its closing quote, or else to where it goes wrong."""
    while load(at) == _BACKSLASH:
        if load(at + 1) == ord("u") and _hex(at + 2) <= 0xFFFF:
            at += 6
        elif load(data(_UNESCAPED) + load(at + 1)):
            at += 2
        else:
            break
        if load(at) != _BACKSLASH:
            at, marks = _marks_from(at)
            at += trailing_zeros(marks)
    return at


@outline
def unescape(start: Ptr, at: Ptr, end: Ptr) -> int:
    """Write a checked string's UTF-8, and return its size; -1 if it has a lone surrogate."""
    to, high = start, 0
    while at < end:
        if load(at) != _BACKSLASH:
            stop = find_byte(at, end, _BACKSLASH)
            stop = choose(stop < end, stop, end)
            to, at = copy(to, at, stop - at), stop
        elif load(at + 1) != ord("u"):
            store(to, load(data(_UNESCAPED) + load(at + 1)))
            to, at = to + 1, at + 2
        else:
            point, at = _hex(at + 2), at + 6
            if (point >> 10 == 0x37) != (high != 0):
                return -1
            if point >> 10 != 0x36:
                to = _write_utf8(to, choose(high == 0, point, (high << 10) + point - 0x35FDC00))
                high = 0
            elif load(at, 2) == _BACKSLASH | ord("u") << 8:
                high = point
            else:
                return -1
    return to - start


def _write_utf8(to: Ptr, point: int) -> Ptr:
    more = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000)
    sixes = point & 63 | point << 2 & 0x3F00 | point << 4 & 0x3F0000 | point << 6 & 0x3F000000
    spelled = shift_right(swap_bytes(sixes | 0x80808080), 56 - 8 * more) | 0x780 >> more & 0xF0
    store(to, choose(more == 0, point, spelled), 4)
    return to + 1 + more
