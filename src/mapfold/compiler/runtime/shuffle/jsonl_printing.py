"""Rows as JSON Lines. `sinks/jsonl.py` is the reference."""

from json.encoder import encode_basestring
from typing import Any, NamedTuple

from mapfold.compiler.runtime.core.machine import Ptr, at_compile_time, data, move, store
from mapfold.compiler.runtime.shuffle.cells import Plan, cell_of, plan_for
from mapfold.compiler.runtime.text.json_writing import write_json, write_word
from mapfold.model.encodings import RowEncoding

INTS_WRAP = True
_ENDING = int.from_bytes(b"}\n", "little")


class JsonLines(NamedTuple):
    plans: tuple[Plan, ...]
    #: The most that a line holds besides its values.
    overhead: int

    def room(self, size: int) -> int:
        return 6 * size + self.overhead

    def write(self, to: Ptr, key: Any, value: Any) -> tuple[Ptr, int]:
        plan = plan_for(self.plans, key, value)
        if plan.heading is None:
            return write_word(write_json(to, value, "table"), "\n"), 0
        for cell, lead in zip(plan.cells, _leads(plan)):
            move(to, data(lead), len(lead))
            to = write_json(to + len(lead), cell_of(cell, key, value), "table")
        store(to, _ENDING, 2)
        return to + 2, 0


@at_compile_time
def _leads(plan: Plan) -> tuple[bytes, ...]:
    """What comes before each value."""
    names = enumerate(map(encode_basestring, plan.heading.names if plan.heading else ()))
    leads = (f"{', ' if at else '{'}{name}: " for at, name in names)
    return tuple(lead.encode(errors="backslashreplace") for lead in leads)


def jsonl_printer(encoding: RowEncoding, plans: tuple[Plan, ...]) -> JsonLines:
    """Run by CPython."""
    longest = max(sum(len(lead + b"null") for lead in _leads(plan)) for plan in plans)
    return JsonLines(plans, longest + 64)
