"""What a kernel's calls of CPython cost, for `explain`."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from mapfold.compiler.lowering.walk import Result
from mapfold.compiler.rules.table import Lowering, rule
from mapfold.compiler.runtime import cpython
from mapfold.compiler.values import Const, Value
from mapfold.model.steps import Reason

_open: list[dict[Reason, list[float]]] = []


@contextmanager
def timing() -> Iterator[dict[Reason, list[float]]]:
    """Kernels that are lowered meanwhile list here, by place, the seconds of each call."""
    _open.append({})
    try:
        yield _open[-1]
    finally:
        _open.pop()


def timed(call: Any, place: Reason) -> Any:
    return partial(_run, call, _open[-1].setdefault(place, [])) if _open else call


def _run(call: Callable[..., Any], seconds: list[float], *args: Any) -> Any:
    started = time.perf_counter()
    try:
        return call(*args)
    finally:
        seconds.append(time.perf_counter() - started)


@rule(cpython.call_boxed)
def _call_of_the_runtime(lowering: Lowering, function: Value, arguments: Value) -> Result | None:
    if not (_open and isinstance(function, Const)):
        return None
    key = timed, function, (place := lowering.reason(""))
    call = lowering.made.setdefault(key, timed(function.value, place))
    return lowering.run(cpython.call_boxed, Const(call), arguments)
