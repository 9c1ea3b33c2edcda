"""Characters in valid UTF-8."""

from mapfold.compiler.runtime.core.machine import (
    Ptr,
    below,
    count_ones,
    lanes,
    load,
    mask_between,
    mask_equal,
    outline,
    rare,
    shift_right,
)
from mapfold.compiler.runtime.core.memory import in_lanes

INTS_WRAP = True


def all_ascii(at: Ptr, size: int) -> bool:
    while True:
        if mask_between(at, 0x80, 0xFF) & in_lanes(size):
            return False
        if size <= lanes():
            return True
        at += lanes()
        size -= lanes()


def count_characters(at: Ptr, size: int) -> int:
    count = size
    while True:
        count -= count_ones(mask_between(at, 0x80, 0xBF) & in_lanes(size))
        if size <= lanes():
            return count
        at += lanes()
        size -= lanes()


def size_at(at: Ptr) -> int:
    lead = load(at)
    return 1 + (lead >= 0xC0) + (lead >= 0xE0) + (lead >= 0xF0)


@outline
def skip_characters(at: Ptr, count: int) -> Ptr:
    while count > 0:
        at += size_at(at)
        count -= 1
    return at


def start_before(end: Ptr) -> Ptr:
    """Of the character that ends at `end`."""
    at = end - 1
    while load(at) & 0xC0 == 0x80:
        at -= 1
    return at


def decoded(at: Ptr) -> tuple[int, int]:
    """A code point and its size."""
    word = load(at, 4)
    if not word & 0x80:
        return word & 0x7F, 1
    if not word & 0x20:
        return (word & 0x1F) << 6 | word >> 8 & 0x3F, 2
    point = (word & 0x0F) << 12 | word >> 2 & 0xFC0 | word >> 16 & 0x3F
    if not word & 0x10:
        return point, 3
    return point << 6 | word >> 24 & 0x3F, 4


@outline
def code_point(at: Ptr) -> int:
    return decoded(at)[0]


def is_ascii_space(byte: int) -> bool:
    """As `str.isspace` has it, with the four separators from 0x1C."""
    return below(byte - 9, 5) | below(byte - 28, 5)


def is_wide_space(at: Ptr) -> bool:
    lead = load(at)
    return (lead == 0xC2 or below(lead - 0xE1, 3)) and _wide_spaces(at, 1)[0] != 0


def space_mask(at: Ptr, valid: int, ascii: bool) -> tuple[int, int]:
    """The bytes of whitespace that begins in a vector: those in it, and those in the next."""
    spaces = mask_between(at, 9, 13) | mask_between(at, 28, 32)
    if not ascii:
        # Kana begin as U+3000 does. Past the vector's end, any byte may be its last.
        ideographic = mask_equal(at, 0xE3) & (mask_equal(at, 0x80) >> 2 | 3 << lanes() - 2)
        suspects = (mask_equal(at, 0xC2) | mask_between(at, 0xE1, 0xE2) | ideographic) & valid
        if rare(suspects != 0):
            wide, overhang = _wide_spaces(at, suspects)
            return spaces | wide, overhang
    return spaces, 0


@outline
def _wide_spaces(at: Ptr, suspects: int) -> tuple[int, int]:
    """U+0085, 00A0, 1680, 2000 to 200A, 2028, 2029, 202F, 205F and 3000."""
    second, third = at + 1, at + 2
    two = mask_equal(at, 0xC2) & (mask_equal(second, 0x85) | mask_equal(second, 0xA0)) & suspects
    low = mask_between(third, 0x80, 0x8A) | mask_between(third, 0xA8, 0xA9)
    punctuation = mask_equal(second, 0x80) & (low | mask_equal(third, 0xAF))
    punctuation |= mask_equal(second, 0x81) & mask_equal(third, 0x9F)
    ogham = mask_equal(at, 0xE1) & mask_equal(second, 0x9A)
    ideographic = mask_equal(at, 0xE3) & mask_equal(second, 0x80)
    three = mask_equal(at, 0xE2) & punctuation | (ogham | ideographic) & mask_equal(third, 0x80)
    three &= suspects
    leads = two | three
    overhang = shift_right(leads, lanes() - 1) | shift_right(three, lanes() - 2)
    return leads | leads << 1 | three << 2, overhang


@outline
def has_surrogate(at: Ptr, size: int) -> bool:
    while size > 0:
        if mask_equal(at, 0xED) & mask_between(at + 1, 0xA0, 0xBF) & in_lanes(size):
            return True
        at += lanes()
        size -= lanes()
    return False


def invalid_mask(at: Ptr) -> int:
    """The bytes among 64 at which UTF-8 goes wrong, given the three before them."""
    before = at - 1
    expected = mask_between(before, 0xC0, 0xFF, 64) | mask_between(at - 2, 0xE0, 0xFF, 64)
    wrong = (expected | mask_between(at - 3, 0xF0, 0xFF, 64)) ^ mask_between(at, 0x80, 0xBF, 64)
    wrong |= mask_between(at, 0xC0, 0xC1, 64) | mask_between(at, 0xF5, 0xFF, 64)
    # Overlong spellings, surrogates, and what lies past U+10FFFF.
    wrong |= mask_equal(before, 0xE0, 64) & mask_between(at, 0x80, 0x9F, 64)
    wrong |= mask_equal(before, 0xED, 64) & mask_between(at, 0xA0, 0xBF, 64)
    wrong |= mask_equal(before, 0xF0, 64) & mask_between(at, 0x80, 0x8F, 64)
    return wrong | mask_equal(before, 0xF4, 64) & mask_between(at, 0x90, 0xBF, 64)
