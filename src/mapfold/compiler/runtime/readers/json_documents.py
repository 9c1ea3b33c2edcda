"""JSON objects and arrays that stay as their nodes: changed, printed and passed on without types.

A changed object has no text. In place of its end it has a bound on the size of one, and no start.
"""

from types import NoneType
from typing import Any

from mapfold.compiler.codecs.base import Codec, walk
from mapfold.compiler.codecs.scalars import Text
from mapfold.compiler.library.sequences import NOTHING
from mapfold.compiler.runtime.core.machine import (
    Ptr,
    at_compile_time,
    bail,
    built,
    choose,
    codec_of,
    get,
    is_constant,
    load,
    move,
    rare,
    store,
    unsupported,
)
from mapfold.compiler.runtime.core.memory import allocate, copy, copy_exactly, reserve
from mapfold.compiler.runtime.core.state import local
from mapfold.compiler.runtime.readers import json_scanning as tags
from mapfold.compiler.runtime.readers.json_scanning import DEEPEST, NODE, scan
from mapfold.compiler.runtime.readers.json_values import (
    Items,
    Members,
    distinct_count,
    examples_in,
    find_member,
    without_escapes,
)
from mapfold.compiler.runtime.readers.lines import LF
from mapfold.compiler.runtime.readers.records import as_line
from mapfold.compiler.runtime.text.json_writing import (
    WORST_GROWTH,
    Scanned,
    json_room,
    write_json,
    write_word,
)
from mapfold.compiler.runtime.text.numerals import parse_float
from mapfold.compiler.runtime.text.strings import Str

INTS_WRAP = True
_MINUS_ZERO = int.from_bytes(b"-0", "little")
_KINDS = (dict, list, str, int, float, bool, NoneType)
#: The quotes, colon and comma of a member, and some to spare.
_PUNCTUATION = 16


class WholeArray(Items):
    pass


class WholeObject(Members):
    def copy(self) -> "WholeObject":
        return self

    def mutate_setitem(self, key: Any, value: Any) -> tuple["WholeObject", None]:
        """Only for a value that JSON gives back as it was."""
        if not (is_constant(key) and type(key) is str):
            unsupported()
        name: Any = key
        address, word, size = _node_of(built(value))
        at = self.place_of(key)
        count = self.count + (at == self.count)
        members = self._copied(count, self.count, name.size + size + _PUNCTUATION)
        node = members + NODE * at
        node[0], node[1], node[2], node[3] = name.at, name.size, address, word
        examples = _with_member(self.examples, key, type(value), True)
        return WholeObject(members, count, examples), None

    def mutate_setdefault(self, key: Any, default: Any = None, /) -> Any:
        if key in self:
            return self, self[key]
        return self.mutate_setitem(key, default)[0], default

    def mutate_update(self, items: Any, /) -> tuple["WholeObject", None]:
        if not isinstance(items, dict):
            unsupported()
        result = self
        for key, value in items.items():
            result = result.mutate_setitem(key, value)[0]
        return result, None

    def merged_into(self, first: Any) -> "WholeObject":
        """`{**first, **self}`."""
        examples, size = self.examples, self.text_size()
        result = WholeObject(self._copied(0, 0, 0), 0, examples)
        for key, value in first.items():
            result = result.mutate_setitem(key, value)[0]
            examples = _with_member(examples, key, type(value), False)
        members, count = result._copied(result.count + len(self), result.count, 0), result.count
        size, node = size + result.text_size(), self.members
        while node < self.after_members():
            found = find_member(members, result.count, get(node, Ptr), node[1])
            move(choose(found >= members, found, members + NODE * count), node, NODE)
            count, node = count + (found < members), node + NODE
        after = members + NODE * count
        after[0], after[1] = 0, size
        return WholeObject(members, count, examples)

    def mutate_pop(self, key: Any, default: Any = NOTHING, /) -> Any:
        value = self[key] if default is NOTHING else self.get(key, default)
        return self._without(self.place_of(key)), value

    def mutate_delitem(self, key: Any) -> Any:
        if key not in self:
            raise KeyError
        return self._without(self.place_of(key)), None

    def _without(self, at: int) -> "WholeObject":
        count = self.count - (at < self.count)
        members = self._copied(count, at, 0)
        copy_exactly(members + NODE * at, self.members + NODE * (at + 1), NODE * (count - at))
        return WholeObject(members, count, self.examples)

    def place_of(self, key: Any) -> int:
        """Its count if it lacks the key."""
        node, count = self.member(key)[0], len(self)
        return (node - self.members) // NODE if node >= self.members else count

    def _copied(self, count: int, kept: int, longer: int) -> Ptr:
        members = allocate(NODE * (count + 2))
        copy(members, self.members, NODE * kept)
        after = members + NODE * count
        after[0], after[1] = 0, self.text_size() + longer
        return members


def _node_of(value: Any) -> tuple[Ptr, int, int]:
    """The last two words of a node for it, and the size of its text."""
    if type(value) is str:
        text: Any = value
        return text.at, text.size << 8 | tags.STRING, text.size
    if not _survives(codec_of(value)):
        unsupported()
    start = allocate(WORST_GROWTH * json_room(value))
    end = write_json(start, value, "unicode")
    store(end, LF)
    root = _scanned(start, end)
    return get(root + 16, Ptr), root[3], end - start


@at_compile_time
def _survives(codec: Codec) -> bool:
    """Whether JSON gives such a value back as it was."""
    for each in walk([codec]):
        has_other_keys = each.kind is dict and each.repeated and each.parts[:1] != (Text(str),)
        if each.kind not in _KINDS or (has_other_keys and not each.is_opaque):
            return False
    return True


@at_compile_time
def _with_member(examples: Any, key: str, kind: type, replaces: bool) -> Any:
    return examples.with_member(key, kind, replaces)


def text_of(value: Any) -> Str:
    after = value.after_members()
    if after[0]:
        return Str(get(after, Ptr), value.text_size(), False)
    start = allocate(WORST_GROWTH * value.text_size())
    return Str(start, write_nodes(start, value, "unicode") - start, False)


def write_nodes(to: Ptr, value: Scanned, dumps: str) -> Ptr:
    """As `json.dumps` would, once it had been loaded."""
    node, end, closer = value.members, value.after_members(), _closer(type(value))  # type: ignore[attr-defined]
    stack = top = allocate(24 * DEEPEST)
    to = _opened(to, node, (end - node) // NODE, closer)
    while True:
        if node == end:
            to -= 2 * (load(to - 1) != closer - 2)
            store(to, closer)
            if top == stack:
                return to + 1
            to, top = write_word(to + 1, ", "), top - 24
            node, end, closer = get(top, Ptr), get(top + 8, Ptr), top[2]
            continue
        if closer == tags.OBJECT:
            to = write_word(write_json(to, Str(get(node, Ptr), node[1], False), dumps), ": ")
        at, size, tag = get(node + 16, Ptr), node[3] >> 8, node[3] & 0xFF
        node += NODE
        if tag >= tags.ARRAY:
            top[0], top[1], top[2] = node, end, closer
            top, node, end, closer = top + 24, at, at + NODE * size, tag
            to = _opened(to, at, size, tag)
        else:
            to = write_word(_write_scalar(to, at, size, tag, dumps), ", ")


@at_compile_time
def _closer(kind: type) -> int:
    return tags.OBJECT if kind is dict else tags.ARRAY


def _opened(to: Ptr, members: Ptr, count: int, closer: int) -> Ptr:
    if closer == tags.OBJECT:
        distinct_count(members, count)
    store(to, closer - 2)
    return to + 1


def _write_scalar(to: Ptr, at: Ptr, size: int, tag: int, dumps: str) -> Ptr:
    at, size, tag = without_escapes(at, size, tag)
    if tag == tags.STRING:
        return write_json(to, Str(at, size, False), dumps)
    if tag == tags.FLOAT:
        return write_json(to, parse_float(Str(at, size, True)), dumps)
    if rare(load(at, 2) == _MINUS_ZERO):
        at, size = at + 1, 1
    return copy(to, at, size)


def scanned_again(text: Str, kind: type, outlines: tuple[str, ...]) -> Any:
    """From `text_of`. None if it is not of this `kind`."""
    if load(text.at) + 2 != _closer(kind):
        return None
    line = as_line(text)
    root = _scanned(line.at, line.end)
    members, count = get(root + 16, Ptr), root[3] >> 8
    return (WholeObject if kind is dict else WholeArray)(members, count, examples_in(outlines))


def _scanned(start: Ptr, end: Ptr) -> Ptr:
    """Its node, which is good until the arena is next used."""
    room = NODE * (end - start + 2)
    heap = reserve(2 * room)
    root = heap + room
    verdict, top = scan(start, end, root, heap)
    if verdict != tags.VALID:
        bail()
    # A reducer may hold very many, so only the members are kept, and not the room that they needed.
    if root[3] & 0xFF >= tags.ARRAY:
        root[2], local.arena = top, copy(top, root + NODE, NODE * ((root[3] >> 8) + 1))
    return root
