"""A digest of all the code and data that some job code reaches, which any process can compare.

`variables.py` looks for what may change within a run. This looks for what may differ between runs,
so it also takes in bytecode, whole classes, and the things that code names in libraries. Line
numbers and file names are left out: moving a function does not change what it does.
"""

import dis
import marshal
import pickle
import sys
import warnings
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from hashlib import sha256
from importlib import import_module
from itertools import takewhile
from types import CellType, CodeType, FunctionType, ModuleType, SimpleNamespace
from typing import Any, NamedTuple, get_type_hints

from mapfold.analysis import stdlib
from mapfold.analysis.classes import is_enum
from mapfold.analysis.fingerprints import OverridingPickler, parts_of, standing_for
from mapfold.analysis.own import OwnCode
from mapfold.analysis.stdlib import MISSING
from mapfold.analysis.syntax import code_objects
from mapfold.analysis.variables import imported_name, own_modules
from mapfold.model.steps import Reason
from mapfold.system.pickling import dumps, keeps_identity

_ATTRIBUTE = ("LOAD_ATTR", "LOAD_METHOD")
#: Code that uses these can reach a module's attribute without naming it.
_INTROSPECTION = {"__dict__", "attrgetter", "getattr", "vars"}
#: Python's own records in a class. `__slotnames__` appears once an instance has been pickled.
_BOOKKEEPING = {"__dict__", "__weakref__", "__firstlineno__", "__slotnames__", "_abc_impl"}
_BOOKKEEPING |= {"__annotations_cache__", "__classdictcell__"}
_MOST_SKIMMED = 1000
_INERT = {("thread", "lock"), ("thread", "RLock"), ("logging", "Logger"), ("logging", "RootLogger")}


class Use(NamedTuple):
    """Of a function, class or module that is not the job's own."""

    module: str
    #: Empty for a whole module.
    name: str
    place: Reason
    #: The job's function that names it, and by which word. None if it is only held in some data.
    mention: tuple[FunctionType, str] | None = None


class Binding(NamedTuple):
    """A global, a closure's variable, a property or an attribute of the job's own object."""

    #: A namespace or a cell.
    holder: Any
    name: str

    def get(self) -> Any:
        is_cell = isinstance(self.holder, CellType)
        return self.holder.cell_contents if is_cell else self.holder[self.name]

    def set(self, value: object) -> None:
        if isinstance(self.holder, CellType):
            self.holder.cell_contents = value
        else:
            self.holder[self.name] = value


class Reach:
    """`roots` are job code, or data that holds some. If it `skims`, large containers are unseen."""

    def __init__(self, roots: object, own: OwnCode, skims: bool = False) -> None:
        self.functions: list[FunctionType] = []
        self.uses: list[Use] = []
        #: Where each attribute is first read; not counting a local variable's, unless it is called.
        self.attributes: dict[str, Reason] = {}
        #: The text that the code holds or names.
        self.texts: dict[str, Reason] = {}
        #: What the digest could not take in.
        self.unseen: list[Reason] = []
        #: In the order in which they are met.
        self.bindings: dict[tuple[int, str], Binding] = {}
        self._own, self._hash = own, sha256()
        self._names: set[str] = set()
        self._modules: dict[ModuleType, tuple[Reason, set[str]]] = {}
        #: Those that are passed about. Whoever is given one may read any of it.
        self._given: set[ModuleType] = set()
        self._pending: deque[Any] = deque()
        self._place = Reason("")
        hooks = {"persistent_id": staticmethod(self._skim)} if skims else {}
        pickler = type("Pickler", (OverridingPickler,), hooks)
        self._pickler = pickler(SimpleNamespace(write=self._hash.update), 5)
        self._pickler.reducer_override = self._reduce
        with warnings.catch_warnings(action="ignore"):
            self._add("its own data", roots)
            while self._pending or self._add_attributes():
                while self._pending:
                    self._enter(self._pending.popleft())
        self.digest = self._hash.digest()

    def _add(self, name: str, value: object) -> None:
        if isinstance(value, str):
            self.texts.setdefault(value, self._place)
        elif isinstance(value, set | frozenset) and type(value) not in self._own and None in value:
            # Before Python 3.12 its hash is its address, which decides the order.
            value = type(value), sorted(value, key=repr)
        try:
            self._pickler.dump((name, value))
        except Exception:
            text = f"uses {name}, which cannot be compared between runs"
            self.unseen.append(self._place._replace(text=text))

    def _skim(self, item: Any) -> int | None:
        if not is_large(item):
            return None
        self.unseen.append(self._place._replace(text="uses a large container"))
        return 0

    def _bind(self, holder: Any, names: Iterable[str]) -> None:
        self.bindings.update({(id(holder), name): Binding(holder, name) for name in names})

    def _reduce(self, item: Any) -> Any:
        """The pickler asks once for each object, and after that refers to its first answer."""
        kind = type(item)
        if item is tuple:
            return NotImplemented
        if isinstance(item, ModuleType):
            self._modules.setdefault(item, (self._place, set()))
            self._given.add(item)
            return standing_for("module", item.__name__)
        if isinstance(item, FunctionType | type) and item in self._own:
            self._pending.append(item)
            return standing_for("own", item.__qualname__)
        if isinstance(item, CodeType):
            return standing_for(_bytecode(item))
        if stdlib.origin(kind) in _INERT or stdlib.is_console(item):
            return standing_for(kind.__name__)
        if stdlib.is_cached(item) and item.__wrapped__ in self._own and item.cache_info().currsize:
            raise pickle.PicklingError("what it remembers may have come from anywhere")
        if parts := parts_of(item):
            return standing_for(kind.__name__, *parts)
        if kind in self._own or keeps_identity(item):
            if type(state := getattr(item, "__dict__", None)) is dict and not is_enum(kind):
                self._bind(state, state)
            # A `__reduce__` of the job's may leave out the very thing that differs.
            reduced = item.__reduce_ex__(5)
            maker, arguments, state, items, pairs = [*reduced, None, None, None][:5]
            token = dumps(item) if keeps_identity(item) else None
            whole = kind, maker, arguments, state, object.__getstate__(item), token
            return tuple, (), whole, items, pairs
        return self._reduce_installed(item)

    def _reduce_installed(self, item: Any) -> Any:
        if isinstance(item, FunctionType) and not self._is_importable(item):
            # A decorator's wrapper has the name of the function that it holds.
            self.uses.append(Use(item.__globals__["__name__"], "__name__", self._place))
            cells = [stdlib.outer_value(item, name) for name in item.__code__.co_freevars]
            return standing_for(item.__code__, item.__defaults__, item.__kwdefaults__, cells)
        self.uses.append(Use(*_origin(item), self._place))
        if stdlib.origin(type(item)) == ("struct", "Struct"):
            return standing_for(item.format)
        if isinstance(item, FunctionType | type):
            return standing_for(item.__module__, item.__qualname__)
        return NotImplemented

    def _is_importable(self, code: Any) -> bool:
        """Whether a library has it under its own name."""
        module = sys.modules.get(str(getattr(code, "__module__", None)))
        if module is None or module in self._own:
            return False
        return getattr(module, str(getattr(code, "__name__", None)), None) is code

    def _enter(self, code: FunctionType | type) -> None:
        if isinstance(code, FunctionType):
            self._place = Reason("", code.__code__.co_filename, code.__code__.co_firstlineno)
        # A parser may convert by the hints, and one written as text is the only way to its type.
        with suppress(Exception):  # Then the job cannot resolve them either.
            self._add(code.__name__, get_type_hints(code, include_extras=True))
        if isinstance(code, type):
            self._add(code.__name__, (code.__module__, type(code), code.__bases__))
            for name, value in list(vars(code).items()):
                if name == stdlib.ANNOTATE:
                    with suppress(NameError):  # Then the job cannot read them either.
                        self._add(name, code.__annotations__)
                elif name not in _BOOKKEEPING:
                    self._add(name, value)
            return
        self.functions.append(code)
        self._bind(code.__kwdefaults__, code.__kwdefaults__ or ())
        attributes = {name: value for name, value in vars(code).items() if name[:2] != "__"}
        self._add(code.__name__, (code.__code__, code.__defaults__, code.__kwdefaults__))
        self._add(code.__name__, {n: v for n, v in attributes.items() if not _is_tree(v)})
        for inner in code_objects(code.__code__):
            self._names.update(inner.co_names)
            self._read(code, inner)

    def _read(self, function: FunctionType, code: CodeType) -> None:
        steps = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
        for at, step in enumerate(steps):
            line = step.positions and step.positions.lineno
            self._place = Reason("", code.co_filename, line or code.co_firstlineno)
            name, verb = step.argval, step.opname
            is_free = verb.endswith("DEREF") and name in function.__code__.co_freevars
            if verb in ("LOAD_GLOBAL", "LOAD_NAME") or (is_free and verb.startswith("LOAD")):
                following = (steps[later] for later in range(at + 1, len(steps)))
                path = takewhile(lambda each: each.opname in _ATTRIBUTE, following)
                self._follow(function, name, (each.argval for each in path))
            elif verb in _ATTRIBUTE:
                is_called = verb == "LOAD_METHOD" or "self" in step.argrepr.removeprefix(name)
                if is_called or "LOAD_FAST" not in steps[at - 1].opname:
                    self.attributes.setdefault(name, self._place)
            elif verb == "IMPORT_NAME":
                self._import(imported_name(steps, at), function)
            elif verb == "IMPORT_FROM":
                self.attributes.setdefault(name, self._place)
                self._import(imported_name(steps, at), function)
            elif verb == "LOAD_CONST" and isinstance(name, str):
                self.texts.setdefault(name, self._place)

    def _follow(self, function: FunctionType, name: str, path: Iterator[str]) -> None:
        """`os.path.basename` reaches that one function, and nothing else of `os`."""
        value = stdlib.outer_value(function, name)
        cells = dict(zip(function.__code__.co_freevars, function.__closure__ or ()))
        holder = cells.get(name, function.__globals__)
        while isinstance(value, ModuleType) and (attribute := next(path, None)):
            if value not in self._own:
                self.uses.append(Use(value.__name__, "__name__", self._place))
            holder = vars(value) if value in self._own else {}
            name, value = attribute, getattr(value, attribute, MISSING)
        if value is not MISSING and (isinstance(holder, CellType) or name in holder):
            self._bind(holder, [name])
        before = len(self.uses)
        self._add(name, () if value is MISSING else value)
        # The pickler tells of each object only once, and here every mention matters.
        if self._is_importable(value):
            origin = _origin(value)
            self.uses[before:] = [use for use in self.uses[before:] if use[:2] != origin]
            self.uses.append(Use(*origin, self._place, (function, name)))

    def _import(self, name: str, function: FunctionType) -> None:
        """One inside a function. Of a library only the name counts: it may be slow to import."""
        top = name.partition(".")[0]
        modules = [each for each in own_modules(name, function.__globals__) if each in self._own]
        if top and not modules:
            self.uses.append(Use(top, "__name__", self._place))
            modules = _standard_modules(name) if top in sys.stdlib_module_names else []
        for module in modules:
            self._modules.setdefault(module, (self._place, set()))

    def _add_attributes(self) -> bool:
        """Of the modules that code holds as values: those that some function names. Any new?"""
        every, added = bool(self._names & _INTROSPECTION), False
        for module, (place, done) in list(self._modules.items()):
            self._place, is_own = place, module in self._own
            if not is_own:
                self.uses.append(Use(module.__name__, "" if every else "__name__", self._place))
            for name, value in sorted(vars(module).items()):
                wanted = name in self._names or (is_own and (every or module in self._given))
                if wanted and name[:2] != "__" and name not in done:
                    done.add(name)
                    self._add(name, value)
                    added = True
        return added


def is_large(item: Any) -> bool:
    return type(item) in (dict, frozenset, list, set, tuple) and len(item) > _MOST_SKIMMED


def _origin(item: Any) -> tuple[str, str]:
    """The module and name of a function or class, or else of its class or its object's."""
    owner = getattr(item, "__self__", None) if type(item) is type(len) else None
    if not isinstance(owner, ModuleType | None):
        return _origin(owner)[0], item.__name__
    is_code = isinstance(item, FunctionType | type | type(len))
    named = item if is_code else type(item)
    return str(named.__module__), named.__name__


def _is_tree(value: object) -> bool:
    """A function that the planner has made carries its syntax tree, with line numbers."""
    return type(value).__module__ == "ast"


def _standard_modules(name: str) -> list[ModuleType]:
    try:
        return [import_module(name), import_module(name.partition(".")[0])]
    except ImportError:  # It is a module's attribute.
        return []


def _bytecode(code: CodeType) -> bytes:
    names = code.co_names, code.co_varnames, code.co_freevars, code.co_cellvars
    form = code.co_argcount, code.co_posonlyargcount, code.co_kwonlyargcount, code.co_flags
    parts = code.co_code, code.co_exceptiontable, names, form, _plain(code.co_consts)
    # Later versions of marshal also record which objects are shared.
    return marshal.dumps(parts, 2)


def _plain(constant: object) -> Any:
    """No constant is a list, so lists stand for those that `marshal` cannot write as wanted."""
    if isinstance(constant, tuple):
        return tuple(map(_plain, constant))
    if isinstance(constant, CodeType):
        return [_bytecode(constant)]
    return [repr(constant)] if isinstance(constant, slice) else constant
