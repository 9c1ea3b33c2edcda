"""The fewest decimal digits that read back as a float, by Giulietti's Schubfach method.

The float, and the midpoints between it and its neighbours, are scaled by a power of ten that leaves
the midpoints between 1 and 10 apart. At most one multiple of ten then lies between them, which is
the answer. If none does, it is the nearest whole number that does.
"""

from mapfold.compiler.runtime.core.machine import below, choose, data, mix

INTS_WRAP = True
#: From this up to 1e16, the power of ten is one that 128 bits hold exactly.
SMALLEST = 1e-38
_POWERS = b"".join((10**n << 128 >> (10**n).bit_length()).to_bytes(16, "little") for n in range(56))
_HIDDEN = 1 << 52


def _high_product(one: int, other: int) -> int:
    return mix(one, other) ^ one * other


def _scaled(low: int, high: int, number: int) -> int:
    """The top 64 bits of the product. The lowest is set if any that were dropped are."""
    carried = _high_product(low, number)
    middle = high * number + carried
    return _high_product(high, number) + below(middle, carried) | (middle | low * number != 0)


def shortest_digits(bits: int) -> tuple[int, int]:
    """For a positive float's bits: 16 or 17 digits, perhaps ending in zeros, and a power of ten."""
    fraction, twos = bits & _HIDDEN - 1, (bits >> 52) - 1075
    # Just below a power of two, floats are half as far apart.
    uneven = fraction == 0
    # The constants are log10(2), log10(4 / 3) and log2(10) in fixed point.
    tens = twos * 1262611 - 524031 * uneven >> 22
    shift = twos + (-tens * 1741647 >> 19) + 1
    power = data(_POWERS) + 16 * -tens
    low, high = power[0], power[1]
    # All three count in quarters. A midpoint itself reads back as the float with an even fraction.
    quarters, odd = 4 * (fraction | _HIDDEN), fraction & 1
    least = _scaled(low, high, quarters - 2 + uneven << shift) + odd
    exact = _scaled(low, high, quarters << shift)
    most = _scaled(low, high, quarters + 2 << shift) - odd
    whole = exact >> 2
    rounder = whole // 10
    down, up = least <= 40 * rounder, 40 * rounder + 40 <= most
    if down != up:
        return 10 * (rounder + up), tens
    down, up = least <= 4 * whole, 4 * whole + 4 <= most
    return whole + choose(down != up, +up, +((exact & 3) + (whole & 1) > 2)), tens
