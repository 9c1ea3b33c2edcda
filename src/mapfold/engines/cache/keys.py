"""All that a mapper's output for one file depends on, as a digest; or why that cannot be known."""

import ast
import io
import locale
import os
import pickle
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from hashlib import sha256
from importlib.machinery import PathFinder
from types import ModuleType
from typing import Any, NamedTuple

from mapfold.analysis.fingerprints import parts_of
from mapfold.analysis.own import OwnCode, is_installed
from mapfold.analysis.reach import Reach
from mapfold.analysis.surroundings import libraries_of, outside_reads
from mapfold.analysis.syntax import texts
from mapfold.engines.cache.versions import contents_of, installed, stamp
from mapfold.model.settings import Settings
from mapfold.model.steps import Reason
from mapfold.planner.plan import StepPlan
from mapfold.planner.state import Code, State, described
from mapfold.sources.base import Split
from mapfold.sources.files import FileSplit
from mapfold.system.library_settings import changed_settings
from mapfold.tasks.failures import summary

_MAPFOLD = os.path.dirname(os.path.dirname(os.path.dirname(os.path.abspath(__file__))))
_WRITES = "seems to write to a file or a service"
TIME_ZONES = ("/etc/localtime", "/usr/share/zoneinfo", "/var/db/timezone")
#: Settings that cannot alter an entry, or that reach the key through a split or an encoder.
_UNKEYED = """
    overwrite merge workers split_size skip_bad top format encoding query output_format partition_by
    keep_formulas compress files cache staging python environment timeout attempts properties
""".split()  # noqa: SIM905


class Uncacheable(Exception):
    """Its argument is the Reason."""


class Key(NamedTuple):
    """Of one of the step's mappers."""

    digest: bytes
    #: Those in which the job's code that it reaches was written.
    files: frozenset[str]
    has_libraries: bool


def digest_of(*parts: object) -> bytes:
    """Of plain data. It does not tell one object from two equal ones, which would be chance."""
    pickler = pickle.Pickler(file := io.BytesIO(), 5)
    pickler.fast = True
    pickler.dump(parts)
    return sha256(file.getbuffer()).digest()


def reading(split: Split) -> object:
    """How a file is read: its format, and the fields that the job takes or gains."""
    return type(split).__name__, [
        (name, reading(value) if isinstance(value, FileSplit) else value)  # type: ignore[arg-type]
        for name, value in vars(split).items()
        if name != "file"
    ]


def state_of(plan: StepPlan) -> State:
    """Of the mappers' calls, as things are now. What is declared to be per task counts too."""
    code = plan.code[0]
    return State([Code(code.calls)], OwnCode(code.roots))


def kept_state(state: State) -> Reason | None:
    """What the source shows. Tasks check for any other."""
    shown = [*map(described, state.changes), *state.unseen.values()]
    if not shown and state.is_possible and state.writes:  # Then it must not be tried twice.
        return state.first_use()._replace(text=_WRITES)
    return shown[0] if shown else None


def keys_of(
    plan: StepPlan,
    settings: Settings,
    job_file: str | None,
    side_files: Mapping[str, str],
    more: object,
) -> list[Key]:
    """For each of `plan.by_input()`. Raises Uncacheable."""
    _refuse_state(plan)
    defaults = Settings()
    settings = settings._replace(**{name: getattr(defaults, name) for name in _UNKEYED})
    try:
        sides = [(name, contents_of(path)) for name, path in sorted(side_files.items())]
        shared = _platform(), settings, sides, more
        return [_key_of(own, job_file, side_files, shared) for own in plan.by_input()]
    except Uncacheable:
        raise
    except Exception as error:  # A side file cannot be read, say. The job may run all the same.
        raise Uncacheable(Reason(f"looking at the job failed with {summary(error)}")) from error


def _refuse_state(plan: StepPlan) -> None:
    state = plan.state.of(plan.number, "map")
    if plan.map_task:
        raise Uncacheable(Reason("an mrjob class or a program may keep state in each task"))
    for role in (own.mapper for own in plan.by_input()):
        if role and role.cleanup:
            raise Uncacheable(Reason("the mapper's cleanup runs once for each task, not each file"))
    # A mapper that has `setup` can be judged only after that has run.
    if not state.has_hooks and (reason := kept_state(state_of(plan))):
        raise Uncacheable(reason)
    if state.has_hooks and state.is_possible:
        raise Uncacheable(state.certain or state.first_use()._replace(text="may keep state"))


def _key_of(
    plan: StepPlan, job_file: str | None, side_files: Mapping[str, str], shared: object
) -> Key:
    shuffle = plan.shuffle
    # A combiner is tried against the reducer, on the map side.
    combining = plan.combiner and (plan.combiner, plan.reducer, plan.combining)
    roots = plan.mapper, plan.partitioner, combining, shuffle.folds, shuffle.pruning
    own = OwnCode(root for code in plan.code for root in code.roots)
    reach = Reach(roots, own)
    libraries = sorted(libraries_of(reach))
    for reason in outside_reads(reach):
        raise Uncacheable(reason)
    # A library's machine code can open a file without Python seeing it.
    if libraries and (state := plan.state.of(plan.number, "map")).writes:
        raise Uncacheable(state.first_use()._replace(text=_WRITES))
    for text, place in reach.texts.items() if libraries else ():
        if os.path.isfile(text) and text.partition("/")[0] not in side_files:
            raise Uncacheable(place._replace(text=f"names {text}, which is not a side file"))
    form = plan.takes_pairs, plan.source, bool(plan.reducer), bool(plan.sort_values)
    sharing = bool(plan.rereads), bool(plan.edited[0])
    versions = [(name, list(map(installed, _places_of(name)))) for name in libraries]
    preamble = _preambles(plan, reach, job_file)
    files = frozenset(function.__code__.co_filename for function in reach.functions)
    digest = digest_of(reach.digest, form, sharing, versions, preamble, shared)
    return Key(digest, files, bool(libraries))


def _platform() -> object:
    """mapfold, Python and all that is installed, and what the standard library takes as given."""
    packages = []
    for folder in sys.path:
        with suppress(OSError):
            packages += [name for name in os.listdir(folder) if name.endswith("-info")]
    return (
        (installed(_MAPFOLD), sys.version, os.uname().machine, sorted(packages)),
        (os.environ.get("TZ"), [(stamp(path) or ())[1:3] for path in TIME_ZONES]),
        (locale.setlocale(locale.LC_ALL), sys.flags.utf8_mode, sys.get_int_max_str_digits()),
        list(map(tuple, changed_settings())),
        hash("the seed decides the order of sets"),
        _decimal_context(),
    )


def _decimal_context() -> object:
    """None if it is the usual one. Whether `decimal` is imported yet depends on the formats."""
    if not (decimal := sys.modules.get("decimal")):
        return None
    now = parts_of(decimal.getcontext())
    return None if now == parts_of(decimal.DefaultContext) else now


def _places_of(package: str) -> list[str]:
    spec = getattr(sys.modules.get(package), "__spec__", None) or PathFinder.find_spec(package)
    if spec and spec.submodule_search_locations:
        return list(spec.submodule_search_locations)
    return [spec.origin] if spec and spec.has_location and spec.origin else []


def _preambles(plan: StepPlan, reach: Reach, job_file: str | None) -> list[str]:
    """What the job's files do as they load, since that may set up a library for the mapper.

    The job's functions and constants are left out unless that uses them. The mapper's are in its
    reach, and the others may be fixed without mapping again.
    """
    variables = plan.state.whole.variables
    classes = (each for each in variables.holders.values() if isinstance(each, type))
    defined = {each.__name__ for each in variables.functions} | {each.__name__ for each in classes}
    modules = [str(function.__globals__.get("__name__")) for function in reach.functions]
    statements = list(_statements([*filter(None, [job_file]), *_own_files(modules)]))
    kept = [each for each in statements if _may_act(each, defined)]
    for statement in kept:
        nodes = list(ast.walk(statement))
        named = set(map(_name_of, nodes))
        called = {_name_of(node.func) for node in nodes if isinstance(node, ast.Call)}
        kept += [each for each in statements if each not in kept and _gives(each, named, called)]
    return [ast.dump(each) for each in statements if each in kept]


def _statements(files: list[str]) -> Iterator[ast.stmt]:
    """At the top level of these files, and of the job's modules that they import."""
    seen = set()
    for file in files:
        if file not in seen:
            seen.add(file)
            tree = ast.parse(next(texts(file), ""))
            yield from tree.body
            files += _own_files(_imported(tree))


def _gives(statement: ast.stmt, named: set[str | None], called: set[str | None]) -> bool:
    # `Job(mapper, reducer)` names the reducer, and does not run it.
    if isinstance(statement, ast.FunctionDef | ast.ClassDef):
        return statement.name in called
    names = (node for node in ast.walk(statement) if isinstance(node, ast.Name))
    return any(isinstance(name.ctx, ast.Store) and name.id in named for name in names)


def _name_of(node: ast.AST) -> str | None:
    if isinstance(node, ast.alias):
        return node.name if node.asname else None
    return getattr(node, "id", None) or getattr(node, "attr", None)


def _own_files(modules: Iterable[str]) -> list[str]:
    found = (sys.modules.get(name) for name in modules if name != "__main__")
    files = (vars(each).get("__file__") or "" for each in found if isinstance(each, ModuleType))
    return [file for file in files if file.endswith(".py") and not is_installed(file)]


def _imported(node: ast.AST) -> Iterator[str]:
    for each in ast.walk(node):
        if isinstance(each, ast.Import):
            yield from (alias.name for alias in each.names)
        elif isinstance(each, ast.ImportFrom):
            yield each.module or ""
            yield from (f"{each.module}.{alias.name}" for alias in each.names)


def _may_act(statement: Any, defined: set[str]) -> bool:
    if isinstance(statement, ast.FunctionDef | ast.ClassDef):
        return statement.name not in defined
    if isinstance(statement, ast.Import | ast.ImportFrom):
        packages = {name.partition(".")[0] for name in _imported(statement)}
        return not packages <= sys.stdlib_module_names
    return any(
        isinstance(node, ast.Call | ast.AugAssign)
        or (isinstance(node, ast.Attribute | ast.Subscript) and not isinstance(node.ctx, ast.Load))
        for node in ast.walk(statement)
    )
