"""Job properties: keyword-only parameters, set by `-D name=value` or `params=`."""

from collections.abc import Mapping
from functools import partial
from types import FunctionType, MethodType, NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin

from mapfold.analysis.signatures import plain, signature
from mapfold.analysis.syntax import unwrap
from mapfold.model.errors import UsageError, did_you_mean
from mapfold.model.secrets import redact_property
from mapfold.model.settings import boolean
from mapfold.model.steps import Function


class MissingProperty(UsageError):
    """One that has no default was not given."""


class Variable(str):
    """The value of a property that a `${placeholder}` reads, so the job need not."""


class Properties:
    """Gives job code its properties, and notices those that nothing takes."""

    def __init__(self, values: Mapping[str, Any]) -> None:
        self._values = values
        self._declared: set[str] = set()

    def bind(self, callable: Function) -> Function:
        """`callable` with its properties as defaults, which costs nothing at each call."""
        parameters = signature(callable)
        chosen = {}
        for name in parameters.keyword_only:
            if name == "source" and name not in self._values:
                continue
            self._declared.add(name)
            if name in self._values:
                default = parameters.defaults.get(name)
                kind = parameters.annotations.get(name, type(default))
                chosen[name] = _converted(name, self._values[name], kind, callable)
            elif name not in parameters.defaults:
                raise MissingProperty(f"the job needs the property {name}: give -D {name}=VALUE")
        return with_defaults(callable, chosen) if chosen else callable

    def check_all_used(self) -> None:
        for name, value in self._values.items():
            if name in self._declared or isinstance(value, Variable):
                continue
            known = f" It has: {', '.join(sorted(self._declared))}." if self._declared else ""
            hint = did_you_mean(name, self._declared) or known
            raise UsageError(f"the job has no property {name}.{hint}")


def with_defaults(callable: Function, values: dict[str, Any]) -> Function:
    found = plain(callable)
    if found is None:
        return partial(callable, **values)
    old, owner = found
    new = FunctionType(
        old.__code__, old.__globals__, old.__name__, old.__defaults__, old.__closure__
    )
    new.__kwdefaults__ = (old.__kwdefaults__ or {}) | values
    new.__dict__.update(old.__dict__)
    return new if owner is None else MethodType(new, owner)


def _converted(name: str, value: Any, kind: Any, callable: Function) -> Any:
    if not isinstance(value, str):
        return value
    try:
        if isinstance(kind, str):  # Under `from __future__ import annotations`.
            found = unwrap(callable)
            kind = eval(kind, found[0].__globals__ if found else {})
        return _convert(str(value), kind)
    except (ValueError, TypeError, ArithmeticError, NameError) as error:
        wanted = kind.__name__ if isinstance(kind, type) else kind
        shown = redact_property(name, value)
        detail = f" ({error})" if shown == value and kind not in (int, float) else ""
        raise UsageError(
            f"the property {name} is {shown!r}, not a valid {wanted}{detail}"
        ) from None


def _convert(text: str, kind: Any) -> Any:
    origin, arguments = get_origin(kind) or kind, get_args(kind)
    if origin in (str, Any, NoneType, object):
        return text
    if origin in (Union, UnionType):
        *earlier, last = (choice for choice in arguments if choice is not NoneType)
        for choice in earlier:
            try:
                return _convert(text, choice)
            except ValueError:
                continue
        return _convert(text, last)
    if origin is Literal:
        choices = {str(choice): choice for choice in arguments}
        if text not in choices:
            raise ValueError("choose from " + ", ".join(choices))
        return choices[text]
    if origin in (list, tuple, set, frozenset):
        items = [item.strip() for item in text.split(",")] if text.strip() else []
        if origin is tuple and arguments and Ellipsis not in arguments:
            return tuple(_convert(*each) for each in zip(items, arguments, strict=True))
        return origin(_convert(item, arguments[0] if arguments else str) for item in items)
    if origin is dict:
        import json

        return dict(json.loads(text))
    if origin is bool:
        return boolean(text)
    if origin is bytes:
        return text.encode()
    return getattr(origin, "fromisoformat", origin)(text)
