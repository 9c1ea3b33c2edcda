"""The parameters of job code."""

from types import FunctionType
from typing import Any, NamedTuple

from mapfold.analysis.syntax import unwrap
from mapfold.model.steps import Function

_VARARGS, _GENERATOR = 0x04, 0x20


class Signature(NamedTuple):
    positional: tuple[str, ...]
    #: How many of those have no default.
    required: int
    takes_more: bool
    keyword_only: tuple[str, ...]
    defaults: dict[str, Any]
    annotations: dict[str, Any]

    def accepts(self, arguments: int) -> bool:
        return self.required <= arguments and (self.takes_more or arguments <= len(self.positional))


def plain(callable: Function) -> tuple[FunctionType, Any] | None:
    """The function and its `self`, unless a decorator stands between them and the caller."""
    found = unwrap(callable)
    return None if found is None or hasattr(found[0], "__wrapped__") else found


def is_generator(callable: Function) -> bool:
    found = unwrap(callable)
    return found is not None and bool(found[0].__code__.co_flags & _GENERATOR)


def signature(callable: Function) -> Signature:
    found = plain(callable)
    if found is None:
        return _inspected(callable)
    # Importing `inspect` would add a fifth to a small run.
    function, owner = found
    code = function.__code__
    positional = code.co_varnames[owner is not None : code.co_argcount]
    return Signature(
        positional,
        max(len(positional) - len(function.__defaults__ or ()), 0),
        bool(code.co_flags & _VARARGS),
        code.co_varnames[code.co_argcount :][: code.co_kwonlyargcount],
        function.__kwdefaults__ or {},
        function.__annotations__,
    )


def _inspected(callable: Function) -> Signature:
    import inspect

    try:
        parameters = list(inspect.signature(callable).parameters.values())
    except ValueError:  # Some built-ins do not say.
        return Signature((), 0, True, (), {}, {})
    positional = [p for p in parameters if p.kind <= p.POSITIONAL_OR_KEYWORD]
    named = [p for p in parameters if p.kind == p.KEYWORD_ONLY]
    return Signature(
        tuple(p.name for p in positional),
        sum(p.default is p.empty for p in positional),
        any(p.kind == p.VAR_POSITIONAL for p in parameters),
        tuple(p.name for p in named),
        {p.name: p.default for p in named if p.default is not p.empty},
        {p.name: p.annotation for p in named if p.annotation is not p.empty},
    )
