"""Late data: a job's variables that a kernel reads from memory, so that it serves other values too.

While the kernel is lowered, a `Withheld` takes each one's place, so no value can get into its code.
All that the lowering learns of them is noted as answers to questions. The kernel then serves any
data that gives the same answers.
"""

import sys
from collections.abc import Sequence
from typing import Any

from mapfold.compiler.linking import Pending, Unit
from mapfold.compiler.side_data_types import SideData, Subject
from mapfold.compiler.values import Unsupported
from mapfold.system.memory import Buffer

#: Their answers go into no code. The kernel is given them when it is linked.
_OBJECTS = ("distinct", "first", "objects", "packed", "slots")
_NUMBERS = ("shift", "size")


class Answers(dict[tuple[Any, ...], Any]):
    """By *path*: a variable's number, then each question on the way down from it."""

    #: Whether the lowering came upon a `Withheld` by some other way.
    is_misread = False

    def bound(self, unit: Unit, sides: Sequence[SideData]) -> Unit | None:
        """`unit` for this data; None if it answers otherwise."""
        found: dict[tuple[Any, ...], Any] = {(number,): side for number, side in enumerate(sides)}
        for path, gist in self.items():
            found[path] = found[path[:-1]].ask(*path[-1])
            if _gist(path[-1][0], found[path]) != gist:
                return None
        objects = unit.objects.copy()
        for name, each in unit.objects.items():
            if type(each) is Pending:
                is_number = each.path[-1][0] in _NUMBERS
                objects[name] = _word(found[each.path]) if is_number else found[each.path]
        return unit._replace(objects=objects)


class Late(Subject):
    """Passes questions on to `subject`, and notes the answers."""

    def __init__(self, subject: Subject, path: tuple[Any, ...], answers: Answers) -> None:
        self._subject, self.path, self.answers = subject, path, answers
        self._given: dict[tuple[Any, ...], Any] = {}

    def ask(self, name: str, *arguments: Any) -> Any:
        question = name, *arguments
        if question not in self._given:
            self._given[question] = self._answer((*self.path, question))
        return self._given[question]

    def _answer(self, path: tuple[Any, ...]) -> Any:
        name = path[-1][0]
        answer = self._subject.ask(*path[-1])
        # The job's own objects and classes may differ between runs in ways that no answer shows.
        if name == "few" or (name == "kinds" and not all(map(_is_standard, answer))):
            self.answers.is_misread = True
            raise Unsupported
        self.answers[path] = gist = _gist(name, answer)
        if isinstance(answer, Subject):
            return Late(answer, path, self.answers)
        return Pending(path) if gist is ... else answer


def _gist(name: str, answer: Any) -> Any:
    is_hidden = isinstance(answer, Subject) or name in _OBJECTS or name in _NUMBERS
    return ... if is_hidden and answer is not None else answer


def _is_standard(kind: type) -> bool:
    return kind.__module__.partition(".")[0] in sys.stdlib_module_names


def _word(number: int) -> Buffer:
    buffer = Buffer(8)
    buffer.view.cast("q")[0] = number
    return buffer
