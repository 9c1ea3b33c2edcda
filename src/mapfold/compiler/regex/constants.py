"""What CPython works out about a constant pattern, and its matcher, for patterns that need it."""

import re
import struct
from functools import cache, partial
from itertools import islice
from typing import Any

from mapfold.compiler.regex import tree
from mapfold.compiler.regex.classes import Characters
from mapfold.compiler.regex.matcher import Search
from mapfold.compiler.runtime.core.machine import MAX_PARTS, at_compile_time
from mapfold.compiler.values import Unsupported

#: Lone surrogates, which no string of ours holds, stand for the groups while a template is read.
_FIRST_MARKER, _MARKERS = 0xD800, 0x800
_MARKER = "([\ud800-\udfff])"


@at_compile_time
def compiled(pattern: Any, flags: Any) -> re.Pattern[str]:
    if type(pattern) not in (str, re.Pattern) or type(flags) not in (int, re.RegexFlag):
        raise Unsupported
    try:
        return re.compile(pattern, flags)
    except Exception:
        raise Unsupported("has a pattern that is not valid") from None


@at_compile_time
def escaped(text: Any) -> str:
    if type(text) is not str:
        raise Unsupported
    return re.escape(text)


@at_compile_time
def either_flag(one: Any, other: Any) -> Any:
    if not {type(one), type(other)} <= {int, re.RegexFlag}:
        raise Unsupported
    return one | other


@at_compile_time
def groups_from(pattern: re.Pattern[str], first: int) -> tuple[int, ...]:
    return tuple(range(first, pattern.groups + 1))


@at_compile_time
def group_number(pattern: re.Pattern[str], name: Any) -> int:
    return pattern.groupindex.get(name, -1)


@at_compile_time
def group_names(pattern: re.Pattern[str]) -> tuple[str, ...]:
    return tuple(pattern.groupindex)


@at_compile_time
def is_certain(pattern: re.Pattern[str], group: int | None) -> bool:
    """Whether this group, or with None every group, takes part in every match."""
    certain = {0, *tree.certain_groups(tree.parsed(pattern))}
    return len(certain) > pattern.groups if group is None else group in certain


@at_compile_time
@cache
def search_for(pattern: Any, method: str, groups: tuple[int, ...], ascii: bool) -> Search:
    if type(pattern.pattern) is not str:
        raise Unsupported
    return Search(pattern, method, groups, ascii)


@at_compile_time
def is_native(search: Search) -> bool:
    return tree.tree_of(search.pattern, search.ascii) is not None


@at_compile_time
def runs_of(search: Search, merged: bool) -> Characters | None:
    """The set whose longest runs are the rows, if there is one."""
    nodes = tree.tree_of(search.pattern, search.ascii)
    return tree.as_runs(nodes, merged) if nodes and search.method == "finditer" else None


@at_compile_time
def template_parts(pattern: re.Pattern[str], template: Any) -> tuple[str | int, ...]:
    """Its texts and the numbers of its groups, as CPython expands it."""
    if pattern.groups >= _MARKERS or re.search(_MARKER, template):
        raise Unsupported
    names = {number: f"?P<{name}>" for name, number in pattern.groupindex.items()}
    groups = "".join([f"({names.get(number, '')}.)" for number in groups_from(pattern, 1)])
    markers = "".join([chr(_FIRST_MARKER + number) for number in groups_from(pattern, 0)])
    try:
        expanded = re.sub(f"^.(?={groups})", template, markers).removesuffix(markers[1:])
    except (re.error, IndexError):
        raise Unsupported("has a template that is not valid") from None
    pieces = enumerate(re.split(_MARKER, expanded))
    parts = [ord(piece) - _FIRST_MARKER if at % 2 else piece for at, piece in pieces if piece]
    # A longer tuple is side data. Reading that uses the arena, in which the result is being built.
    if len(parts) > MAX_PARTS:
        raise Unsupported("has a very long template")
    return tuple(parts)


@at_compile_time
def groups_for(parts: tuple[str | int, ...]) -> tuple[int, ...]:
    return tuple(range(1 + max([0, *(part for part in parts if isinstance(part, int))])))


@at_compile_time
def cpython_matcher(search: Search) -> Any:
    """(subject, limit) -> the rows as bytes, with offsets in place of addresses."""
    return partial(_rows, search)


def _rows(search: Search, subject: str, limit: int) -> bytes:
    found = getattr(search.pattern, search.method)(subject)
    matches = islice(found, limit or None) if search.method == "finditer" else filter(None, [found])
    words, place, offset = [], 0, 0
    for match in matches:
        for group in search.groups:
            start = match.start(group)
            if start < 0:
                words += [-1, 0]
                continue
            offset += len(subject[place:start].encode()) - len(subject[start:place].encode())
            place = start
            words += [offset, len(match[group].encode())]
    return struct.pack(f"{len(words)}q", *words)
