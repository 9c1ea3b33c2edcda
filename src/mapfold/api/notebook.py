"""What a notebook shows: a run's progress, and its result as a table."""

import sys
import time
from html import escape
from importlib import import_module
from typing import Any

from mapfold.model.columns import Columns
from mapfold.model.errors import JobError
from mapfold.model.events import Event, Phase, Progress, RunEnded, RunStarted
from mapfold.sinks.columns import as_table

SHOWN_ROWS = 20
_SHOWN_COLUMNS = 50
_SHOWN_CHARACTERS = 200
#: A run shorter than this shows no bars.
_BARS_AFTER = 0.5
_BARS_EVERY = 0.2


def as_html(pairs: list[tuple[Any, Any]], total: int, declared: Columns | None) -> str:
    keys, values = [key for key, _ in pairs], [value for _, value in pairs]
    names: tuple[str, ...] = tuple(declared or ("key", "value"))
    columns: Any = []
    try:
        if pairs:
            (names, _), columns = as_table(keys, values, declared)
    except (JobError, TypeError):  # They are not a table, but can still be looked at.
        names, columns = ("key", "value"), (keys, values)
    head = _row("th", names[:_SHOWN_COLUMNS])
    body = "".join(_row("td", cells) for cells in zip(*columns[:_SHOWN_COLUMNS]))
    size = f"{total:,} row{'s' * (total != 1)}"
    size += f", of which the first {len(pairs)} are shown" if total > len(pairs) else ""
    size += f"; {len(names) - _SHOWN_COLUMNS:,} more columns" if names[_SHOWN_COLUMNS:] else ""
    # The classes keep MathJax from reading the text between two dollar signs as a formula.
    table = '<table class="tex2jax_ignore mathjax_ignore">'
    return f"{table}<thead>{head}</thead><tbody>{body}</tbody></table><p>{size}</p>"


def _row(tag: str, cells: Any) -> str:
    texts = (str(cell).encode(errors="backslashreplace").decode() for cell in cells)
    cut = (text[:_SHOWN_CHARACTERS] + "…" * (len(text) > _SHOWN_CHARACTERS) for text in texts)
    return "<tr>" + "".join(f"<{tag}>{escape(text)}</{tag}>" for text in cut) + "</tr>"


def in_notebook() -> bool:
    """IPython in a terminal has no kernel, and cannot show HTML."""
    find_shell = getattr(sys.modules.get("IPython"), "get_ipython", lambda: None)
    return getattr(find_shell(), "kernel", None) is not None


class Bars:
    """A listener. Its bars are one output of the cell, which is emptied when the run ends."""

    def __init__(self) -> None:
        self._next_draw = time.monotonic() + _BARS_AFTER
        self._steps = 1
        self._fractions: dict[tuple[int, Phase], float] = {}
        self._output: Any = None

    def __call__(self, event: Event) -> None:
        if isinstance(event, RunStarted):
            self._steps = event.steps
        elif isinstance(event, Progress):
            self._fractions[event.step, event.phase] = event.fraction
            if time.monotonic() >= self._next_draw:
                self._next_draw = time.monotonic() + _BARS_EVERY
                self._show("".join(self._bar(*key, done) for key, done in self._fractions.items()))
        elif isinstance(event, RunEnded) and self._output:
            self._show("")

    def _bar(self, step: int, phase: Phase, done: float) -> str:
        label = f"step {step + 1} {phase}" if self._steps > 1 else phase
        return f'<div><progress value="{done:.3f}"></progress> {label} {int(done * 100)}%</div>'

    def _show(self, html: str) -> None:
        shown = {"text/html": html, "text/plain": ""}
        if self._output is None:
            display = import_module("IPython.display").display
            self._output = display(shown, raw=True, display_id=True)
        else:
            self._output.update(shown, raw=True)
