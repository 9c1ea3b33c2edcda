"""Adding values to each key's partials, on CPython.

The work is done a column at a time, so that types are checked once per chunk and the loops that
remain are as tight as hand-written ones. The package's docstring says what a partial is.
"""

from collections import _count_elements, defaultdict, deque  # type: ignore[attr-defined]
from collections.abc import Callable, Iterable, Sequence
from itertools import compress, filterfalse, islice, repeat
from math import isfinite
from operator import is_not
from sys import getsizeof
from typing import Any

from mapfold.folds import PICKS, SKIP, UNFOLDABLE, Fold
from mapfold.folds.exact import Addends, compact_floats
from mapfold.folds.partials import SHORT, comparison, decimal_sums, merge
from mapfold.folds.shapes import NUMBERS, common_shape, is_decimal, shape_of
from mapfold.system.pickling import dumps
from mapfold.system.weights import weigh

_INTS = frozenset({int, bool})
# From here on an int has no float, so whether a sum raises depends on the order of its addends.
_HUGE = 2**1024 - 2**970
# A dict entry just after the dict has grown, and its place in a drained column.
_ENTRY_BYTES = 100
_NUMBER_BYTES = 36
_LIST_BYTES = 90
_DECIMAL_SUM_BYTES = 290
_LOOSE_ADDENDS = 16_384
# Grouping pays while keys have at least this many values in a batch.
_GROUP_SIZE = 4
_BATCH = 65_536
# An object weighs about this many times its pickle.
_EXPANSION = 8


class FoldTable:
    """The partials of each fold for each key.

    When several folds take the values themselves, numbers are first grouped by key, so that each
    costs one lookup, and `min`, `max` and `len` do the rest.
    """

    def __init__(self, folds: Sequence[Fold]) -> None:
        self._folds = folds
        self._grouping = len(folds) > 1 and not any(fold.operand for fold in folds)
        self._groups: defaultdict[Any, list[Any]] = defaultdict(list)
        self._grouped = 0
        self._grouped_type: type = float
        #: How many keys are in `_groups` and not yet in any column.
        self._only_grouped = 0
        self._reset()

    def _reset(self) -> None:
        self._columns = [_COLUMNS[fold.kind](fold) for fold in self._folds]
        # One column's dict doubles as the list of keys, for as long as it skips none.
        self._leader = min(self._columns, key=lambda column: column.fold.operand is not None)
        self._keys = self._leader.partials

    def __len__(self) -> int:
        return len(self._keys) + self._only_grouped

    @property
    def has_unfoldable(self) -> bool:
        return any(column.unfoldable for column in self._columns)

    def newest(self, count: int) -> list[Any]:
        """Keys that were added last, to be weighed."""
        return list(islice(reversed(self._groups or self._keys), count))

    def add(self, keys: list[Any], values: list[Any]) -> None:
        """Fold in `values[i]` under `keys[i]`. Neither list is changed or kept."""
        value_types = set(map(type, values)) if self._grouping else None
        if value_types and self._group(keys, values, value_types):
            return
        self._fold_groups()
        for column in self._columns:
            kept = keys
            if operand := column.fold.operand:
                operands = _apply(operand, values)
                types = set(map(type, operands))
                if type(SKIP) in types:
                    wanted = list(map(is_not, operands, repeat(SKIP)))
                    kept, operands = list(compress(keys, wanted)), list(compress(operands, wanted))
                    types.remove(type(SKIP))
                    if self._keys is column.partials:
                        self._keys = dict.fromkeys(self._keys)
            elif column.fold.kind == "count":
                operands, types = values, set()
            else:
                operands = values
                types = value_types = value_types or set(map(type, values))
            if kept:
                column.add(kept, operands, types)
        if self._keys is not self._leader.partials:
            self._keys.update(zip(keys, repeat(None)))

    def _group(self, keys: list[Any], values: list[Any], types: set[type]) -> bool:
        if types not in ({int}, {float}) or not _are_finite(values):
            return False
        if self._grouped_type not in types:
            self._fold_groups()
            (self._grouped_type,) = types
        added = _append_each(self._groups, keys, values)
        self._only_grouped += len(added) - sum(map(self._keys.__contains__, added))
        self._grouped += len(values)
        if self._grouped >= _BATCH:
            self._grouping = self._grouped >= _GROUP_SIZE * len(self._groups)
            self._fold_groups()
        return True

    def _fold_groups(self) -> None:
        if self._groups:
            keys, groups = list(self._groups), list(self._groups.values())
            for column in self._columns:
                column.add_groups(keys, groups, self._grouped_type)
            self._groups.clear()
            self._grouped = self._only_grouped = 0

    def weight(self, key_bytes: float) -> int:
        """An upper estimate of the table's size in bytes, given the mean size of a key."""
        total = len(self._keys) * key_bytes + self._grouped * _NUMBER_BYTES
        per_group = _LIST_BYTES + (_ENTRY_BYTES + _NUMBER_BYTES) * (1 + len(self._columns))
        total += len(self._groups) * (key_bytes + per_group)
        if self._keys is not self._leader.partials:
            total += len(self._keys) * _ENTRY_BYTES
        for column in self._columns:
            total += column.weight()
            if len(column.partials) < len(self._keys) or column.fold.operand:
                # After a skip, the column holds another object for the same key.
                total += len(column.partials) * key_bytes
        return int(total)

    def drain(self) -> tuple[list[Any], list[list[Any]]]:
        """Empty the table. Returns the keys as first seen, and each fold's partials for them."""
        self._fold_groups()
        keys = list(self._keys)
        drained = []
        for column in self._columns:
            partials = column.close()
            if partials is self._keys:
                drained.append(list(partials.values()))
            else:
                drained.append(list(map(partials.get, keys, repeat(column.empty))))
        self._reset()
        return keys, drained


def _apply(operand: Callable[[Any], Any], values: list[Any]) -> list[Any]:
    # Not map(), which would take an operand's StopIteration for the end of the values.
    try:
        return [operand(value) for value in values]
    except Exception:
        operands = []
    for value in values:
        try:
            operands.append(operand(value))
        except Exception:
            operands.append(UNFOLDABLE)
    return operands


class _Column:
    """One fold's partials. `add` enters each key it is given into `partials`, in order."""

    empty: Any = 0

    def __init__(self, fold: Fold) -> None:
        self.fold = fold
        self.partials: dict[Any, Any] = {}
        self.unfoldable: set[Any] = set()

    def add(self, keys: list[Any], operands: list[Any], types: set[type]) -> None:
        raise NotImplementedError

    def add_groups(self, keys: list[Any], groups: list[list[Any]], kind: type) -> None:
        """Add a list of operands for each key. They are all finite, and all ints or all floats."""
        raise NotImplementedError

    def weight(self) -> float:
        entries = len(self.partials) + len(self.unfoldable)
        return entries * (_ENTRY_BYTES + _NUMBER_BYTES)

    def close(self) -> dict[Any, Any]:
        self.partials.update(zip(self.unfoldable, repeat(UNFOLDABLE)))
        return self.partials


class _Count(_Column):
    def add(self, keys: list[Any], operands: list[Any], types: set[type]) -> None:
        _count_elements(self.partials, keys)
        if type(UNFOLDABLE) in types:
            self.unfoldable.update(k for k, x in zip(keys, operands) if x is UNFOLDABLE)

    def add_groups(self, keys: list[Any], groups: list[list[Any]], kind: type) -> None:
        _add_each(self.partials, keys, map(len, groups))


class _Sum(_Column):
    """Ints are added as they come. Floats wait in lists, compacted when they pile up."""

    def __init__(self, fold: Fold) -> None:
        super().__init__(fold)
        self.floats: defaultdict[Any, Addends] = defaultdict(list)
        #: A key's Decimals, as `folds/decimals.py` keeps them.
        self.decimals: dict[Any, Any] = {}
        self.held = 0
        self.limit = _LOOSE_ADDENDS

    def add(self, keys: list[Any], operands: list[Any], types: set[type]) -> None:
        if types <= _INTS and operands[-1] == 1 and operands.count(1) == len(operands):
            _count_elements(self.partials, keys)
        elif types <= _INTS and _are_finite(operands):
            _add_each(self.partials, keys, operands)
        elif types == {float}:
            self._add_floats(keys, operands)
        elif len(types) == 1 and is_decimal(*types):
            self._add_decimals(keys, operands)
        else:
            self._add_mixed(keys, operands)
        if self.held > self.limit:
            self._compact()

    def add_groups(self, keys: list[Any], groups: list[list[Any]], kind: type) -> None:
        _add_each(self.partials, keys, map(sum, groups) if kind is int else repeat(0))
        if kind is float:
            for key, group in zip(keys, groups):
                addends = self.floats[key]
                self.held -= len(addends)
                addends += group
                if len(addends) > SHORT:
                    addends[:] = compact_floats(addends)
                self.held += len(addends)

    def _add_floats(self, keys: list[Any], operands: list[float]) -> None:
        self.held += len(operands)
        for key in _append_each(self.floats, keys, operands):
            self.partials.setdefault(key, 0)

    def _add_decimals(self, keys: list[Any], operands: list[Any]) -> None:
        groups: defaultdict[Any, list[Any]] = defaultdict(list)
        _append_each(groups, keys, operands)
        self.partials.update(zip(filterfalse(self.partials.__contains__, groups), repeat(0)))
        self.unfoldable.update(decimal_sums().add_groups(self.decimals, groups))

    def _add_mixed(self, keys: list[Any], operands: list[Any]) -> None:
        ints = self.partials
        decimal_keys, decimals = [], []
        for key, operand in zip(keys, operands):
            total = ints.setdefault(key, 0)
            if type(operand) is float:
                self.floats[key].append(operand)
                self.held += 1
            elif type(operand) in _INTS and -_HUGE < operand < _HUGE:
                ints[key] = total + operand
            elif is_decimal(type(operand)):
                decimal_keys.append(key)
                decimals.append(operand)
            else:
                self.unfoldable.add(key)
        if decimals:
            self._add_decimals(decimal_keys, decimals)

    def _compact(self) -> None:
        for addends in self.floats.values():
            if len(addends) > SHORT:
                addends[:] = compact_floats(addends)
        self.held = sum(map(len, self.floats.values()))
        self.limit = 4 * self.held + _LOOSE_ADDENDS

    def weight(self) -> float:
        lists = len(self.floats) * (_ENTRY_BYTES + _LIST_BYTES)
        decimals = len(self.decimals) * (_ENTRY_BYTES + _DECIMAL_SUM_BYTES)
        return super().weight() + lists + decimals + self.held * _NUMBER_BYTES

    def close(self) -> dict[Any, Any]:
        self._compact()
        for key, addends in self.floats.items():
            if whole := self.partials[key]:
                addends.append(whole)
            self.partials[key] = addends
        for key, partial in self.decimals.items():
            rest = self.partials[key]
            self.partials[key] = merge(self.fold, partial, rest) if rest else partial
        return super().close()


def _are_finite(numbers: list[Any]) -> bool:
    """True only if each has a finite float. False also if their sum has none."""
    try:
        return isfinite(sum(numbers, 0.0))
    except OverflowError:
        return False


def _add_each(totals: dict[Any, int], keys: list[Any], ints: Iterable[int]) -> None:
    get = totals.get
    for key, number in zip(keys, ints):
        totals[key] = get(key, 0) + number


def _append_each(
    lists: defaultdict[Any, list[Any]], keys: list[Any], items: list[Any]
) -> list[Any]:
    """Append each item to its key's list. Returns the keys that are new, in order."""
    known = len(lists)
    deque(map(list.append, map(lists.__getitem__, keys), items), maxlen=0)
    return list(islice(reversed(lists), len(lists) - known))[::-1]


class _Best(_Column):
    """A min or a max. All of a key's operands must have one shape, so that any two compare."""

    empty = None

    def __init__(self, fold: Fold) -> None:
        super().__init__(fold)
        #: The shape that all operands so far share, or None.
        self.shape: object = None
        self.operand_bytes = 0.0

    def add(self, keys: list[Any], operands: list[Any], types: set[type]) -> None:
        best, current = self.partials, self.partials.setdefault
        shape = common_shape(operands, types)
        self.shape = shape if not best or shape == self.shape else None
        if self.shape is None:
            for key, operand in zip(keys, operands):
                if shape_of(operand) is None or shape_of(operand) != shape_of(
                    current(key, operand)
                ):
                    self.unfoldable.add(key)
                    best[key] = None
                else:
                    best[key] = merge(self.fold, best[key], operand)
        elif self.fold.latest:
            beats = comparison(self.fold)
            for key, operand in zip(keys, operands):
                if beats(operand, current(key, operand)):
                    best[key] = operand
        elif self.fold.kind == "min":
            for key, operand in zip(keys, operands):
                if operand < current(key, operand):
                    best[key] = operand
        else:
            for key, operand in zip(keys, operands):
                if operand > current(key, operand):
                    best[key] = operand
        if shape is not float:
            self._weigh(operands)

    def _weigh(self, operands: list[Any]) -> None:
        sample = operands[:: len(operands) // 16 + 1]
        self.operand_bytes = max(self.operand_bytes, sum(map(_size, sample)) / len(sample))

    def add_groups(self, keys: list[Any], groups: list[list[Any]], kind: type) -> None:
        ordered: Iterable[Any] = map(reversed, groups) if self.fold.latest else groups
        self.add(keys, list(map(min if self.fold.kind == "min" else max, ordered)), {kind})

    def weight(self) -> float:
        return super().weight() + len(self.partials) * self.operand_bytes


class _Pick(_Best):
    """An argmin or an argmax. What holds for the operands of a `_Best` holds for its ranks."""

    def add(self, keys: list[Any], operands: list[Any], types: set[type]) -> None:
        best, current, beats = self.partials, self.partials.setdefault, comparison(self.fold)
        ranks = [pair[0] if type(pair) is tuple else None for pair in operands]
        shape = common_shape(ranks, set(map(type, ranks)))
        self.shape = shape if not best or shape == self.shape else None
        for key, rank, pair in zip(keys, ranks, operands):
            held = current(key, pair)
            if self.shape is None and not (
                type(held) is tuple and shape_of(rank) and shape_of(rank) == shape_of(held[0])
            ):
                self.unfoldable.add(key)
            elif beats(rank, held[0]):
                best[key] = pair
        self._weigh(operands)

    def close(self) -> dict[Any, Any]:
        # The reducer's own code may have made items that cannot travel, such as regex matches.
        if _pickled_size(list(self.partials.values())) is None:
            self.unfoldable.update(self.partials)
        return super().close()


class _Concat(_Column):
    empty = ()

    def __init__(self, fold: Fold) -> None:
        super().__init__(fold)
        self.items: defaultdict[Any, list[Any]] = defaultdict(list)
        self.items_weight = 0

    def add(self, keys: list[Any], operands: list[Any], types: set[type]) -> None:
        self.partials.update(zip(keys, repeat(())))
        for key, items in compress(zip(keys, operands), operands):
            if items is UNFOLDABLE:
                self.unfoldable.add(key)
            else:
                self.items[key] += items
        self.items_weight += weigh(list(filter(None, operands)))

    def weight(self) -> float:
        return super().weight() + len(self.items) * _ENTRY_BYTES + self.items_weight

    def close(self) -> dict[Any, Any]:
        self.partials.update(zip(self.items, zip(self.items.values())))
        if _pickled_size(list(self.items.values())) is None:
            self.unfoldable.update(self.items)
        return super().close()


def _size(operand: Any) -> int:
    if type(operand) is tuple:
        return getsizeof(operand) + sum(map(_size, operand))
    return getsizeof(operand) if _is_flat(operand) else _EXPANSION * (_pickled_size(operand) or 0)


def _pickled_size(item: Any) -> int | None:
    try:
        return len(dumps(item))
    except Exception:
        return None


def _is_flat(operand: Any) -> bool:
    kind = type(operand)
    return kind in NUMBERS or kind is str or operand is None or is_decimal(kind)


_COLUMNS: dict[str, type[_Column]] = {"count": _Count, "sum": _Sum, "min": _Best, "max": _Best}
_COLUMNS.update(dict.fromkeys(PICKS, _Pick), concat=_Concat)
