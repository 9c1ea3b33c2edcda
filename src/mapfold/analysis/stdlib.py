"""What is known of Python itself: which names mean what, and which calls are harmless."""

import ast
import sys
from collections.abc import Callable, Collection
from enum import EnumType
from types import FunctionType, MemberDescriptorType, MethodType, ModuleType
from typing import Any, Final, cast

MISSING: Final[Any] = object()
#: From Python 3.14, the function that makes a class's annotations. Instances never run it.
ANNOTATE = "__annotate_func__"
_LIBRARY = ast.__file__.rpartition("ast.")[0]


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


#: Builtins whose result is immutable, whatever they are given.
SCALARS = _names("""
    abs all any ascii bin bool bytes chr complex divmod float format hex int isinstance len oct
    ord pow range repr round str
""")
#: Callables that return a new container or iterator, holding what their arguments hold.
CONTAINERS = _names("""
    Counter OrderedDict defaultdict deque dict enumerate filter frozenset list map nlargest
    nsmallest reversed set sorted tuple zip
""")
#: Functions and methods that return an iterator, besides those of itertools.
ITERATORS = _names("""
    DictReader elements enumerate filter finditer from_iterable iter map merge reader reversed zip
""")
#: Functions that change their first argument.
MUTATORS = _names(
    "heapify heappop heappush heappushpop heapreplace insort insort_left insort_right"
)

#: Methods of the standard types that leave their object as it is.
READERS = _names("""
    as_integer_ratio astimezone bit_count bit_length capitalize casefold center combine copy count
    ctime date decode difference elements encode end endswith expand expandtabs find findall
    finditer format from_bytes from_iterable fromhex fromisoformat fromkeys fromordinal
    fromtimestamp fullmatch get group groupdict groups hex index intersection is_integer isalnum
    isalpha isascii isdecimal isdigit isdisjoint isidentifier islower isnumeric isocalendar
    isoformat isoweekday isprintable isspace issubset issuperset istitle isupper items join keys
    ljust lower lstrip maketrans match most_common partition quantize removeprefix removesuffix
    replace rfind rindex rjust rpartition rsplit rstrip search span split splitlines start
    startswith strftime strip strptime sub subn swapcase symmetric_difference time timestamp
    timetuple title to_bytes toordinal total total_seconds translate union upper utcfromtimestamp
    values weekday zfill digest hexdigest _asdict _make _replace
""")
#: Methods that change their object, and nothing else.
WRITERS = _names("""
    add append appendleft clear difference_update discard extend extendleft insert
    intersection_update move_to_end pop popitem popleft remove reverse rotate setdefault sort
    subtract symmetric_difference_update update
""")
#: Those of the readers whose result is text, or a new list of text.
MAKES_TEXT = _names("""
    casefold decode findall format join lower lstrip rsplit rstrip split splitlines strip upper
""")
#: By package, the functions and methods that only tell people what a job is doing.
REPORTING = {
    "mapfold": _names("count increment_counter set_status"),
    "mrjob": _names("increment_counter set_status"),
    "logging": _names("critical debug error exception info log warning"),
}
_OUTWARD = _names("""
    commit execute executemany insert_many insert_one makedirs mkdir post publish put put_object
    rename save send sendall system unlink update_one write write_bytes write_text writelines
    writerow writerows
""")

_PURE_MODULES = _names("""
    base64 bisect cmath collections datetime fractions heapq itertools json math re statistics
    string unicodedata binascii calendar hashlib html ipaddress textwrap zlib
""")
_PURE_NAMES = {
    "builtins": SCALARS | CONTAINERS | _names("bytearray iter max min next slice sum type"),
    "contextlib": _names("suppress"),
    "dataclasses": _names("asdict astuple replace"),
    "csv": _names("DictReader reader"),
    "decimal": _names("Decimal"),
    "functools": _names("cmp_to_key reduce"),
    "io": _names("StringIO"),
    "operator": _names("add itemgetter mul neg sub truediv"),
    "posixpath": _names("basename dirname split splitext"),
    "time": _names("gmtime mktime strftime strptime"),
    "zoneinfo": _names("ZoneInfo"),
    "uuid": _names("UUID"),
    "urllib": _names("parse_qs parse_qsl quote unquote unquote_plus urlparse urlsplit"),
}
_IMMUTABLE_NAMES = _names("""
    builtins.NotImplementedType uuid.UUID
    builtins.NoneType builtins.bool builtins.bytes builtins.complex builtins.float builtins.int
    builtins.range builtins.str datetime.date datetime.datetime datetime.time datetime.timedelta
    datetime.timezone decimal.Decimal fractions.Fraction operator.itemgetter re.Pattern re.RegexFlag
    zoneinfo.ZoneInfo
""")
# Not defaultdict: reading a missing key writes it.
_CONTAINER_NAMES = _names("""
    builtins.dict builtins.frozenset builtins.list builtins.set builtins.tuple collections.Counter
    collections.OrderedDict
""")


def changed_in_place(node: ast.AST) -> ast.expr | None:
    """The object that this node changes, if it looks as if it changes one."""
    match node:
        case ast.Subscript(target, _, ast.Store() | ast.Del()) | ast.AugAssign(target):
            return target
        case ast.Attribute(target, _, ast.Store() | ast.Del()):
            return target
        case ast.Call(ast.Attribute(target, method)) if method in WRITERS:
            return target
    return changed_argument(node)


def changed_argument(node: ast.AST) -> ast.expr | None:
    """The list in a call such as `heappush(heap, item)`."""
    match node:
        case ast.Call(ast.Name(name) | ast.Attribute(_, name), [target, *_]) if name in MUTATORS:
            return target
    return None


def seems_to_write(call: ast.Call) -> bool:
    """Whether it looks like a write to a file or a service."""
    name = getattr(call.func, "attr", None) or getattr(call.func, "id", "")
    if name != "open":
        return name in _OUTWARD
    after_path = call.args[isinstance(call.func, ast.Name) :]
    given = [*after_path, *(keyword.value for keyword in call.keywords)]
    modes = [set(x.value) for x in given if isinstance(x, ast.Constant) and type(x.value) is str]
    return any(mode <= set("rwaxbt+") and mode & set("wax+") for mode in modes)


def is_console(thing: object) -> bool:
    streams = sys.stdout, sys.stderr, sys.__stdout__, sys.__stderr__
    return thing is not None and any(thing is stream for stream in streams)


def is_cached(thing: object) -> bool:
    """Whether it is a function under `functools.cache` or `lru_cache`."""
    return origin(type(thing)) == ("functools", "_lru_cache_wrapper")


def origin(thing: object) -> tuple[str, str]:
    """The package and name of a function or class: ("heapq", "nlargest"), also from `_heapq`."""
    module, name = getattr(thing, "__module__", None), getattr(thing, "__qualname__", None)
    if not (isinstance(module, str) and isinstance(name, str)):
        return "", ""
    return module.partition(".")[0].removeprefix("_"), name


def is_pure_library(thing: object) -> bool:
    """Whether this standard callable touches nothing but its arguments."""
    if isinstance(thing, type) and issubclass(thing, Exception):
        return origin(thing)[0] in {"builtins", *_PURE_MODULES, *_PURE_NAMES}
    package, name = origin(thing)
    if package not in _PURE_MODULES and name not in _PURE_NAMES.get(package, ()):
        return False
    # A user's own `statistics.py` would have the same name.
    file = getattr(sys.modules.get(thing.__module__), "__file__", None) or _LIBRARY
    return name.isidentifier() and (file.startswith(_LIBRARY) or not file.endswith(".py"))


def is_standard(kind: type) -> bool:
    """Whether the methods of this class are the ones that READERS and WRITERS describe."""
    name = f"{kind.__module__}.{kind.__qualname__}"
    return name in _IMMUTABLE_NAMES or is_pure_library(kind) or is_named_tuple(kind)


def is_pure_module(name: str) -> bool:
    return name in _PURE_MODULES or name in _PURE_NAMES


def is_named_tuple(kind: object) -> bool:
    """Whether this is a class made by `namedtuple`, with no added methods or mutable data."""
    if not (isinstance(kind, type) and kind.__bases__ == (tuple,) and hasattr(kind, "_fields")):
        return False
    shared = [x for name, x in vars(kind).items() if name[0] != "_"]
    if any(x.__hash__ is None for x in (*shared, *getattr(kind, "_field_defaults", {}).values())):
        return False
    own = (name for name, x in vars(kind).items() if isinstance(x, FunctionType | property))
    return set(own) <= _names("__getnewargs__ __replace__ __repr__ _asdict _replace")


def mutable_depth(data: Any, admits: Callable[[type], bool] = lambda _: False) -> int | None:
    """0 for immutable data, 1 for a mutable container of that, 2 if deeper, None if not data.

    Members of the enums that it `admits` are immutable data if their attributes are.
    """
    level: Collection[Any] = [data]
    deepest = 0
    # The limit stops at data that contains itself.
    for depth in range(1, 20):
        containers = set()
        for kind in set(map(type, level)):
            name = f"{kind.__module__}.{kind.__qualname__}"
            if name in _CONTAINER_NAMES or is_named_tuple(kind):
                containers.add(kind)
                deepest = deepest if issubclass(kind, tuple | frozenset) else min(depth, 2)
            elif name not in _IMMUTABLE_NAMES and not (is_plain_enum(kind) and admits(kind)):
                return None
        if not containers:
            return deepest
        inner: list[Any] = []
        for item in {id(x): x for x in level if type(x) in containers}.values():
            inner += item
            if isinstance(item, dict):
                inner += item.values()
        level = inner
    return None


def is_plain_enum(kind: type) -> bool:
    if type(kind) is not EnumType:
        return False
    members: Any = kind
    held = (x for each in members for name, x in vars(each).items() if name != "__objclass__")
    return mutable_depth(tuple(held)) == 0


def outer_value(function: FunctionType, name: str) -> Any:
    """What a name that is not local means in this function just now, or MISSING."""
    code = function.__code__
    if name in code.co_freevars and function.__closure__:
        try:
            return function.__closure__[code.co_freevars.index(name)].cell_contents
        except ValueError:
            return MISSING
    builtins = cast(Any, function).__builtins__  # mypy drops this name from its cache.
    return function.__globals__.get(name, builtins.get(name, MISSING))


def attribute(owner: Any, name: str) -> Any:
    """`owner.name`, or MISSING if finding out could run the user's code."""
    if isinstance(owner, ModuleType):
        return getattr(owner, name, MISSING)
    kind = owner if isinstance(owner, type) else type(owner)
    if type(owner) is EnumType and name in owner.__members__:
        return owner.__members__[name]
    if isinstance(type(owner).__getattribute__, FunctionType):
        return MISSING
    found = next((vars(c)[name] for c in kind.__mro__ if name in vars(c)), MISSING)
    if owner is not kind:
        if isinstance(found, MemberDescriptorType):
            return getattr(owner, name, MISSING)
        own = vars(owner) if kind.__dictoffset__ else {}
        if name in own and not hasattr(type(found), "__set__"):
            return own[name]
    if isinstance(found, FunctionType):
        return found if owner is kind else MethodType(found, owner)
    if isinstance(found, staticmethod | classmethod):
        return found.__get__(None, kind)
    return MISSING if hasattr(type(found), "__get__") else found
