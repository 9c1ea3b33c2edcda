"""Modules by name, so that a connector or an engine is loaded only when a run names it."""

import sys
from typing import Any


def load(reference: str) -> Any:
    """The object named by `package.module:attribute`."""
    module, _, attribute = reference.partition(":")
    __import__(module)
    return getattr(sys.modules[module], attribute)


def is_importable(module: str) -> bool:
    """Whether another process with this `sys.path` may import a module that this one has.

    One that is still being imported is what started the run, and would start it again.
    """
    top = module.partition(".")[0]
    if getattr(getattr(sys.modules[module], "__spec__", None), "_initializing", False):
        return False
    return top != "__main__" and any(finder.find_spec(top, None) for finder in sys.meta_path)


def scheme_of(location: str) -> str | None:
    """`hdfs` for `hdfs://host/path`; None for a plain path."""
    scheme, found, _ = location.partition("://")
    return scheme.lower() if found and scheme.replace("+", "").isalnum() else None
