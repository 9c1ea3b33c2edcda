"""Settings that a Python caller has made in libraries, and that alter what job code computes."""

import sys
from collections.abc import Iterable, Iterator
from importlib import import_module
from typing import Any, NamedTuple

_LOCALE_CATEGORIES = ("LC_COLLATE", "LC_MONETARY", "LC_NUMERIC", "LC_TIME")
_STANDARD_DIALECTS = {"excel", "excel-tab", "unix"}
_DIALECT_FIELDS = (
    *("delimiter", "doublequote", "escapechar", "lineterminator"),
    *("quotechar", "quoting", "skipinitialspace", "strict"),
)


class Setting(NamedTuple):
    """The call that makes it."""

    module: str
    function: str
    arguments: tuple[Any, ...]
    keywords: dict[str, Any]


def changed_settings() -> Iterator[Setting]:
    """Only those that a new process would not have, so that it imports nothing without need."""
    if locale := sys.modules.get("locale"):
        for category in (getattr(locale, name) for name in _LOCALE_CATEGORIES):
            if (name := locale.setlocale(category)) != "C":
                yield Setting("locale", "setlocale", (category, name), {})
    if (calendar := sys.modules.get("calendar")) and (day := calendar.firstweekday()):
        yield Setting("calendar", "setfirstweekday", (day,), {})
    if csv := sys.modules.get("csv"):
        for name in sorted({*csv.list_dialects()} - _STANDARD_DIALECTS):
            fields = {field: getattr(csv.get_dialect(name), field) for field in _DIALECT_FIELDS}
            yield Setting("csv", "register_dialect", (name,), fields)
    errors = numpy.geterr() if (numpy := sys.modules.get("numpy")) else {}
    if raising := {kind: how for kind, how in errors.items() if how == "raise"}:
        yield Setting("numpy", "seterr", (), raising)


def make_settings(settings: Iterable[Setting]) -> None:
    for module, function, arguments, keywords in settings:
        getattr(import_module(module), function)(*arguments, **keywords)
