"""Turn the bodies of streams into operand functions, and keep the list of distinct folds."""

import ast
from collections.abc import Set
from types import FunctionType
from typing import Any, NamedTuple

from mapfold.analysis.effects import is_pure
from mapfold.analysis.scopes import bound_names, read_names
from mapfold.analysis.syntax import clone, function_def, generate, parameters
from mapfold.folds import SKIP, Fold, Kind
from mapfold.planner.folds.streams import Body, counted, never_skips, risks, slice_of, statements
from mapfold.planner.folds.subject import Refusal, Subject
from mapfold.planner.folds.trees import signature


class Entry(NamedTuple):
    fold: Fold
    body: Body
    label: str
    #: The risks that its operand runs into.
    covers: set[int]


class Operands:
    def __init__(self, subject: Subject) -> None:
        self.subject = subject
        #: The parameter of every operand.
        self.value = subject.fresh("value")
        self.entries: list[Entry] = []
        #: How many times the reducer reads the values, other than to count them.
        self.uses = 0
        self._indexes: dict[object, int] = {}
        self._functions: dict[object, FunctionType] = {}

    def fold(
        self,
        kind: Kind,
        body: Body,
        label: str,
        keep: Set[int] = frozenset(),
        trusted: bool = False,
        **options: Any,
    ) -> int:
        """The index of this fold. Its operand also runs into the risks in `keep`."""
        body = slice_of(counted(body) if kind == "count" else body, keep)
        covers = risks(body)
        body = _inlined(body)
        self.uses += not (kind == "count" and self._is_plain(kind, body))
        code = signature(body, {self.value, *bound_names(body)})
        fold = Fold(kind, **options)
        index = self._indexes.setdefault((repr(fold), code), len(self.entries))
        if index == len(self.entries):
            operand = None
            if self._is_plain(kind, body):
                name = "len" if kind == "count" else kind
                label = f"{name}({self.subject.values})" if fold.rounds == "always" else label
            elif (operand := self._functions.get(code)) is None:
                operand = self._functions[code] = self._function(body, trusted)
            self.entries.append(Entry(fold._replace(operand=operand), body, label, set()))
        self.entries[index].covers.update(covers)
        return index

    def operand(self, body: Body, keep: Set[int]) -> FunctionType | None:
        """The function for a stream's items, or None if they are the values themselves."""
        body = _inlined(slice_of(body, keep))
        return None if self._is_plain("sum", body) else self._function(body, trusted=False)

    def _is_plain(self, kind: Kind, body: Body) -> bool:
        match body:
            case [ast.Return(ast.Name(name))]:
                return name == self.value
            case [ast.Return()]:
                return kind == "count"
        return False

    def _function(self, body: Body, trusted: bool) -> FunctionType:
        """Compile a body. Unless it is `trusted`, it must prove to be pure."""
        subject, at = self.subject, body[0]
        body = clone(body)
        if not never_skips(body):
            body.append(ast.Return(subject.name_of(SKIP, "SKIP")))
        for node in statements(body):
            node.__dict__.pop("risks", None)
            node.__dict__.pop("update", None)
        read = read_names(body)
        properties = tuple(name for name in subject.properties if name in read)
        tree = function_def("operand", parameters(self.value, keywords=properties), body, at)
        function = generate(tree, subject.function, subject.constants)
        if not (trusted or is_pure(function)):
            raise Refusal("runs code on each value that may have side effects", body[0])
        return function


def _inlined(body: Any) -> Body:
    """End with `return e` in place of `x = e; return x`."""
    match body:
        case [*head, ast.Assign([ast.Name(name)], value) as at, ast.Return(ast.Name(returned))]:
            if name == returned:
                return _inlined([*head, ast.copy_location(ast.Return(value), at)])
    return body  # type: ignore[no-any-return]
