"""Decoding BSON, from a server or from a file."""

from collections.abc import Collection, Iterator
from typing import Any

from mapfold.model.errors import missing_extra
from mapfold.sources.base import Records, Unreadable
from mapfold.sources.blocks import Parsed, gathered

try:
    import bson
    from bson.codec_options import CodecOptions, DatetimeConversion, TypeDecoder, TypeRegistry
    from bson.errors import BSONError
except ImportError:
    raise missing_extra("BSON", "mongodb") from None


class _PlainInts(TypeDecoder):
    """Whether a number is stored in 32 or 64 bits must not decide how it is folded or written."""

    bson_type = bson.Int64

    def transform_bson(self, value: Any) -> int:
        return int(value)


#: A date that Python cannot hold is kept as milliseconds.
OPTIONS: CodecOptions[dict[str, Any]] = CodecOptions(
    datetime_conversion=DatetimeConversion.DATETIME_AUTO,
    type_registry=TypeRegistry([_PlainInts()]),
)


def length_at(data: bytes, offset: int) -> int:
    return int.from_bytes(data[offset : offset + 4], "little")


def each_document(data: bytes) -> Iterator[bytes]:
    start = 0
    while start < len(data):
        end = start + length_at(data, start)
        yield data[start:end]
        start = end


def decode(
    data: bytes, fields: Collection[str] | None, options: CodecOptions[Any] = OPTIONS
) -> Iterator[Records | Unreadable]:
    """`data` holds whole documents, end to end."""
    try:
        documents = bson.decode_all(data, options)
    except BSONError:
        return gathered(_decode_one(each, options) for each in each_document(data))
    return iter([Records(documents, len(documents), fields=fields)])


def _decode_one(data: bytes, options: CodecOptions[Any]) -> Parsed:
    try:
        return [bson.decode(data, options)], 1
    except BSONError as error:
        return Unreadable(data, f"this document is not valid BSON: {error}")
