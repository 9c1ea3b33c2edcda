"""Pairs as MongoDB documents."""

from collections.abc import Mapping
from datetime import date, datetime
from decimal import Decimal
from typing import Any
from uuid import UUID

import bson
from bson.codec_options import CodecOptions, TypeRegistry
from bson.errors import BSONError

from mapfold.model.columns import Columns
from mapfold.model.errors import JobError, preview
from mapfold.model.keys import order
from mapfold.model.settings import MB
from mapfold.sinks.columns import named_cells, with_types

#: What encoding raises for a value that BSON cannot hold.
UNENCODABLE = (BSONError, ArithmeticError, ValueError, TypeError, RecursionError)

_LARGEST = 16 * MB


def _convert(value: Any) -> Any:
    """Python's types that BSON has an exact counterpart for."""
    if isinstance(value, Decimal):
        return bson.Decimal128(value)
    if isinstance(value, date):
        return datetime(value.year, value.month, value.day)
    if isinstance(value, set | frozenset):
        return sorted(value, key=order)
    if isinstance(value, bytearray):
        return bytes(value)
    if hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, int):
        raise OverflowError
    raise TypeError(f"BSON has no type for a {type(value).__name__}")


OPTIONS: CodecOptions[dict[str, Any]] = CodecOptions(
    type_registry=TypeRegistry(fallback_encoder=_convert),
    uuid_representation=bson.UuidRepresentation.STANDARD,
)


def as_documents(
    keys: list[Any], values: list[Any], columns: Columns | None
) -> list[dict[str, Any]]:
    kinds = set(map(type, keys)) | set(map(type, values))
    if not columns and kinds <= {str, int, float, UUID, bson.ObjectId}:
        return [{"_id": key, "value": value} for key, value in zip(keys, values)]
    return [_document(key, value, columns) for key, value in zip(keys, values)]


def _document(key: Any, value: Any, columns: Columns | None) -> dict[str, Any]:
    identity, fields = _as_id(key), value if isinstance(value, Mapping) else {"value": value}
    if columns:
        front, back = named_cells(key, value, names := list(columns))
        cells = [cell for (cell,) in with_types([[cell] for cell in front + back], columns)]
        front, back = cells[: len(front)], cells[len(front) :]
        key = key if key is None or isinstance(key, tuple) else front[0]
        identity = dict(zip(columns, front)) if isinstance(key, tuple) else key
        fields = dict(zip(names[len(front) :], back))
    if "_id" in fields and fields["_id"] != identity:
        raise JobError(
            f"the value with key {preview(key)} has an _id of its own, {preview(fields['_id'])}. "
            "The key becomes the _id: yield that as the key, or leave it out of the value"
        )
    return {"_id": identity, **fields}


def _as_id(key: Any) -> Any:
    """An `_id` cannot be an array."""
    if not isinstance(key, tuple):
        return key
    names = getattr(key, "_fields", None) or [f"_{n}" for n in range(1, len(key) + 1)]
    return dict(zip(names, map(_as_id, key)))


def check_storable(key: Any, document: dict[str, Any], options: CodecOptions[Any]) -> None:
    try:
        size = len(bson.encode(document, codec_options=options))
        problem = f"it takes {size:,} bytes, and the limit is 16M" if size > _LARGEST else ""
    except OverflowError:
        problem = "a whole number does not fit in 64 bits"
    except ArithmeticError:
        problem = "a Decimal has more than 34 digits, or too large an exponent"
    except UNENCODABLE as error:
        problem = str(error)[-300:]
    if problem:
        raise JobError(f"the pair with key {preview(key)} cannot be stored in MongoDB: {problem}")
