"""Outside data that a foreign call may change is *volatile*: a kernel reads it through CPython.

Guards cannot serve here: they are checked between records, and a call is in the middle of one.
"""

import re
import sys
from collections.abc import Iterable, Iterator
from enum import Enum
from functools import cached_property
from types import BuiltinMethodType, FunctionType, MethodType, ModuleType
from typing import Any

from mapfold.analysis import stdlib
from mapfold.analysis.effects import effects_of
from mapfold.analysis.origins import Effects
from mapfold.analysis.own import is_mapfold
from mapfold.analysis.signatures import is_generator
from mapfold.analysis.syntax import unwrap
from mapfold.analysis.variables import Variables
from mapfold.compiler.foreign.profile import Profile

_CONTAINERS = (list, dict, set, tuple, frozenset, bytearray)
#: Classes, and packages of classes, whose instances have no attribute that changes.
_UNCHANGING = (*_CONTAINERS, str, bytes, int, float, Enum, type(None))
_OF_VALUES = ("datetime", "decimal", "fractions", "re", "uuid", "zoneinfo", "os", "mapfold")
_DECIMAL_CONTEXT = {"getcontext", "localcontext", "setcontext"}
_REFLECTION = {"globals", "__globals__", "modules", "exec"}
#: Methods that mapfold calls, and never during a record.
_ROLE = re.compile(
    r"setup|cleanup|steps|configure_args|load_args|(mapper|combiner|reducer)_(init|final)"
)
_CODE = (FunctionType, MethodType, BuiltinMethodType, type, ModuleType)


class Constancy:
    def __init__(self, profile: Profile) -> None:
        self._own = own = profile.own
        self._profile = profile
        roots = {found[0] for found in map(unwrap, profile.roots) if found}
        helpers = [x for x in profile.functions if not (x in roots or _ROLE.fullmatch(x.__name__))]
        helpers += [each for each in _callbacks(profile) if each not in helpers]
        self._effects = effects_of(*profile.roots, *helpers, own=own)
        # What only the mapper assigns, it assigns after bailing out, and guards notice.
        helpers += self._effects.functions - {*roots, *helpers}
        changes = effects_of(*helpers, own=own).changes.values()
        self._assigned = {each.target.name.rpartition(".")[2] for each in changes if each.assigns}
        self._assigned |= {name for each in helpers for name in _stored_attributes(each)}
        names = {name for each in (*roots, *helpers) for name in each.__code__.co_names}
        #: Whether the job may assign variables by names that its source does not show.
        self.is_opaque = bool(names & _REFLECTION)
        self._known: dict[int, bool] = {}

    @cached_property
    def _exposed(self) -> set[int]:
        return _mutable_parts(self._effects.exposed())

    @cached_property
    def reaches_decimal_context(self) -> bool:
        """If so, a call may set its precision or read its flags in the middle of a record."""
        now, profile = sys.modules["decimal"].getcontext(), self._profile
        if any(x is now for each in profile.functions for x in each.__globals__.values()):
            return True
        return bool(Variables(profile.roots, self._own).names & _DECIMAL_CONTEXT)

    def is_assigned(self, name: str) -> bool:
        return name in self._assigned

    def may_change(self, container: Any) -> bool:
        """For one from outside the job's functions."""
        if id(container) not in self._known:
            parts = _mutable_parts([container]) if self._exposed or self._anything else set()
            self._known[id(container)] = bool(parts if self._anything else parts & self._exposed)
        return self._known[id(container)]

    @property
    def _anything(self) -> bool:
        return self._effects.may_change(self)

    def has_volatile(self, owner: Any, name: str) -> bool:
        """Whether this attribute of a constant may be assigned during a call."""
        kind = owner if isinstance(owner, type) else type(owner)
        if isinstance(owner, Enum) and kind in self._own:
            return name in self._assigned or stdlib.mutable_depth(vars(owner).get(name)) != 0
        if issubclass(kind, _UNCHANGING) or stdlib.origin(kind)[0] in _OF_VALUES:
            return False
        if name in self._assigned:
            return True
        if isinstance(stdlib.attribute(owner, name), _CODE):
            return False
        if isinstance(owner, ModuleType):
            package = owner.__name__.partition(".")[0]
            is_library = owner not in self._own and package != "mapfold"
            return is_library and package not in sys.stdlib_module_names
        if stdlib.origin(kind) in (("argparse", "Namespace"), ("types", "SimpleNamespace")):
            return self._effects.may_change(owner)
        if self._effects.may_change(owner) or kind not in self._own:
            return True
        members = (member for base in kind.__mro__ for member in vars(base).values())
        return not all(type(each) is not FunctionType or self._is_read(each) for each in members)

    def _is_read(self, function: FunctionType) -> bool:
        return function in self._own or is_mapfold(function.__code__.co_filename)

    def may_inline(self, function: FunctionType) -> bool:
        """A library's own variables are unknown to us, so its functions are called."""
        if self._is_read(function):
            return True
        return stdlib.is_pure_module(stdlib.origin(function)[0]) and not is_generator(function)

    def reached_from(self, callee: Any) -> Effects:
        return effects_of(getattr(callee, "__wrapped__", callee), own=self._own)


def _callbacks(profile: Profile) -> Iterator[FunctionType]:
    """What a library may call unasked: the methods of the job's subclasses of its classes, such
    as a logging handler, and the functions that are there to assign globals."""
    roots = {found[0] for found in map(unwrap, profile.roots) if found}
    for names in {id(each.__globals__): each.__globals__ for each in profile.functions}.values():
        for thing in names.values():
            if isinstance(thing, type) and thing in profile.own and _is_called_back(thing, profile):
                yield from (each for each in vars(thing).values() if type(each) is FunctionType)
            elif type(thing) is FunctionType and thing in profile.own:
                is_role = thing in roots or _ROLE.fullmatch(thing.__name__)
                if not is_role and _stored(thing, "STORE_GLOBAL"):
                    yield thing


def _is_called_back(kind: type, profile: Profile) -> bool:
    libraries = (stdlib.origin(base)[0] for base in kind.__mro__ if base not in profile.own)
    return not {*libraries} <= {"builtins", "abc", "enum", "typing", "mapfold", "mrjob"}


def _stored_attributes(function: FunctionType) -> list[str]:
    """Whatever their object: a method's `self` may be one that the kernel reads."""
    is_constructor = function.__name__ in ("__init__", "__post_init__")
    return [] if is_constructor else _stored(function, "STORE_ATTR")


def _stored(function: FunctionType, operation: str) -> list[str]:
    from dis import get_instructions

    return [each.argval for each in get_instructions(function) if each.opname == operation]


def _mutable_parts(roots: Iterable[Any]) -> set[int]:
    pending = [each for each in roots if isinstance(each, _CONTAINERS)]
    found = {id(each): each for each in pending}
    for container in pending:
        for item in container.values() if isinstance(container, dict) else container:
            if isinstance(item, _CONTAINERS) and id(item) not in found:
                found[id(item)] = item
                pending.append(item)
    return {key for key, each in found.items() if not isinstance(each, tuple | frozenset)}
