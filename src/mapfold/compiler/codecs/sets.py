"""Sets. The payload is a list of the members, in the set's order.

Each copy that `pickle` makes may have another order, and an interpreted mapper's set is copied
twice: when it is yielded, and through its run or its file of pairs. A kernel's must end in the same
order. No kernel takes a set from Python, as the order it had when it was yielded is lost by then.
"""

from typing import Any

from mapfold.compiler.codecs.base import (
    Codec,
    codec_for,
    codec_for_object,
    read_wrapped,
    write_wrapped,
)
from mapfold.compiler.library.sets import Set, set_
from mapfold.compiler.runtime.core.machine import Ptr
from mapfold.compiler.runtime.text.numerals import NUMERAL_ROOM
from mapfold.compiler.values import Struct, Value


class Sets(Codec):
    is_wrapped, copies_exactly = True, False

    @classmethod
    def of_value(cls, value: Value) -> Codec | None:
        if not (isinstance(value, Struct) and value.kind is Set):
            return None
        keys: Any = value.parts[0]
        members = codec_for(keys.parts[0])
        return cls(set, (members,)) if members.repeated else None

    @classmethod
    def of_payload(cls, payload: Any) -> Codec | None:
        members = codec_for_object(payload)
        return cls(set, (members,)) if members and members.repeated else None

    def room(self, value: Set) -> int:
        return NUMERAL_ROOM + self.parts[0].room(value.unordered())

    def write(self, to: Ptr, value: Set) -> Ptr:
        return write_wrapped(to, self.tag, value.in_order())

    def read(self, at: Ptr) -> Any:
        found = read_wrapped(at, self.tag, self.parts[0])
        return found and (Set(set_(found[0]).keys, True, found[0]), found[1])

    @staticmethod
    def from_payload(payload: Any, stored: bool) -> Any:
        return set(iter(set(payload))) if stored and len(payload) > 1 else set(payload)
