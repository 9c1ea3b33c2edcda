"""The `jsonl` format and `json.loads`. A value is converted only when the job asks for it.

Each type that a value may have is a path of its own in the kernel, so only those that
`rules/examples.py` expects are compiled. A value of any other type bails out.
"""

from collections.abc import Iterator
from functools import cache
from json import JSONDecodeError, JSONDecoder
from types import NoneType
from typing import Any, NamedTuple

from mapfold.compiler.rules.examples import Examples, expected_types, few_layouts, root_examples
from mapfold.compiler.runtime.core.lists import List, collect, position
from mapfold.compiler.runtime.core.machine import (
    Ptr,
    Static,
    at_compile_time,
    bail,
    built,
    get,
    is_constant,
    load,
    loaded,
    outline,
    rare,
)
from mapfold.compiler.runtime.core.memory import allocate, low_bits, reserve, same
from mapfold.compiler.runtime.core.state import local
from mapfold.compiler.runtime.readers import json_scanning as tags
from mapfold.compiler.runtime.readers.json_scanning import (
    IN_DOUBT,
    INVALID,
    NODE,
    VALID,
    scan,
    unescape,
)
from mapfold.compiler.runtime.readers.lines import line_spans
from mapfold.compiler.runtime.readers.records import Record, as_line, display, positions
from mapfold.compiler.runtime.text.json_writing import Scanned
from mapfold.compiler.runtime.text.numerals import parse_float, parse_int
from mapfold.compiler.runtime.text.strings import Str, only_text

INTS_WRAP = True
_TAGS = {int: tags.INT, float: tags.FLOAT, bool: tags.BOOL, NoneType: tags.NULL}
_TAGS |= {dict: tags.OBJECT, list: tags.ARRAY, str: tags.STRING}
#: Looking for repeated keys takes quadratic time, so counting more than this is left to CPython.
_MOST_KEYS = 512
_WHOLE = "mapfold.compiler.runtime.readers.json_documents:Whole"


@at_compile_time
def _tag_of(kind: type) -> int:
    return _TAGS[kind]


@at_compile_time
def _below(examples: Examples, kind: type, key: str | int | None) -> Examples:
    return examples.below(kind, key)


@at_compile_time
@cache
def examples_in(outlines: tuple[str, ...]) -> Examples:
    return Examples(list(map(JSONDecoder().decode, outlines)))


def _value(node: Ptr, examples: Examples, default: type | None = None) -> Any:
    at, size, tag = get(node + 16, Ptr), node[3] >> 8, node[3] & 0xFF
    for kind in expected_types(examples, default):
        if kind is str:
            at, size, tag = without_escapes(at, size, tag)
            # Escapes can spell any character, even in an ASCII file.
            if tag == tags.STRING:
                return Str(at, size, False)
        elif tag == _tag_of(kind):
            return _converted(kind, at, size, examples)
    bail()


def without_escapes(at: Ptr, size: int, tag: int) -> tuple[Ptr, int, int]:
    if rare(tag == tags.ESCAPED):
        to = allocate(size)
        at, size, tag = to, unescape(to, at, at + size), tags.STRING
        if size < 0:
            bail()
    return at, size, tag


def _converted(kind: type, at: Ptr, size: int, examples: Examples) -> Any:
    if kind is dict:
        return Object(at, size, examples)
    if kind is list:
        return Array(at, size, examples)
    if kind is bool:
        return size == len("true")
    if kind is NoneType:
        return None
    return parse_int(Str(at, size, True)) if kind is int else parse_float(Str(at, size, True))


@outline
def find_member(members: Ptr, count: int, key: Ptr, size: int) -> Ptr:
    """The last member with this key; or else a node before `members`."""
    node, word, mask = members + NODE * (count - 1), load(key, 8), low_bits(8 * size)
    while node >= members:
        differs = node[1] ^ size | (load(get(node, Ptr), 8) ^ word) & mask
        if not differs and (size <= 8 or same(get(node, Ptr), key, size)):
            break
        node -= NODE
    return node


@outline
def _repeats_a_key(members: Ptr, count: int) -> bool:
    while count > 1:
        count -= 1
        node = members + NODE * count
        if find_member(members, count, get(node, Ptr), node[1]) >= members:
            return True
    return False


def distinct_count(members: Ptr, count: int) -> int:
    if count > _MOST_KEYS or _repeats_a_key(members, count):
        bail()
    return count


class Members(Record, Scanned):
    members: Ptr
    #: A repeated key counts each time.
    count: int
    examples: Static[Examples]

    def __bool__(self) -> bool:
        return self.count != 0

    def __len__(self) -> int:
        return distinct_count(self.members, self.count)

    def key(self, at: int) -> Str:
        node = self.members + NODE * at
        return Str(get(node, Ptr), node[1], False)

    def value(self, at: int) -> Any:
        return _value(self.members + NODE * at, _below(self.examples, dict, None))

    def after_members(self) -> Ptr:
        return self.members + NODE * self.count

    def member(self, key: Any) -> tuple[Ptr, Examples]:
        only_text(key)
        node = find_member(self.members, self.count, key.at, key.size)
        return node, _below(self.examples, dict, key if is_constant(key) else None)

    def __contains__(self, key: Any) -> bool:
        return self.member(key)[0] >= self.members

    def __getitem__(self, key: Any) -> Any:
        node, examples = self.member(key)
        if node < self.members:
            raise KeyError
        return _value(node, examples)

    def get(self, key: Any, default: Any = None, /) -> Any:
        node, examples = self.member(key)
        if node >= self.members:
            return _value(node, examples, type(default))
        if not _may_be_missing(examples, type(default)):
            bail()
        return default


class Object(Members):
    def built(self) -> Any:
        """Only if its keys are those of an example, in their order."""
        if not few_layouts(self.examples, dict):
            return loaded(_WHOLE + "Object")(self.members, self.count, self.examples)
        for names in few_layouts(self.examples, dict):
            if self._has_keys(names):
                parts: Any = ()
                for name in names:
                    node = self.members + NODE * len(parts)
                    parts += (built(_value(node, _below(self.examples, dict, name))),)
                return display(names, parts)
        bail()

    def _has_keys(self, names: tuple[str, ...]) -> bool:
        if self.count != len(names):
            return False
        for at, name in enumerate(names):
            if self.key(at) != name:
                return False
        return True


@at_compile_time
def _may_be_missing(examples: Examples, default: type) -> bool:
    return examples.missing or default in examples.types


class Items(Scanned):
    stands_for = list
    members: Ptr
    length: int
    examples: Static[Examples]

    def __len__(self) -> int:
        return self.length

    def __getitem__(self, at: int) -> Any:
        node = self.members + NODE * position(at, self.length)
        return _value(node, _below(self.examples, list, at if is_constant(at) else None))

    def __iter__(self) -> Iterator[Any]:
        node, end = self.members, self.members + NODE * self.length
        while node < end:
            node += NODE
            yield _value(node - NODE, _below(self.examples, list, None))

    def exactly(self, targets: tuple[int, ...]) -> Any:
        """As a tuple, in which each item has its own type."""
        if self.length != len(targets):
            raise ValueError
        items: Any = ()
        for at in targets:
            items += (self[at],)
        return items

    def after_members(self) -> Ptr:
        return self.members + NODE * self.length

    def sliced(self, start: int | None, stop: int | None, step: int | None) -> List:
        return collect(self).sliced(start, stop, step)


class Array(Items):
    def built(self) -> Any:
        if not few_layouts(self.examples, list):
            return loaded(_WHOLE + "Array")(self.members, self.length, self.examples)
        for length in few_layouts(self.examples, list):
            if length is None:
                return collect(built(item) for item in self)
            if self.length == length:
                return list(built(self.exactly(positions(length))))
        bail()


def _scanned(start: Ptr, stop: Ptr) -> tuple[int, Ptr]:
    room = NODE * (stop - start + 2)
    root = reserve(2 * room)
    verdict, local.arena = scan(start, stop, root, root + room)
    return verdict, root


def loads(text: Any, /) -> Any:
    line = as_line(text)
    verdict, root = _scanned(line.at, line.end)
    if rare(verdict == INVALID):
        raise JSONDecodeError  # type: ignore[call-arg]
    if rare(verdict == IN_DOUBT):
        bail()
    return _value(root, root_examples("embedded"))


class JsonLines(NamedTuple):
    def spans(self, start: Ptr, end: Ptr) -> Iterator[tuple[Ptr, Ptr, Ptr]]:
        return line_spans(start, end)

    def arguments(self, start: Ptr, stop: Ptr) -> Any:
        verdict, root = _scanned(start, stop)
        if rare(verdict != VALID):
            if Str(start, stop - start, True).lstrip(" \t"):
                bail()
            return None
        return (_value(root, root_examples("lines")),)


def jsonl_reader(syntax: Any, sample: bytes, ascii: bool) -> JsonLines:
    return JsonLines()
