"""What the runtime is written over. `rules/intrinsics.py` gives each of these its meaning."""

from collections.abc import Callable
from typing import Annotated, Any, ClassVar, NoReturn, TypeAlias, TypeVar, dataclass_transform
from typing import overload as _overload

from mapfold.system import plugins

T = TypeVar("T")
F = TypeVar("F", bound=Callable[..., Any])

#: Longer constant sequences are data to be indexed, not parts to be held in registers.
MAX_PARTS = 32
#: A field that is known while compiling.
Static: TypeAlias = Annotated[T, "static"]
#: A static promise, which is dropped where paths that disagree about it meet.
Hint: TypeAlias = Annotated[bool, "hint"]


class Ptr:
    """An address. `+` and `-` count bytes, and `[]` counts 64-bit words."""

    def __add__(self, offset: int) -> "Ptr": ...

    @_overload
    def __sub__(self, other: "Ptr") -> int: ...
    @_overload
    def __sub__(self, other: int) -> "Ptr": ...
    def __sub__(self, other: Any) -> Any: ...

    def __lt__(self, other: "Ptr") -> bool: ...

    def __le__(self, other: "Ptr") -> bool: ...

    def __getitem__(self, word: int) -> int: ...

    def __setitem__(self, word: int, value: "int | float | Ptr") -> None: ...


@dataclass_transform(eq_default=False)
class Native:
    """An immutable value held in registers, made by calling its class with every field.

    Job code sees only those attributes that the Python type it `stands_for` has too. A method
    that changes a list is called `mutate_NAME`, and returns the new value and its result.
    """

    stands_for: ClassVar[type] = object
    fields: ClassVar[tuple[str, ...]] = ()
    fixed: ClassVar[frozenset[int]] = frozenset()
    hints: ClassVar[frozenset[int]] = frozenset()

    def __init_subclass__(cls) -> None:
        marks = [getattr(kind, "__metadata__", ()) for kind in cls.__annotations__.values()]
        if marks:
            cls.fields = tuple(cls.__annotations__)
            cls.fixed = frozenset(at for at, mark in enumerate(marks) if mark)
            cls.hints = frozenset(at for at, mark in enumerate(marks) if "hint" in mark)


class Variables:
    """Annotated attributes of the one instance are variables that all runtime code can use."""


def outline(function: F) -> F:
    """Compile once for each set of argument shapes, and call it; all else is inlined.

    It cannot bail out, raise, or use `local`, and always returns the same shape.
    """
    function.outlined = True  # type: ignore[attr-defined]
    return function


def at_compile_time(function: F) -> F:
    """CPython runs this while compiling. Its arguments must be constants, and its result is one."""
    function.at_compile_time = True  # type: ignore[attr-defined]
    return function


@at_compile_time
def signed(bits: int) -> int:
    """The 64-bit int with these bits."""
    return (bits + (1 << 63)) % (1 << 64) - (1 << 63)


@at_compile_time
def loaded(reference: str) -> Any:
    """`module:name`, imported only by the kernels that reach it."""
    return plugins.load(reference)


# Control


def bail() -> NoReturn:
    """Abandon this record to CPython."""


def unsupported() -> NoReturn:
    """Bail out, and have `explain` name the user's line as one that is not compiled."""


def rare(condition: bool) -> bool: ...


def is_constant(value: object) -> bool: ...


def attempt(receive: Callable[[Any], None], pairs: Callable[..., Any], *arguments: Any) -> bool:
    """Pass all that `pairs(*arguments)` yields to `receive`. False if either bails or raises."""


def built(value: object) -> Any:
    """`value`, with any lazy part of it, such as a CSV row, made a plain dict or list."""


def note_pair(key: object, value: object) -> None:
    """Tell the compiler the types of one pair that job code yields."""


def estimated(function: Callable[[Any], Any], argument: object) -> Any:
    """Call it while `is_estimating`. See `library/estimates.py`."""


def is_estimating() -> bool: ...


def can_estimate(function: Callable[[Any], Any], items: object) -> bool:
    """A constant: whether `estimated` may give one kind of Estimate for these, with no effects."""


def settle_counters(totals: Ptr | None) -> None:
    """Add the counts since the last call to `totals`, two words each; or with None, drop them."""


def c_call(result: type[T] | None, name: str, *arguments: float | Ptr | None) -> T:
    """Call a function of CPython's C API. A C `int` result needs `& 0xFFFFFFFF`."""


def through_cpython(function: Callable[..., Any], result: type, *arguments: object) -> Any:
    """`cpython.call`, for the modules that it is itself built on."""


def address_of(constant: object) -> Ptr:
    """A borrowed reference to a Python object, or the start of a Buffer."""


def data(constant: bytes) -> Ptr: ...


def scratch_words(constant_count: int) -> Ptr:
    """Stack memory, the same each time this call is reached."""


# Memory. Any buffer may be read, and any that we write may be overwritten, 64 bytes past its end.


def load(at: Ptr, width: int = 1) -> int:
    """An unsigned little-endian int of 1, 2, 4 or 8 bytes."""


def store(at: Ptr, value: int, width: int = 1) -> None: ...


def get(at: Ptr, shape: Any) -> Any:
    """Load a value, one word for each blank. `shape` is from `shape`, or int, float or Ptr."""


def put(at: Ptr, shape: Any, value: object) -> None: ...


def shape(value: object, including: Any = None) -> Any:
    """A constant for `get` and `put`: the shape of `value`, widened to hold another shape too."""


def item_shape(iterator: object) -> Any:
    """The `shape` of the first item that it may give, or None if it gives none."""


def width_of(shape: Any) -> int: ...


def codec_of(value: object) -> Any:
    """A constant: its `Codec`. Records bail out here if it has none."""


def move(to: Ptr, source: Ptr, constant_width: int) -> None: ...


def prefetch(at: Ptr) -> None: ...


# Vectors. A mask has one bit for each of `width` bytes, lowest first. The default is `lanes()`.


def lanes() -> int:
    """16, 32 or 64: how many bytes this processor compares at once."""


def mask_equal(at: Ptr, byte: int | Ptr, width: int = 0) -> int:
    """Where the bytes equal `byte`, or those at another address."""


def mask_between(at: Ptr, low: int, high: int, width: int = 0) -> int: ...


def move_capped(to: Ptr, source: Ptr, caps: Ptr) -> None:
    """Copy 15 bytes, each lowered to the one at `caps` if it is above that; then the 16th cap."""


def move_flipping_case(to: Ptr, source: Ptr, low: int, high: int) -> None:
    """Copy `lanes()` bytes, flipping bit 5 of those from `low` to `high`."""


# Arithmetic


def trailing_zeros(bits: int) -> int:
    """64 for 0, as is `leading_zeros`."""


def leading_zeros(bits: int) -> int: ...


def count_ones(bits: int) -> int: ...


def swap_bytes(bits: int) -> int: ...


def shift_right(bits: int, count: int) -> int:
    """Shifts zeros in. As for `<<` and `>>`, `count` must be from 0 to 63."""


def below(one: int, other: int) -> bool:
    """`<` without signs."""


def choose(condition: bool, yes: T, no: T) -> T:
    """Without a branch: a number, a pointer, or either of two values that `are_alike`."""


def are_alike(one: object, other: object) -> bool:
    """A constant: whether they have one shape."""


def mix(one: int, other: int) -> int:
    """The two halves of the 128-bit product, xored."""


def add_overflows(one: int, other: int) -> bool: ...


def multiply_overflows(one: int, other: int) -> bool: ...


def to_float(number: int) -> float: ...


def to_int(number: float) -> int:
    """Towards zero. `number` must be within range."""


def float_bits(number: float) -> int: ...


def bits_float(bits: int) -> float: ...


def float_operation(name: str, number: float) -> float:
    """One that IEEE defines exactly: fabs, floor, ceil, roundeven or sqrt."""


def multiply_add(one: float, other: float, addend: float) -> float:
    """`one * other + addend`, rounded once."""
    raise NotImplementedError
