"""JSON objects and arrays of too many shapes to have a codec for each. The payload is their text.

A kernel reads one as it does a record of the `jsonl` format, converting only what the job asks for.
"""

import json
from collections.abc import Sequence
from functools import cache
from typing import Any

from mapfold.compiler.codecs.base import Codec, read_wrapped, write_wrapped
from mapfold.compiler.codecs.scalars import Text
from mapfold.compiler.runtime.core.machine import MAX_PARTS, Ptr, loaded
from mapfold.compiler.runtime.text.json_writing import WORST_GROWTH
from mapfold.compiler.runtime.text.numerals import NUMERAL_ROOM
from mapfold.compiler.values import Value, type_of

_TEXT = Text(str)
_DOCUMENTS = "mapfold.compiler.runtime.readers.json_documents:"


class Documents(Codec):
    """Its `names` are JSON texts with no data, from which a reader learns what types to expect.

    It is `repeated` if it may hold one list or dict in two places.
    """

    is_wrapped = is_opaque = True

    @classmethod
    def of_value(cls, value: Value) -> Codec | None:
        examples: Any = value.parts[-1]  # type: ignore[union-attr]
        return cls(type_of(value), (), examples.value.may_share, _outlines_of(examples.value))

    @classmethod
    def of_payload(cls, payload: Any) -> Codec | None:
        document = json.loads(payload)
        return cls(type(document), (), False, _outlines([document]))

    def room(self, value: Any) -> int:
        return 2 * NUMERAL_ROOM + WORST_GROWTH * value.text_size()  # type: ignore[no-any-return]

    def write(self, to: Ptr, value: Any) -> Ptr:
        return write_wrapped(to, self.tag, loaded(_DOCUMENTS + "text_of")(value))

    def read(self, at: Ptr) -> Any:
        found = read_wrapped(at, self.tag, _TEXT)
        if found is None:
            return None
        value = loaded(_DOCUMENTS + "scanned_again")(found[0], self.kind, self.names)
        return None if value is None else (value, found[1])

    @staticmethod
    def from_payload(payload: str, stored: bool) -> Any:
        return json.loads(payload)


@cache
def _outlines_of(examples: Any) -> tuple[str, ...]:
    return _outlines(examples.values)


def _outlines(values: Sequence[Any]) -> tuple[str, ...]:
    return tuple(sorted({json.dumps(_blank(each)) for each in values}))


def _blank(value: Any) -> Any:
    if type(value) is dict:
        return {key: _blank(member) for key, member in value.items()}
    if type(value) is list:
        return [*map(_blank, value[:MAX_PARTS]), *map(json.loads, _outlines(value[MAX_PARTS:]))]
    return type(value)()
