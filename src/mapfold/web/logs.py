"""A run's log as lines, the way a terminal would have left them."""

import re
from collections.abc import Iterable

from mapfold.history.reader import History
from mapfold.history.runs import LogEntry, Run
from mapfold.web import timeline

#: Colours, cursor movements, titles and links; then any other control but TAB, LF and CR.
_CONTROLS = re.compile(
    r"\x1b(\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(\x07|\x1b\\)|[ -/]*[0-~])"
    r"|[\0-\x08\x0b\x0c\x0e-\x1f]"
)


def whole_log(history: History, run: Run) -> list[LogEntry]:
    """What the job printed, among what happened to it. So no log is ever empty."""
    story = timeline.story(run, history.attempts(run))
    return sorted([*story, *history.log(run)], key=lambda entry: entry.time)


def lines_of(entries: Iterable[LogEntry]) -> list[tuple[LogEntry, str]]:
    """Text after a CR replaces its line, so a progress bar is one line that changes."""
    lines: list[tuple[LogEntry, str]] = []
    #: For each task, the line that its last entry left open with a CR.
    open_lines: dict[str | None, int] = {}
    for entry in entries:
        text = _CONTROLS.sub("", entry.text)
        own = text.removesuffix("\n").split("\n")
        if "\r" in text:
            own = [line.rstrip("\r").rpartition("\r")[2] for line in own]
        at = open_lines.pop(entry.task, None) if entry.position >= 0 else None
        if at is not None:
            lines[at] = lines[at][0], own.pop(0) or lines[at][1]
        lines += [(entry, line) for line in own]
        if text.endswith("\r"):
            open_lines[entry.task] = len(lines) - 1 if own or at is None else at
    return lines
