"""The tables that say what a call means. Supporting one more function is one more row."""

import operator
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

if TYPE_CHECKING:
    from mapfold.compiler.lowering.context import Lowering as Lowering
    from mapfold.compiler.lowering.walk import Result
else:
    Lowering = Any  # It imports the rules, which need it only for their annotations.

#: Takes the Lowering and the call's arguments. None means "not for these arguments".
Rule: TypeAlias = Callable[..., "Result | None"]
R = TypeVar("R", bound=Rule)

#: By the id of the callable. They emit LLVM, or work on what is known while compiling.
RULES: dict[int, list[tuple[Rule, tuple[Any, ...]]]] = {}

_LIBRARY = "mapfold.compiler.library."
_RUNTIME = "mapfold.compiler.runtime."


def _rows(module: str, prefix: str, names: str, suffix: str = "") -> dict[str, str]:
    return {f"{prefix}.{name}": f"{module}:{name}{suffix}" for name in names.split()}


#: Functions that are replaced by ours in the compiled subset, where no rule takes the call.
#: By public name. The module of a row is imported when a job first needs it.
REPLACEMENTS = {
    **_rows(_LIBRARY + "iteration", "builtins", "enumerate filter map range reversed zip", "_"),
    **_rows(_LIBRARY + "reductions", "builtins", "all any list max min sorted sum tuple", "_"),
    **_rows(_LIBRARY + "sets", "builtins", "set", "_"),
    **_rows(_LIBRARY + "dicts", "builtins", "dict", "_"),
    **_rows(_LIBRARY + "dicts", "collections", "defaultdict"),
    **_rows(_LIBRARY + "dicts", "builtins.dict", "fromkeys"),
    "collections.Counter": _LIBRARY + "dicts:counter",
    **_rows(_LIBRARY + "text", "builtins.str", "encode splitlines translate zfill"),
    **_rows(_LIBRARY + "standard", "heapq", "nlargest nsmallest"),
    **_rows(_LIBRARY + "standard", "itertools", "combinations pairwise permutations product"),
    **_rows(_LIBRARY + "standard", "itertools", "accumulate chain islice takewhile"),
    **_rows(_LIBRARY + "groups", "itertools", "groupby"),
    **_rows(_LIBRARY + "standard", "itertools.chain", "from_iterable"),
    **_rows(_LIBRARY + "standard", "functools", "reduce"),
    **_rows(_LIBRARY + "standard", "math", "prod"),
    **_rows(_LIBRARY + "standard", "operator", "itemgetter"),
    **_rows(_LIBRARY + "standard", "os", "getenv"),
    **_rows(_LIBRARY + "standard", "bisect", "bisect_left bisect_right"),
    **_rows(_LIBRARY + "standard", "posixpath", "splitext"),
    **_rows(_LIBRARY + "urls", "urllib.parse", "urlparse urlsplit parse_qs parse_qsl"),
    **_rows(_LIBRARY + "urls", "urllib.parse", "unquote unquote_plus"),
    **_rows(_LIBRARY + "dumps", "json", "dumps encode_basestring_ascii"),
    **_rows(_LIBRARY + "digests", "hashlib", "openssl_md5 openssl_sha1 openssl_sha256"),
    **_rows(_LIBRARY + "digests", "zlib", "crc32"),
    **_rows(_LIBRARY + "standard", "statistics", "mean"),
    **_rows(_LIBRARY + "conversions", "builtins", "abs chr divmod float format int ord", "_"),
    **_rows(_LIBRARY + "conversions", "builtins", "pow repr round str", "_"),
    **_rows(_LIBRARY + "mathematics", "math", "ceil floor isfinite isinf isnan sqrt trunc fabs"),
    **_rows(_LIBRARY + "mathematics", "math", "sin cos tan asin acos atan atan2 radians degrees"),
    **_rows(_LIBRARY + "mathematics", "math", "exp tanh log log2 log10 pow hypot dist"),
    **_rows(_LIBRARY + "patterns", "re", "compile escape match fullmatch search", "_"),
    **_rows(_LIBRARY + "patterns", "re", "findall finditer split sub subn", "_"),
    **_rows(_LIBRARY + "dates", "datetime", "date datetime", "_"),
    **_rows(_LIBRARY + "durations", "datetime", "time timedelta timezone", "_"),
    **_rows(_LIBRARY + "times", "time", "gmtime localtime mktime strftime strptime"),
    **_rows(_LIBRARY + "dates", "datetime.datetime", "strptime fromisoformat"),
    **_rows(_LIBRARY + "dates", "datetime.datetime", "fromtimestamp utcfromtimestamp"),
    "datetime.date.fromisoformat": _LIBRARY + "dates:date_fromisoformat",
    "datetime.date.fromtimestamp": _LIBRARY + "dates:date_fromtimestamp",
    "decimal.Decimal": _LIBRARY + "decimals:decimal_",
    "zoneinfo.ZoneInfo": _LIBRARY + "zones:zone_named",
    "uuid.UUID": _LIBRARY + "uuids:parse",
    "json.loads": _RUNTIME + "readers.json_values:loads",
    "csv.reader": _RUNTIME + "readers.csv_module:reader",
    "csv.DictReader": _RUNTIME + "readers.csv_module:dict_reader",
    "io.StringIO": _RUNTIME + "readers.csv_module:string_io",
}

#: What `function(*items)` is, for the functions that take any number of arguments.
SPREADS = {
    "builtins.zip": _LIBRARY + "iteration:transposed",
    "builtins.set.intersection": _LIBRARY + "sets:intersection_of",
    "builtins.set.union": _LIBRARY + "sets:union_of",
    "itertools.chain": _LIBRARY + "standard:chained",
}

#: Functions with no effects, which a kernel has CPython run, and the type of what they return.
THROUGH_CPYTHON: dict[str, type] = {
    **dict.fromkeys(["builtins.bin", "builtins.hex", "builtins.oct", "builtins.ascii"], str),
    **{f"math.{name}": float for name in ("log1p", "fmod", "copysign")},
    **{f"math.{name}": float for name in ("erf", "gamma", "lgamma", "expm1", "cbrt")},
    **{f"math.{name}": int for name in ("gcd", "isqrt", "factorial", "comb")},
    **{f"statistics.{name}": float for name in ("fmean", "pstdev", "stdev", "variance")},
    "builtins.hash": int,
    "math.fsum": float,
    **{f"urllib.parse.{name}": str for name in ("quote", "quote_plus")},
    **dict.fromkeys(["html.unescape", "posixpath.basename", "string.capwords"], str),
    "unicodedata.normalize": str,
    "unicodedata.category": str,
}

#: For constants of these types, the Native class that has their methods. Its one field is static,
#: and holds the constant; or its `parts_for` gives the fields of one.
CONSTANT_TYPES: dict[str, str] = {
    "builtins.dict": _LIBRARY + "side_data:Dict",
    "builtins.frozenset": _LIBRARY + "side_data:FrozenSet",
    "builtins.list": _LIBRARY + "side_data:Sequence",
    "builtins.set": _LIBRARY + "side_data:Set",
    "builtins.tuple": _LIBRARY + "side_data:TupleSequence",
    "calendar._localized_day": _LIBRARY + "standard:CalendarNames",
    "calendar._localized_month": _LIBRARY + "standard:CalendarNames",
    "collections.Counter": _LIBRARY + "side_data:Dict",
    "collections.OrderedDict": _LIBRARY + "side_data:Dict",
    "collections.defaultdict": _LIBRARY + "side_data:Dict",
    "datetime.date": _LIBRARY + "dates:Date",
    "datetime.datetime": _LIBRARY + "dates:DateTime",
    "datetime.time": _LIBRARY + "durations:Time",
    "datetime.timedelta": _LIBRARY + "durations:Duration",
    "datetime.timezone": _LIBRARY + "durations:Zone",
    "decimal.Decimal": _LIBRARY + "decimals:Decimal",
    "operator.itemgetter": _LIBRARY + "standard:ItemGetter",
    "os._Environ": _LIBRARY + "standard:Environment",
    "re.Pattern": _LIBRARY + "patterns:Pattern",
    "uuid.UUID": _LIBRARY + "uuids:Uuid",
    "re.RegexFlag": _LIBRARY + "patterns:Flag",
}

#: What Native classes call each operator.
SPECIAL_METHODS: dict[Any, str] = {
    getattr(operator, name): f"__{name.rstrip('_')}__"
    for name in (
        *("add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "and_", "or_", "xor"),
        *("lshift", "rshift", "neg", "pos", "invert", "lt", "le", "gt", "ge", "eq"),
        *("getitem", "contains"),
    )
} | {len: "__len__", iter: "__iter__"}


def rule(*callables: Any, with_callable: bool = False) -> Callable[[R], R]:
    """Rules for one callable are tried in the order they were added."""

    def add(function: R) -> R:
        for each in callables:
            RULES.setdefault(id(each), []).append((function, (each,) if with_callable else ()))
        return function

    return add


def intrinsic(function: Rule) -> Any:
    """A rule that our compiled code calls by its own name, leaving out the first argument."""
    return rule(function)(function)
