"""Taking pairs from job code: checked, and safe from later changes."""

import pickle
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import cache
from itertools import chain, islice
from typing import Any, TypeAlias

from mapfold.analysis.classes import is_own
from mapfold.analysis.signatures import is_generator
from mapfold.model.errors import preview
from mapfold.model.keys import PLAIN
from mapfold.model.steps import Function
from mapfold.system import numpy
from mapfold.system.pickling import dumps
from mapfold.system.weights import weigh
from mapfold.tasks.failures import JOB_EXCEPTIONS, job_error

Chunk: TypeAlias = tuple[list[Any], list[Any]]
#: Checks or copies a key whose type is not PLAIN: `keys.admit` before a shuffle, else `snapshot`.
KeyCheck: TypeAlias = Callable[[Any], Any]

CHUNK = 2048
_FIRST_CHUNK = 8
_CHUNK_WEIGHT = 4 << 20
_IMMUTABLE = PLAIN | {float}
_IMMUTABLE_ELSEWHERE = {"datetime", "decimal", "fractions", "bson.objectid"}


def yielding(code: Function) -> Function:
    """`code` as a generator function, whether it yields its pairs or returns them."""
    if is_generator(code):
        return code

    def generator(*arguments: Any, **named: Any) -> Iterator[Any]:
        result = code(*arguments, **named)
        if isinstance(result, str | bytes | int | float | dict) or (
            isinstance(result, tuple) and result
        ):
            raise TypeError(
                f"it returned {preview(result)}. Write `yield key, value`, "
                "or return a list of pairs"
            )
        if result is not None:
            yield from result

    return generator


def take(pairs: Iterable[Any], check_key: KeyCheck) -> Chunk:
    """The keys and values of `pairs`. This loop runs for every pair that is not compiled."""
    keys: list[Any] = []
    values: list[Any] = []
    plain, immutable = PLAIN, _IMMUTABLE
    for pair in pairs:
        # A two-letter word would unpack as well as a pair does.
        if type(pair) is not tuple and not isinstance(pair, tuple | list):
            raise _not_a_pair(pair)
        try:
            key, value = pair
        except ValueError:
            raise _not_a_pair(pair) from None
        # `is` is quicker than `in`, so the commonest types are asked about first.
        keys.append(key if type(key) is str or type(key) in plain else check_key(key))
        values.append(value if type(value) is int or type(value) in immutable else snapshot(value))
    return keys, values


def chunks(
    pairs: Iterator[Any], check_key: KeyCheck, blame: Callable[[BaseException], Exception]
) -> Iterator[Chunk]:
    """`pairs` a few at a time. An exception from job code is raised as `blame` words it."""
    # One small record may yield a whole file, so chunks grow only while their pairs are light.
    size = _FIRST_CHUNK
    while True:
        try:
            chunk = take(islice(pairs, size), check_key)
        except JOB_EXCEPTIONS as error:
            failure = blame(error)
            raise failure from failure.__cause__
        if len(chunk[0]) < size:
            yield from [chunk] if chunk[0] else []
            return
        size = min(chunk_size(chunk), 16 * size)
        yield chunk


def chunk_size(like: Chunk) -> int:
    """How many such pairs to hold at once."""
    keys, values = (side[:: len(side) // 4 + 1] for side in like)
    return min(_CHUNK_WEIGHT * len(keys) // (weigh(keys) + weigh(values)) + 1, CHUNK)


def run_hook(hook: Function | None, name: str, check_key: KeyCheck) -> Iterator[Chunk]:
    """The pairs of a `setup` or `cleanup`, if there is one."""
    if hook is not None:
        pairs = chain.from_iterable(call() for call in [yielding(hook)])
        yield from chunks(pairs, check_key, lambda error: job_error(name, error))


def snapshot(value: Any) -> Any:
    """`value` as it is now."""
    kind: type = type(value)
    if kind is tuple:
        if _IMMUTABLE.issuperset(map(type, value)):
            return value
        others = [part for part in value if _may_change(part)]
        # Two parts may share an object, which only a copy of the whole keeps.
        if len(others) < 2 or _are_separate_arrays(others):
            return tuple(map(snapshot, value))
    if _is_fixed(kind):
        return value
    if numpy.is_flat_array(value):
        return value.copy("K")  # In its own layout, which decides the order of a float sum.
    if kind is list and _are_fixed(value):
        return value.copy()
    if kind is dict and _are_fixed(value) and _are_fixed(value.values()):
        return value.copy()
    if isinstance(value, tuple) and is_own(kind):
        return tuple.__new__(kind, snapshot(tuple(value)))
    if kind is set and _IMMUTABLE.issuperset(map(type, value)):
        return set(iter(value))  # One by one, for the order that pickle and kernels give.
    try:
        return pickle.loads(dumps(value))
    except (TypeError, pickle.PicklingError) as error:
        hint = "; make it a list" if isinstance(value, Iterable) else ""
        raise TypeError(f"a {kind.__name__} cannot be yielded ({error}){hint}") from None


def _are_fixed(parts: Collection[Any]) -> bool:
    return _IMMUTABLE.issuperset(map(type, parts)) or all(map(_is_fixed, set(map(type, parts))))


def _are_separate_arrays(parts: list[Any]) -> bool:
    return all(map(numpy.is_flat_array, parts)) and len(set(map(id, parts))) == len(parts)


@cache
def _is_fixed(kind: type) -> bool:
    return kind in _IMMUTABLE or kind.__module__ in _IMMUTABLE_ELSEWHERE or numpy.is_scalar(kind)


def _may_change(part: Any) -> bool:
    kind: type = type(part)
    if kind is tuple:
        return any(map(_may_change, part))
    return not _is_fixed(kind)


def _not_a_pair(item: Any) -> TypeError:
    hint = ": put several fields in a tuple, as in `yield key, (a, b)`"
    crowded = isinstance(item, tuple) and len(item) > 2
    return TypeError(
        f"it yielded {preview(item)}, not a pair. Write `yield key, value`{hint if crowded else ''}"
    )
