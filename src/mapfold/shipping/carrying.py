"""Which of the caller's modules travel with a job, and which its workers import.

None may do both. Its functions would have two sets of globals, and each of its classes a twin.
"""

import sys
from collections.abc import Iterable
from types import ModuleType
from typing import Any

from mapfold.analysis.own import is_installed
from mapfold.analysis.variables import Key, Variables
from mapfold.system.plugins import is_importable


def defining_modules(roots: Iterable[Any]) -> list[ModuleType]:
    """The user's modules that define these functions and classes."""
    names = (getattr(getattr(root, "func", root), "__module__", None) for root in roots)
    modules = filter(None, map(sys.modules.get, filter(None, names)))
    return [
        each for each in modules if not is_installed(getattr(each, "__file__", None) or __file__)
    ]


def carried(modules: Iterable[ModuleType], variables: Variables) -> list[ModuleType]:
    """Those that travel by value, so that a program is not run again by being imported."""
    return [
        each
        for each in modules
        if not (_is_found_by_name(each, variables) and is_importable(each.__name__))
    ]


def _is_found_by_name(module: ModuleType, variables: Variables) -> bool:
    """Whether imported code leads to it, or a pickle may name one of its classes."""
    name = module.__name__
    if name in variables.imports:
        return True
    for holder in variables.holders.values():
        is_its_class = isinstance(holder, type) and holder.__module__ == name
        if is_its_class and "<locals>" not in holder.__qualname__:
            return True
    for key, variable in variables.found.items():
        is_outside = module_of(key) not in (name, "__main__")
        for code in variable.contents.code if variable.contents else ():
            if code is module or (is_outside and getattr(code, "__module__", None) == name):
                return True
    return False


def module_of(key: Key) -> str:
    """The longest beginning of a holder's label that names one."""
    name = key[0].partition("#")[0]
    while name and name not in sys.modules:
        name = name.rpartition(".")[0]
    return name
