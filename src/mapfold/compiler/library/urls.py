"""`urllib.parse`. Only the plainest URLs are cut here, on which all versions of Python agree."""

from typing import Any

from mapfold.compiler.library.dicts import dict_
from mapfold.compiler.library.sequences import as_named
from mapfold.compiler.runtime import cpython
from mapfold.compiler.runtime.core.lists import collect
from mapfold.compiler.runtime.core.machine import load, loaded
from mapfold.compiler.runtime.core.memory import up_to
from mapfold.compiler.runtime.text.strings import only_text

_UNUSUAL = tuple(b";[]")


def _is_plain(url: Any) -> bool:
    for at in up_to(url.size):
        byte = load(url.at + at)
        if not 32 < byte < 127 or byte in _UNUSUAL:
            return False
    return bool(url.startswith(("/", "http://", "https://")))


def _cut(url: Any) -> tuple[Any, ...]:
    url, _, fragment = url.partition("#")
    url, _, query = url.partition("?")
    scheme = netloc = url[:0]
    if not url.startswith("/"):
        scheme, _, url = url.partition(":")
    if url.startswith("//"):
        netloc = url[2:].partition("/")[0]
        url = url[2 + len(netloc) :]
    return scheme, netloc, url, query, fragment


def urlsplit(url: Any, /) -> Any:
    if _is_plain(only_text(url)):
        parts = _cut(url)
    else:
        parts = cpython.strings(loaded("urllib.parse:urlsplit"), (0, 1, 2, 3, 4), url)
    return as_named(loaded("urllib.parse:SplitResult"), parts)


def urlparse(url: Any, /) -> Any:
    if _is_plain(only_text(url)):
        parts = _cut(url)
        parts = (*parts[:3], url[:0], *parts[3:])
    else:
        parts = cpython.strings(loaded("urllib.parse:urlparse"), (0, 1, 2, 3, 4, 5), url)
    return as_named(loaded("urllib.parse:ParseResult"), parts)


def unquote(text: Any, /) -> Any:
    escaped = "%" in only_text(text)
    return cpython.call(loaded("urllib.parse:unquote"), str, text) if escaped else text


def unquote_plus(text: Any, /) -> Any:
    return unquote(only_text(text).replace("+", " "))


def parse_qsl(query: Any, /, keep_blank_values: bool = False) -> Any:
    fields = (field.partition("=") for field in only_text(query).split("&") if field)
    return collect(
        (unquote_plus(name), unquote_plus(value))
        for name, _, value in fields
        if value or keep_blank_values
    )


def parse_qs(query: Any, /, keep_blank_values: bool = False) -> Any:
    groups = dict_()
    for name, value in parse_qsl(query, keep_blank_values):
        groups = groups.with_item(name, groups.get(name, collect(())).appended(value))
    return groups
