"""MapReduce for people who write plain Python."""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from mapfold.api.explain import explain
    from mapfold.api.job import Job, load
    from mapfold.api.result import Result
    from mapfold.model.counters import count
    from mapfold.model.errors import JobError, MapfoldError, UsageError
    from mapfold.model.formats import Csv, Text
    from mapfold.model.steps import Input

__version__ = "0.2.0"
__all__ = [
    "Csv",
    "Input",
    "Job",
    "JobError",
    "MapfoldError",
    "Result",
    "Text",
    "UsageError",
    "count",
    "explain",
    "load",
]

_HOMES = {
    "api.job": ["Job", "load"],
    "api.result": ["Result"],
    "api.explain": ["explain"],
    "model.counters": ["count"],
    "model.errors": ["JobError", "MapfoldError", "UsageError"],
    "model.steps": ["Input"],
    "model.formats": ["Csv", "Text"],
}


def __getattr__(name: str) -> object:
    """Import on first use: the command starts Python twice, and pays for this module each time."""
    for home, names in _HOMES.items():
        if name in names:
            globals()[name] = getattr(__import__(f"mapfold.{home}", fromlist=names), name)
            return globals()[name]
    raise AttributeError(f"module 'mapfold' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
