"""JSON objects and arrays of too many shapes to have a codec for each. The payload is their text.

A kernel reads one as it does a record of the `jsonl` format, converting only what the job asks for.
"""

import json
from typing import Any

from mapfold.compiler.codecs.base import Codec, read_wrapped, write_wrapped
from mapfold.compiler.codecs.scalars import Text
from mapfold.compiler.runtime.core.machine import Ptr, loaded
from mapfold.compiler.runtime.text.json_writing import WORST_GROWTH
from mapfold.compiler.runtime.text.numerals import NUMERAL_ROOM
from mapfold.compiler.values import Value, type_of

_TEXT = Text(str)
_DOCUMENTS = "mapfold.compiler.runtime.readers.json_documents:"


class Documents(Codec):
    """Its one name is the `outline` of the examples from which a reader learns their types."""

    is_wrapped = is_opaque = True

    @classmethod
    def of_value(cls, value: Value) -> Codec | None:
        examples: Any = value.parts[-1]  # type: ignore[union-attr]
        return cls(type_of(value), (), False, (examples.value.outline,))

    def room(self, value: Any) -> int:
        return 2 * NUMERAL_ROOM + WORST_GROWTH * value.text_size()  # type: ignore[no-any-return]

    def write(self, to: Ptr, value: Any) -> Ptr:
        return write_wrapped(to, self.tag, loaded(_DOCUMENTS + "text_of")(value))

    def read(self, at: Ptr) -> Any:
        found = read_wrapped(at, self.tag, _TEXT)
        if found is None:
            return None
        value = loaded(_DOCUMENTS + "scanned_again")(found[0], self.kind, self.names[0])
        return None if value is None else (value, found[1])

    @staticmethod
    def from_payload(payload: str, stored: bool) -> Any:
        return json.loads(payload)
