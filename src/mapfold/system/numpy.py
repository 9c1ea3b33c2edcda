"""NumPy's values, known without importing NumPy.

Pickle is the general way to copy, weigh and store a value. For a small array, each of those would
take longer than a mapper does.
"""

import copyreg
import sys
from typing import Any

#: Bools, numbers, times, and strings of a fixed width.
_FLAT = "biufcmMSU"
#: A larger array's own pickle is the quicker, since it makes one copy fewer.
_SMALL = 4096


def is_scalar(kind: type) -> bool:
    """Whether it is an immutable scalar type. A `void` is a row, whose fields can be assigned."""
    numpy = sys.modules.get("numpy") if kind.__module__ == "numpy" else None
    return bool(numpy and issubclass(kind, numpy.generic) and not issubclass(kind, numpy.void))


def is_flat_array(value: Any) -> bool:
    """Whether it is an array whose buffer holds all of its data. A subclass may hold more."""
    kind: type = type(value)
    return kind is _array_type() and value.dtype.kind in _FLAT


def dispatch_table() -> dict[type, Any] | None:
    """For a `Pickler`, if there can be any arrays."""
    kind = _array_type()
    return copyreg.dispatch_table | {kind: _reduce} if kind else None


def _array_type() -> type | None:
    return getattr(sys.modules.get("numpy"), "ndarray", None)


def _reduce(array: Any) -> Any:
    if array.dtype.kind in _FLAT and 0 < array.nbytes <= _SMALL and array.flags.c_contiguous:
        return type(array), (array.shape, array.dtype, bytearray(array.tobytes()))
    return array.__reduce_ex__(5)
