"""What a codec does, and what the codecs share."""

from collections.abc import Iterator, Sequence
from types import NoneType
from typing import Any, ClassVar, NamedTuple, cast

from mapfold.compiler.codecs import CODECS, class_for, class_of_tag
from mapfold.compiler.runtime.core.machine import MAX_PARTS, Ptr, bail, codec_of, load, store
from mapfold.compiler.runtime.text.numerals import NUMERAL_ROOM
from mapfold.compiler.values import Unsupported, Value, type_of

INTS_WRAP = True
#: The byte that begins each type in `marshal`'s format.
NONE, TRUE, FALSE, INT, INT64, LONG, FLOAT, STR, BYTES, TUPLE, LIST = b"NTFiIlgus(["
DICT, DICT_END, ELLIPSIS = b"{0."
#: The size of such a byte with a length, and of all that comes before a payload.
HEADER, WRAPPER = 5, 11
_WRAPPER_START = TUPLE | 3 << 8 | ELLIPSIS << 40 | INT << 48
#: Ends a string or a tuple in a key. It sorts before every tag.
END = 0
UNORDERED = 1 << 30


class _Fields(NamedTuple):
    kind: type
    #: The codecs of what it holds.
    parts: tuple["Codec", ...] = ()
    #: Whether it holds any number of items like its parts, rather than one of each.
    repeated: bool = False
    #: The names of its parts, or whatever else tells two codecs of one kind apart.
    names: tuple[Any, ...] = ()


class Codec(_Fields):
    """An instance is for one exact type, such as a tuple of a `str` and an `int`.

    Methods that take a `Ptr` are compiled, as are `room` and `validate`. Those that write return
    the end, and may overwrite a little past it. Those that read give their result and the end, or
    None if something else lies there.
    """

    tag: ClassVar[int]
    is_wrapped: ClassVar[bool] = False
    #: False if a copy may differ from the original, so that Python must fold the original.
    copies_exactly: ClassVar[bool] = True
    #: True if `parts` does not say what it holds.
    is_opaque: ClassVar[bool] = False

    def __init_subclass__(cls) -> None:
        own = f"{cls.__module__.rpartition('.')[2]}:{cls.__name__}"
        cls.tag = next((tag for tag, name in CODECS.values() if name == own), END)

    # While compiling

    @classmethod
    def of_value(cls, value: Value) -> "Codec | None":
        """For a value of this type in a kernel. None if it cannot be written."""
        raise NotImplementedError

    @classmethod
    def of_object(cls, item: Any) -> "Codec | None":
        """For objects like `item`. None if no kernel takes those as its input."""
        return None

    @classmethod
    def of_payload(cls, payload: Any) -> "Codec | None":
        """For what an earlier step's kernel wrapped like this."""
        return cls.of_object(cls.from_payload(payload, False))

    def with_literals(self, value: Value) -> "Codec":
        """One that reads only what has the constants of `value`, and gives those as constants."""
        return self

    def with_none(self, found: list["Codec"]) -> list["Codec"]:
        """The codecs `found` for one of its parts, as one if that can also read None."""
        return found

    @property
    def is_key(self) -> bool:
        """If so, it has the four methods that end in `_key`."""
        return False

    @property
    def passes_for(self) -> type | None:
        """The built-in type among whose keys it sorts in Python, though not in a kernel."""
        return None

    @property
    def rank_size(self) -> int:
        """The bytes of its key that a minimum or maximum keeps, if all its instances compare."""
        return UNORDERED

    @property
    def has_spelling(self) -> bool:
        """Whether equal keys can differ. If so, it has `spelling`, `respell` and `restore`."""
        return False

    @property
    def is_mutable(self) -> bool:
        return self.kind.__hash__ is None

    def __str__(self) -> str:
        return self.kind.__name__.removesuffix("Type")

    # As a value

    def room(self, value: Any) -> int:
        """Enough bytes for it as a value, as a key, or as text."""
        return NUMERAL_ROOM

    def write(self, to: Ptr, value: Any) -> Ptr:
        raise NotImplementedError

    def read(self, at: Ptr) -> Any:
        raise NotImplementedError

    def validate(self, value: Any) -> None:
        """Bail out if Python wrote this value, and a kernel cannot hold it."""

    @staticmethod
    def to_payload(item: Any) -> Any:
        """Run by CPython, for a wrapped type. None if a kernel would not get it exactly."""

    @staticmethod
    def from_payload(payload: Any, stored: bool) -> Any:
        raise NotImplementedError

    # As a key

    def write_key(self, to: Ptr, key: Any) -> Ptr:
        """Equal keys must have equal bytes. It bails out on any that would not."""
        raise NotImplementedError

    def read_key(self, at: Ptr) -> Any:
        raise NotImplementedError

    def hash_key(self, at: Ptr) -> Any:
        """Reads the hash by which `model.keys.partition` places it. It may not bail out."""
        raise NotImplementedError

    @classmethod
    def decode_key(cls, data: bytes, at: int) -> tuple[Any, int]:
        """`read_key`, run by CPython."""
        raise NotImplementedError

    def spelling(self, key: Any) -> int:
        """16 bits that say what `write_key` leaves out. See `spellings.py`."""
        raise NotImplementedError

    def respell(self, key: Any, spelling: int) -> Any:
        raise NotImplementedError

    @staticmethod
    def restore(key: Any, spelling: int) -> Any:
        """`respell`, run by CPython. None if such a key has no spelling."""


class Literal(Codec):
    """Reads only the constant in `names`, by its one part."""

    def read(self, at: Ptr) -> Any:
        found = self.parts[0].read(at)
        if found is None or found[0] != self.names[0]:
            return None
        return self.names[0], found[1]


def parts_with_literals(codec: Codec, values: Sequence[Value] | None) -> Codec:
    if codec.repeated or not values:
        return codec
    return codec._replace(parts=tuple(p.with_literals(v) for p, v in zip(codec.parts, values)))


def codec_for(value: Value) -> Codec:
    kind, native = type_of(value), getattr(value, "kind", None)
    found = (isinstance(native, type) and class_for(native)) or class_for(kind)
    codec: Codec | None = found and found.of_value(value)
    if codec is None:
        raise Unsupported(f"yields a {kind.__name__}")
    return codec


def key_codec_for(key: Value) -> Codec:
    try:
        codec = codec_for(key)
    except Unsupported as problem:
        raise Unsupported(f"{problem} as a key") from None
    if refused := [each for each in walk([codec]) if not each.is_key]:
        raise Unsupported(f"yields a {refused[0].kind.__name__} as a key")
    return codec


def codec_for_object(item: Any) -> Codec | None:
    """It may be wrapped, in whole or in part."""
    if type(item) is tuple and len(item) == 3 and item[0] is ...:
        return cast(Codec, class_of_tag(item[1])).of_payload(item[2])
    found: type[Codec] | None = class_for(item.__class__)
    return found.of_object(item) if found else None


def walk(codecs: Sequence[Codec]) -> Iterator[Codec]:
    """These, and their parts at any depth."""
    for codec in codecs:
        yield codec
        yield from walk(codec.parts)


def any_wrapped(codecs: Sequence[Codec]) -> bool:
    return any(each.is_wrapped for each in walk(codecs))


def may_hold_twice(codec: Codec) -> bool:
    """Whether such a value can hold one mutable object in two places. It would arrive as two."""
    kinds = [part.kind for each in walk([codec]) for part in each.parts if part.is_mutable]
    repeated = (each.parts for each in walk([codec]) if each.repeated)
    if any(each.is_opaque and (each.repeated or len(kinds) > 1) for each in walk([codec])):
        return True
    return len(set(kinds)) < len(kinds) or any(
        it.is_mutable for parts in repeated for it in walk(parts)
    )


def are_distinct(keys: Sequence[Codec]) -> bool:
    """Whether such keys are equal only if their bytes are, as 1 and 1.0 would not be."""
    places = {place for codec in keys for place in _places(codec, ())}
    shared = {path for path, codec in places if codec.passes_for}
    if len(
        {(path, it.kind) for path, it in places if path in shared and it.kind is not NoneType}
    ) > len(shared):
        return False
    alike = {(at, it) for at, it in places if hasattr(it.kind, "__float__") or it.has_spelling}
    return len(alike) == len({path for path, _ in alike})


def _places(codec: Codec, path: tuple[int, ...]) -> Iterator[tuple[tuple[int, ...], Codec]]:
    """Where in a key each of its parts lies, at any depth."""
    yield path, codec
    for at, part in enumerate(codec.parts * (MAX_PARTS if codec.repeated else 1)):
        yield from _places(part, (*path, at))


# The rest is compiled.


def write_header(to: Ptr, kind: int, length: int) -> Ptr:
    store(to, kind | length << 8, 8)
    return to + HEADER


def write_wrapped(to: Ptr, tag: int, payload: Any) -> Ptr:
    to[0], to[1] = _WRAPPER_START | tag << 56, 0
    end: Ptr = codec_of(payload).write(to + WRAPPER, payload)
    return end


def read_wrapped(at: Ptr, tag: int, payload: Codec) -> Any:
    return payload.read(at + WRAPPER) if load(at, 8) == _WRAPPER_START | tag << 56 else None


def read_one_of(at: Ptr, codecs: Any, method: str = "read") -> Any:
    """By the first of them that can. Bails out if none can."""
    for codec in codecs:
        found = getattr(codec, method)(at)
        if found is not None:
            return found
    bail()


def hash_one_of(at: Ptr, codecs: Any) -> Any:
    for codec in codecs:
        found = codec.hash_key(at)
        if found is not None:
            return found
    return None
