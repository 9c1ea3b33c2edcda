"""Functions under `functools.singledispatch`, whose cases any module may add to."""

from types import FunctionType
from typing import Any


def is_dispatcher(item: object) -> bool:
    code = item.__code__ if type(item) is FunctionType else None
    return code is not None and code.co_qualname == "singledispatch.<locals>.wrapper"


def register_all(dispatcher: Any, cases: dict[type, Any]) -> None:
    for kind, case in cases.items():
        dispatcher.register(kind, case)
