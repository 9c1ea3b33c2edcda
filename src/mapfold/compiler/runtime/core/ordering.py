"""`sorted`: numbers by radix, and anything else by merging."""

from typing import Any

from mapfold.compiler.runtime.core.arithmetic import SIGN, ordered_bits
from mapfold.compiler.runtime.core.lists import List
from mapfold.compiler.runtime.core.machine import Ptr, bail, choose, move, outline, width_of
from mapfold.compiler.runtime.core.memory import allocate, least, reserve, up_to
from mapfold.compiler.runtime.core.radix import ITEM, room_to_sort, sort_items

INTS_WRAP = True


def sort_list(items: List, ranks: List, descending: bool) -> List:
    """`items` in the order of `ranks`. Ties keep their order either way."""
    if items.element is None or ranks.element is None:
        return items
    count, width = items.length, width_of(items.element)
    result = List(allocate(count * width), count, count, items.element)
    numeric = isinstance(ranks.item(0), int | float)
    # Comparing other ranks may allocate, which would overwrite room that is only reserved.
    order = reserve(ITEM * count + room_to_sort(count)) if numeric else allocate(2 * ITEM * count)
    for at in up_to(count):
        rank = _word(ranks.item(at)) ^ choose(descending, -1, 0) if numeric else 0
        order[2 * at], order[2 * at + 1] = rank, at
    if numeric:
        _radix_sort(order, count)
    else:
        order = _merge_sort(order, order + ITEM * count, ranks, descending)
    for at in up_to(count):
        move(result.items + at * width, items.items + order[2 * at + 1] * width, width)
    return result


def _word(number: Any) -> int:
    if isinstance(number, int):
        return number ^ SIGN
    if number != number:
        bail()  # Where NaN ends up depends on the algorithm.
    return ordered_bits(number + 0.0)


@outline
def _radix_sort(order: Ptr, count: int) -> None:
    sort_items(order, count, order + ITEM * count, None)


def _merge_sort(order: Ptr, spare: Ptr, ranks: List, descending: bool) -> Ptr:
    count, run = ranks.length, 1
    while run < count:
        to = 0
        while to < count:
            left, right = to, least(to + run, count)
            middle, end = right, least(right + run, count)
            while to < end:
                from_right = left == middle
                if left < middle and right < end:
                    one, other = order[2 * left + 1], order[2 * right + 1]
                    smaller, larger = choose(descending, one, other), choose(descending, other, one)
                    from_right = ranks.item(smaller) < ranks.item(larger)
                spare[2 * to + 1] = order[2 * choose(from_right, right, left) + 1]
                left += 1 - from_right
                right += from_right
                to += 1
        order, spare = spare, order
        run *= 2
    return order
