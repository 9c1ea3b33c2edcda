"""A MongoDB filter, from Extended JSON or a dict to BSON, with no condition lost on the way."""

import json
from collections import Counter
from typing import Any
from uuid import UUID

import bson
from bson import json_util
from bson.codec_options import CodecOptions

from mapfold.model.errors import UsageError

#: The marks of the types whose parsers pass over other names, and the names that each does take.
_LAX = {"$regex": {"$options"}, "$binary": {"$type"}, "$undefined": set()}


def parse_query(query: Any, options: CodecOptions[Any]) -> bytes:
    try:
        if isinstance(query, str):
            query = json.loads(query, object_pairs_hook=_value)
        return bson.encode({} if query is None else query, codec_options=options)
    except (
        ValueError,
        TypeError,
        LookupError,
        ArithmeticError,
        RecursionError,
        bson.errors.BSONError,
    ) as error:
        raise UsageError(
            "the query must be an object in Extended JSON, with names in double quotes, such as "
            f'{{"day": {{"$gte": {{"$date": "2024-01-31T00:00:00Z"}}}}}} ({error})'
        ) from None


def _value(pairs: list[tuple[str, Any]]) -> Any:
    """What is not exactly one of Extended JSON's types goes to the server as it is written."""
    fields = dict(pairs)
    if len(fields) < len(pairs):
        name = Counter(name for name, _ in pairs).most_common(1)[0][0]
        raise UsageError(f'the query has "{name}" twice in one object; join the two with "$and"')
    if any(mark in fields and fields.keys() - {mark} - rest for mark, rest in _LAX.items()):
        return fields
    if "$regex" in fields and set(str(fields.get("$options", ""))) - set("imsxu"):
        return fields
    value = json_util.object_hook(fields)
    # Left as a UUID, it is stored as the URL's `uuidRepresentation` says.
    return UUID(fields["$uuid"]) if "$uuid" in fields and value is not fields else value
