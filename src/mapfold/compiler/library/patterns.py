"""The `re` module, for constant patterns. All the matches in a subject are found at once."""

import re
from collections.abc import Iterator
from typing import Any

from mapfold.compiler.frontend.operations import call_method, make_dict
from mapfold.compiler.regex import constants
from mapfold.compiler.regex.matcher import write_matches
from mapfold.compiler.runtime import cpython
from mapfold.compiler.runtime.core.lists import List, collect
from mapfold.compiler.runtime.core.machine import (
    Native,
    Ptr,
    Static,
    bail,
    c_call,
    get,
    is_constant,
    rare,
    shape,
    unsupported,
)
from mapfold.compiler.runtime.core.memory import allocate, copy, copy_exactly, index, reserve, up_to
from mapfold.compiler.runtime.core.state import local
from mapfold.compiler.runtime.text import scanning, splitting
from mapfold.compiler.runtime.text.strings import Str

INTS_WRAP = True
#: A group's bytes in a row: its address and size, as a list of strings has them.
_SPAN = 16


def _find(
    pattern: Any, method: str, groups: Any, subject: Any, limit: int = 0, merged: bool = False
) -> tuple[Ptr, Ptr]:
    """The start and end of the rows that `matcher.Search` describes."""
    if not isinstance(subject, Str):
        unsupported()
    if not is_constant(limit) or limit:
        limit = index(limit)
        if limit < 0:
            bail()
    search = constants.search_for(pattern, method, groups, subject.ascii)
    members, rows = constants.runs_of(search, merged), local.arena
    if members is not None and is_constant(limit) and not limit:
        local.arena = splitting.split_words(
            reserve(_SPAN * subject.size + _SPAN),
            subject.at,
            subject.end,
            -1,
            not members.mixed,
            lambda at, valid, _: scanning.gaps(members, at, valid),
        )
    elif constants.is_native(search):
        end = write_matches(search, subject.at, subject.end, rows, limit)
        if rare(not end):
            bail()
        local.arena = end
    else:
        found = cpython.call_boxed(constants.cpython_matcher(search), (subject, limit))
        size = c_call(int, "PyBytes_Size", found)
        copy_exactly(allocate(size), c_call(Ptr, "PyBytes_AsString", found), size)
        for span in up_to(size // _SPAN):
            rows[2 * span] = subject.at + rows[2 * span]
    return rows, local.arena


class Match(Native):
    stands_for = re.Match
    re: Static[Any]
    string: Str
    row: Ptr

    def spanned(self, number: int) -> Str:
        """Empty, and before the subject, if the group took no part."""
        return Str(get(self.row + _SPAN * number, Ptr), self.row[2 * number + 1], self.string.ascii)

    def _number(self, group: Any) -> int:
        number = constants.group_number(self.re, group) if isinstance(group, Str) else index(group)
        if number < 0 or number > self.re.groups:
            raise IndexError
        return number

    def _group(self, group: Any, default: Any) -> Any:
        number = self._number(group)
        text = self.spanned(number)
        certain = constants.is_certain(self.re, number if is_constant(number) else None)
        return text if certain or text.at >= self.string.at else default

    def _groups(self, groups: Any, default: Any) -> Any:
        texts: Any = ()
        for group in groups:
            texts += (self._group(group, default),)
        return texts

    def __getitem__(self, group: Any) -> Any:
        return self._group(group, None)

    def group(self, first: Any = 0, /, *others: Any) -> Any:
        return self._groups((first, *others), None) if others else self[first]

    def groups(self, default: Any = None) -> Any:
        return self._groups(constants.groups_from(self.re, 1), default)

    def groupdict(self, default: Any = None) -> Any:
        items: Any = ()
        for name in constants.group_names(self.re):
            items += (name, self._group(name, default))
        return make_dict(*items)

    def _offset(self, at: Ptr) -> int:
        return -1 if at < self.string.at else len(self.string.part(self.string.at, at))

    def start(self, group: Any = 0, /) -> int:
        return self._offset(self.spanned(self._number(group)).at)

    def end(self, group: Any = 0, /) -> int:
        return self._offset(self.spanned(self._number(group)).end)

    def span(self, group: Any = 0, /) -> tuple[int, int]:
        return self.start(group), self.end(group)


def _matches(pattern: Any, subject: Str, groups: Any, row: Ptr, end: Ptr) -> Iterator[Match]:
    while row < end:
        match = Match(pattern, subject, row)
        row += _SPAN * len(groups)
        yield match


def _append(text: Str) -> None:
    copy(allocate(text.size), text.at, text.size)


class Pattern(Native):
    stands_for = re.Pattern
    constant: Static[Any]

    def _first(self, method: str, subject: Str) -> Match | None:
        row, end = _find(self.constant, method, constants.groups_from(self.constant, 0), subject)
        return Match(self.constant, subject, row) if row < end else None

    def match(self, string: Str) -> Match | None:
        return self._first("match", string)

    def fullmatch(self, string: Str) -> Match | None:
        return self._first("fullmatch", string)

    def search(self, string: Str) -> Match | None:
        return self._first("search", string)

    def finditer(self, string: Str) -> Iterator[Match]:
        groups = constants.groups_from(self.constant, 0)
        rows, end = _find(self.constant, "finditer", groups, string)
        return _matches(self.constant, string, groups, rows, end)

    def findall(self, string: Str) -> List:
        groups = constants.groups_from(self.constant, 1) or (0,)
        rows, end = _find(self.constant, "finditer", groups, string)
        item: Any = ()
        for _ in groups:
            item += (string,)
        element = shape(item if len(groups) > 1 else string)
        return List(rows, (end - rows) // (_SPAN * len(groups)), 0, element)

    def split(self, string: Str, maxsplit: int = 0) -> List:
        groups = constants.groups_from(self.constant, 0)
        rows, end = _find(self.constant, "finditer", groups, string, maxsplit)
        last = allocate(_SPAN)  # Before anything else can come after the rows.
        # Each whole match is replaced, in its row, by the text before it.
        at = string.at
        for match in _matches(self.constant, string, groups, rows, end):
            if None in match.groups():
                bail()  # A list's items all have one type.
            whole = match.spanned(0)
            match.row[0], match.row[1] = at, whole.at - at
            at = whole.end
        last[0], last[1] = at, string.end - at
        return List(rows, (end - rows) // _SPAN + 1, 0, shape(string))

    def subn(self, repl: Any, string: Str, count: int = 0) -> tuple[Str, int]:
        return self._substituted(repl, string, count, False)

    def sub(self, repl: Any, string: Str, count: int = 0) -> Str:
        deletes = is_constant(repl) and isinstance(repl, Str) and repl.size == 0
        return self._substituted(repl, string, count, deletes)[0]

    def _substituted(self, repl: Any, string: Str, count: int, merged: bool) -> tuple[Str, int]:
        pattern = self.constant
        if not isinstance(repl, Str):
            groups = constants.groups_from(pattern, 0)
            rows, end = _find(pattern, "finditer", groups, string, count)
            texts = collect(map(repl, _matches(pattern, string, groups, rows, end)))
            if texts.element is None or not isinstance(texts.item(0), Str):
                unsupported()
            parts: Any = (texts,)
        else:
            if not is_constant(repl) and "\\" in str(repl):
                bail()
            parts = constants.template_parts(pattern, repl) if is_constant(repl) else (repl,)
            groups = constants.groups_for(parts if is_constant(repl) else ())
            rows, end = _find(pattern, "finditer", groups, string, count, merged)
        start, at, done, ascii = local.arena, string.at, 0, string.ascii
        for match in _matches(pattern, string, groups, rows, end):
            whole = match.spanned(0)
            _append(string.part(at, whole.at))
            at = whole.end
            for part in parts:
                _append(_replacement(part, match, done))
            done += 1
        _append(string.part(at, string.end))
        for part in parts:
            ascii = ascii and _replacement(part, Match(pattern, string, rows), 0).ascii
        return Str(start, local.arena - start, ascii), done


def _replacement(part: Any, match: Match, number: int) -> Any:
    """`part` is a text, a group, or a list with what a function gave for each match."""
    if isinstance(part, List):
        return part.item(number)
    return part if isinstance(part, Str) else match.spanned(part)


class Flag(Native):
    stands_for = re.RegexFlag
    constant: Static[Any]

    def __or__(self, other: Any) -> Any:
        return constants.either_flag(self.constant, other)

    __ror__ = __or__


def compile_(pattern: Any, flags: int = 0) -> Any:
    return constants.compiled(pattern, flags)


def _calling(method: str) -> Any:
    def function(pattern: Any, string: Str, flags: int = 0) -> Any:
        return call_method(compile_(pattern, flags), method, string)

    return function


match_, fullmatch_, search_ = map(_calling, ("match", "fullmatch", "search"))
finditer_, findall_ = map(_calling, ("finditer", "findall"))


def split_(pattern: Any, string: Str, maxsplit: int = 0, flags: int = 0) -> Any:
    return compile_(pattern, flags).split(string, maxsplit)


def sub_(pattern: Any, repl: Any, string: Str, count: int = 0, flags: int = 0) -> Any:
    return compile_(pattern, flags).sub(repl, string, count)


def subn_(pattern: Any, repl: Any, string: Str, count: int = 0, flags: int = 0) -> Any:
    return compile_(pattern, flags).subn(repl, string, count)


def escape_(pattern: Any) -> Any:
    return constants.escaped(pattern)
