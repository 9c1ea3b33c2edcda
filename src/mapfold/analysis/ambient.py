"""State that the standard library and NumPy keep for job code: random streams, decimal context."""

import re
import sys
from collections.abc import Collection, Set
from typing import Any, NamedTuple

from mapfold.analysis.own import is_installed, is_mapfold
from mapfold.analysis.syntax import texts

_SEEDING = rb"seed\w*\s*\(|\.set_?state\s*\("


class Ambient(NamedTuple):
    module: str
    getter: str
    setter: str
    #: Code that uses none of these names is taken not to set it.
    setters: frozenset[str]

    def get(self) -> Any:
        return getattr(sys.modules[self.module], self.getter)()

    def set(self, value: Any) -> None:
        getattr(sys.modules[self.module], self.setter)(value)


_SEEDS = frozenset({"seed", "setstate", "set_state"})
#: By what users call it.
_AMBIENT = {
    "the decimal context": Ambient(
        "decimal", "getcontext", "setcontext", frozenset({"getcontext", "setcontext"})
    ),
    "the seeded stream of random": Ambient("random", "getstate", "setstate", _SEEDS),
    "the seeded stream of numpy.random": Ambient("numpy.random", "get_state", "set_state", _SEEDS),
}
#: The modules that a Python caller has seeded, in whose stead this process runs.
_seeded_by_caller: set[str] = set()


def ambient(names: Set[str] | None = None) -> dict[str, Ambient]:
    """What counts as the state of code that uses `names`, or of any code."""
    return {
        name: each
        for name, each in _AMBIENT.items()
        if each.module in sys.modules
        if (
            is_seeded(each.module)
            if each.setters is _SEEDS
            else names is None or each.setters & names
        )
    }


def take_over(modules: Collection[str]) -> list[Ambient]:
    """Those of a Python caller's that matter here."""
    _seeded_by_caller.update(modules)
    return [
        each for each in _AMBIENT.values() if each.module in modules and each.module in sys.modules
    ]


def is_seeded(module: str) -> bool:
    """A generator does not show where its seed came from, so this asks the user's source."""
    if module in _seeded_by_caller:
        return True
    loaded = (getattr(each, "__dict__", {}).get("__file__") for each in list(sys.modules.values()))
    files = [file for file in loaded if isinstance(file, str) and file.endswith(".py")]
    cells = getattr(sys.modules.get("linecache"), "cache", {})
    files += [name for name, entry in list(cells.items()) if entry[1:2] == (None,)]
    for file in files:
        for text in () if is_installed(file) or is_mapfold(file) else texts(file):
            if re.search(_SEEDING, text if isinstance(text, bytes) else text.encode()):
                return True
    return False
