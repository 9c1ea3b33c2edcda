"""Telling the job's own code from installed code, whose caches are not the job's state."""

import os
import sys
from collections.abc import Iterable
from types import FunctionType, ModuleType
from typing import Any

_PACKAGE = os.path.dirname(os.path.dirname(os.path.abspath(__file__))) + os.sep
_EXAMPLES = _PACKAGE + "examples" + os.sep
_STANDARD = os.path.dirname(os.__file__) + os.sep


def is_mapfold(path: str) -> bool:
    """The shipped jobs do not count: they are jobs like any other."""
    return path.startswith(_PACKAGE) and not path.startswith(_EXAMPLES)


def is_installed(path: str) -> bool:
    return "-packages" in path or path.startswith((_STANDARD, _PACKAGE))


class OwnCode:
    """All that is not installed, and the packages that define `roots` even if they are."""

    def __init__(self, roots: Iterable[object]) -> None:
        modules = (str(getattr(root, "__module__", "")) for root in roots)
        self._packages = {name.partition(".")[0] for name in modules} - {"mapfold"}

    def __contains__(self, thing: FunctionType | type | ModuleType) -> bool:
        names: dict[str, Any]
        if isinstance(thing, FunctionType):
            names = thing.__globals__
        elif isinstance(thing, type):
            names = getattr(sys.modules.get(thing.__module__), "__dict__", {})
            names = names or {"__name__": thing.__module__}
        else:
            names = vars(thing)
        package, file = str(names.get("__name__")).partition(".")[0], names.get("__file__")
        if package in self._packages and package not in sys.stdlib_module_names:
            return True
        if file:
            return file.startswith(_EXAMPLES) or not is_installed(file)
        return package not in sys.stdlib_module_names


def logging_runs_own_code() -> bool:
    """Whether some logger may have a filter, handler or formatter that is not installed code."""
    logging, own = sys.modules["logging"], OwnCode(())
    # A logger that was made directly is in no list, but the class of its handler can be found.
    if _has_own_subclass(logging.Handler, own):
        return True
    root = logging.root
    loggers = [root, *root.manager.loggerDict.values()]
    handlers = [each for logger in loggers for each in getattr(logger, "handlers", ())]
    parts = [*loggers, *handlers, *(each.formatter for each in handlers)]
    parts += [each for part in parts for each in getattr(part, "filters", ())]
    codes = (getattr(part, "__func__", part) for part in parts)
    return any((code if isinstance(code, FunctionType) else type(code)) in own for code in codes)


def _has_own_subclass(kind: type, own: OwnCode) -> bool:
    below: list[type] = kind.__subclasses__()
    return any(each in own or _has_own_subclass(each, own) for each in below)
