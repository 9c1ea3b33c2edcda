"""Names for code that was written to run on Python 2 as well."""

from importlib import import_module
from io import StringIO as StringIO
from typing import Any

PY2 = False
integer_types = (int,)
string_types = (str,)
xrange = range
#: Imported on first use, since `urllib.request` takes longer than a small job.
_HOMES = dict.fromkeys(("ParseResult", "urljoin", "urlparse"), "urllib.parse")
_HOMES |= dict.fromkeys(("pathname2url", "urlopen"), "urllib.request")


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'mrjob.py2' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def to_unicode(data: str | bytes) -> str:
    """mrjob's rule for text: UTF-8, or else Latin-1."""
    if isinstance(data, str):
        return data
    try:
        return data.decode()
    except UnicodeDecodeError:
        return data.decode("latin-1")
