"""Every variable that some job code can reach.

A *holder* is whatever has variables: a module's globals, a closure's cell, a function with its
defaults and attributes, a class, or the object whose method is a mapper or reducer. Any other
object is just a variable's value. The search reads bytecode, so it needs no source, and it stops
at installed code.
"""

import dis
import sys
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache, cached_property, partial
from types import CellType, CodeType, FunctionType, GeneratorType, MethodType, ModuleType
from typing import Any, NamedTuple, TypeAlias

from mapfold.analysis import stdlib
from mapfold.analysis.fingerprints import Fingerprint
from mapfold.analysis.own import OwnCode, is_installed
from mapfold.analysis.stdlib import MISSING
from mapfold.analysis.syntax import code_objects
from mapfold.model.steps import Reason
from mapfold.system.dispatching import is_dispatcher, register_all

#: A holder's label and a name. It is the same in every process that loads the job.
Key: TypeAlias = tuple[str, str]

#: Code that uses these can reach a variable without naming it.
_INTROSPECTION = {"__dict__", "eval", "exec", "getattr", "globals", "setattr", "vars"}
_METHODS = (FunctionType, property, cached_property, staticmethod, classmethod, type(cache(len)))


class Variable(NamedTuple):
    name: str
    value: Any
    holder: Any
    #: Its first assignment, or else a line that uses it.
    place: Reason
    #: Whether some code assigns it as a global or a closure's variable.
    assigned: bool
    #: None for plain data, which is too often large to be looked through without need.
    contents: Fingerprint | None


class Variables:
    """Those of `roots`, which are callables or classes, by their keys."""

    def __init__(self, roots: Iterable[object], own: OwnCode) -> None:
        self._roots, self.own = list(roots), own
        self._ignored: Container[Key] = ()
        #: Values that were plain data, which takes a while to find out.
        self._plain: dict[int, Any] = {id(MISSING): MISSING}
        self.holders: dict[str, Any] = {}
        self._labels: dict[int, str] = {}
        self.refresh()

    def without(self, ignored: Container[Key]) -> "Variables":
        """Another look at the same code, which leaves out some variables and what they lead to."""
        twin = object.__new__(Variables)
        vars(twin).update(vars(self), _ignored=ignored)
        twin.holders, twin._labels = dict(self.holders), dict(self._labels)
        twin.refresh()
        return twin

    def refresh(self) -> None:
        """Look again, as after job code has run. Holders keep their labels."""
        self.found: dict[Key, Variable] = {}
        #: The job's own functions, and the names that each one uses.
        self.functions: dict[FunctionType, frozenset[str]] = {}
        self.names: set[str] = set()
        #: The modules that those functions import as they run.
        self.imports: set[str] = set()
        self._seen: set[int] = set()
        self._with_attributes: list[tuple[Any, Reason]] = []
        self._pending: list[tuple[Any, Reason]] = []
        for root in self._roots:
            self._root(root)
        while self._pending:
            while self._pending:
                self._enter(*self._pending.pop(0))
            self._add_attributes()

    def fingerprint(self, value: object) -> Fingerprint:
        return Fingerprint(value, self._labels, self.own)

    def unique(self, with_attributes: bool) -> dict[str, Any]:
        """The objects that are equal only to themselves, under names that every process gives."""
        return {
            f"{key}{number}": each
            for key, variable in self.found.items()
            for number, each in enumerate(variable.contents.unique if variable.contents else ())
            if type(each).__base__ in (object, None) and not hasattr(each, "__slots__")
            if not (attributes := tuple(getattr(each, "__dict__", {}).values()))
            or (with_attributes and stdlib.mutable_depth(attributes) == 0)
        }

    def assign(self, key: Key, value: Any) -> None:
        """MISSING deletes it. Raises an exception if it cannot be assigned."""
        holder, name = self.holders[key[0]], key[1]
        if is_dispatcher(holder):
            register_all(holder, value)
            return
        if isinstance(holder, FunctionType):
            positional = _positional_defaults(holder)
            if name in positional:
                holder.__defaults__ = tuple((positional | {name: value}).values())
                return
            holder = holder.__kwdefaults__ if name in (holder.__kwdefaults__ or ()) else holder
        if isinstance(holder, CellType):
            name = "cell_contents"
        if isinstance(holder, partial):
            holder = holder.keywords if name in holder.keywords else None
        put: Callable[..., Any] = setattr if isinstance(holder, type) else object.__setattr__
        drop: Callable[..., Any] = delattr if isinstance(holder, type) else object.__delattr__
        if type(holder) is dict:
            put, drop = dict.__setitem__, dict.__delitem__
        if value is MISSING:
            drop(holder, name)
        else:
            put(holder, name, value)

    def _root(self, root: Any) -> None:
        place = Reason("")
        if isinstance(root, partial):
            self._root(root.func)
            named = {f"argument {at + 1}": value for at, value in enumerate(root.args)}
            self._hold(root, "partial", named | root.keywords, place)
        elif isinstance(root, FunctionType | type):
            self._pending.append((root, place))
        elif isinstance(root, MethodType):
            self._pending += [(root.__func__, place), (type(root.__self__), place)]
            self._owner(root.__self__)
        elif stdlib.is_cached(root):
            self._root(root.__wrapped__)
        elif root is not None:
            self._pending.append((type(root), place))
            self._owner(root)

    def _owner(self, owner: object) -> None:
        if isinstance(owner, type):
            self._pending.append((owner, Reason("")))
        elif type(owner) in self.own:
            self._label(owner, f"{type(owner).__qualname__}()")
            self._with_attributes.append((owner, Reason("")))

    def _enter(self, code: Any, place: Reason) -> None:
        if id(code) in self._seen:
            return
        self._seen.add(id(code))
        if isinstance(code, GeneratorType):
            if code.gi_frame and not is_installed(code.gi_code.co_filename):
                self._globals(code.gi_code, code.gi_frame.f_globals)
        elif isinstance(code, FunctionType):
            self._function(code)
        elif code in self.own:
            self._with_attributes.append((code, place))
            self._pending += [(base, place) for base in getattr(code, "__bases__", ())]

    def _function(self, function: FunctionType) -> None:
        code = function.__code__
        place = Reason("", code.co_filename, code.co_firstlineno)
        cells = dict(zip(code.co_freevars, function.__closure__ or ()))
        if function not in self.own:  # A library's decorator may be around the job's function.
            if is_dispatcher(function) and function.__wrapped__ in self.own:  # type: ignore[attr-defined]
                label = f"{function.__module__}.{function.__qualname__}.cases"
                self._hold(function, label, {"registry": dict(vars(function)["registry"])}, place)
            inner = (stdlib.outer_value(function, name) for name in cells)
            self._pending += [(each, place) for each in inner if isinstance(each, FunctionType)]
            return
        label = f"{function.__globals__.get('__name__')}.{code.co_qualname}"
        named = _positional_defaults(function) | (function.__kwdefaults__ or {})
        uses = _uses(code)
        self.functions[function] = uses.names | named.keys()
        named |= {name: value for name, value in vars(function).items() if name[:2] != "__"}
        self._hold(function, label, named, place)
        for name, cell in cells.items():
            line, assigned = uses.variables.get(name, (place.line, False))
            self._label(cell, f"{label}.{name}")
            value = stdlib.outer_value(function, name)
            self._add(cell, name, value, place._replace(line=line), assigned)
        self._globals(code, function.__globals__)

    def _globals(self, code: CodeType, names: dict[str, Any]) -> None:
        uses, place = _uses(code), Reason("", code.co_filename, code.co_firstlineno)
        self.names |= uses.names
        self._label(names, str(names.get("__name__")))
        for name, (line, assigned) in uses.variables.items():
            if name not in code.co_freevars and (assigned or name in names):
                self._add(
                    names, name, names.get(name, MISSING), place._replace(line=line), assigned
                )
        for name in list(names) if uses.names & {"eval", "exec", "globals"} else ():
            if name[:2] != "__":
                self._add(names, name, names[name], place, assigned=True)
        for name in uses.imports:
            for module in own_modules(name, names):
                self.imports.add(module.__name__)
                self._pending.append((module, place))

    def _add_attributes(self) -> None:
        """Of a module or a class, those that some function names, and every method."""
        every = bool(self.names & _INTROSPECTION)
        for holder, place in self._with_attributes:
            if isinstance(holder, type | ModuleType):
                is_class = isinstance(holder, type)
                named = {
                    name: value
                    for name, value in vars(holder).items()
                    if (is_class and isinstance(value, _METHODS) and name != stdlib.ANNOTATE)
                    or name == "_member_map_"  # `Status(text)` reaches any member, by no name.
                    or (name[:2] != "__" and (every or name in self.names))
                }
                label = ".".join([holder.__module__, holder.__qualname__]) if is_class else ""
                self._hold(
                    holder if is_class else vars(holder), label or holder.__name__, named, place
                )
            else:
                state = object.__getstate__(holder)
                own, slots = state if isinstance(state, tuple) else (state, None)
                self._hold(holder, "", (own or {}) | (slots or {}), place)

    def _hold(self, holder: object, label: str, named: dict[str, Any], place: Reason) -> None:
        self._label(holder, label)
        for name, value in named.items():
            self._add(holder, name, value, place, assigned=False)

    def _label(self, holder: object, label: str) -> None:
        if id(holder) not in self._labels:
            label += f"#{len(self.holders)}" if label in self.holders else ""
            self._labels[id(holder)], self.holders[label] = label, holder

    def _add(self, holder: object, name: str, value: Any, place: Reason, assigned: bool) -> None:
        key = self._labels[id(holder)], name
        if known := self.found.get(key):
            if assigned > known.assigned:
                self.found[key] = known._replace(place=place, assigned=True)
        elif key not in self._ignored:
            if id(value) not in self._plain and stdlib.mutable_depth(value) is not None:
                self._plain[id(value)] = value
            contents = None if id(value) in self._plain else self.fingerprint(value)
            self.found[key] = Variable(name, value, holder, place, assigned, contents)
            self._pending += [(each, place) for each in contents.code] if contents else []


class _Uses(NamedTuple):
    #: Of globals, closure variables and attributes alike.
    names: frozenset[str]
    #: For each global or closure variable: a line, and whether that line assigns it.
    variables: dict[str, tuple[int | None, bool]]
    imports: tuple[str, ...]


@cache
def _uses(code: CodeType) -> _Uses:
    names: set[str] = set(code.co_freevars)
    variables: dict[str, tuple[int | None, bool]] = {}
    imports: list[str] = []
    for inner in code_objects(code):
        names.update(inner.co_names)
        # A class pattern has the names of its attributes in a constant.
        tuples = (each for each in inner.co_consts if type(each) is tuple)
        steps = [each for each in dis.get_instructions(inner) if each.opname != "EXTENDED_ARG"]
        for at, step in enumerate(steps):
            verb, _, kind = step.opname.partition("_")
            is_free = kind == "DEREF" and step.argval in code.co_freevars
            if step.opname in ("IMPORT_NAME", "IMPORT_FROM"):
                imports.append(imported_name(steps, at))
            elif step.opname == "MATCH_CLASS":
                names.update(name for each in tuples for name in each if type(name) is str)
            elif is_free or kind == "GLOBAL" or step.opname == "LOAD_NAME":
                use = step.positions and step.positions.lineno, verb != "LOAD"
                if use[1] > variables.setdefault(step.argval, use)[1]:
                    variables[step.argval] = use
    return _Uses(frozenset(names), variables, tuple(imports))


def _positional_defaults(function: FunctionType) -> dict[str, Any]:
    code, values = function.__code__, function.__defaults__ or ()
    return dict(zip(code.co_varnames[code.co_argcount - len(values) : code.co_argcount], values))


def imported_name(steps: Sequence[dis.Instruction], at: int) -> str:
    """What this step imports, with the dots of a relative import. No step is an EXTENDED_ARG."""
    start = next(each for each in range(at, 0, -1) if steps[each].opname == "IMPORT_NAME")
    names = [steps[start].argval, steps[at].argval if at > start else ""]
    return "." * int(steps[start - 2].argval) + ".".join(filter(None, names))


def own_modules(name: str, importer: dict[str, Any]) -> Iterator[ModuleType]:
    """What an import inside a function gives. It is done now, so that every task starts alike."""
    from importlib.machinery import PathFinder

    if dots := len(name) - len(name.lstrip(".")):
        package = str(importer.get("__package__")).rsplit(".", dots - 1)[0]
        name = f"{package}.{name[dots:]}".rstrip(".")
    top = name.partition(".")[0]
    if top in ("decimal", "random"):  # They keep state for the job.
        __import__(top)
    elif name not in sys.modules and top not in sys.stdlib_module_names:
        spec = getattr(sys.modules.get(top), "__spec__", None) or PathFinder.find_spec(top)
        if spec and not is_installed(spec.origin or str(spec.submodule_search_locations)):
            with suppress(Exception):  # The task that imports it will report this.
                __import__(name)
    yield from filter(None, map(sys.modules.get, (top, name)))
