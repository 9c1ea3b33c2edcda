"""Showing a run on standard error: live bars on a terminal, plain lines anywhere else."""

import os
import time
from collections.abc import Sequence
from typing import Any, TextIO

from mapfold.model import events
from mapfold.model.counters import BUILT_IN, MAP_INPUT, REDUCE_GROUPS, Counters, of_step
from mapfold.model.events import Event, Phase
from mapfold.model.secrets import redact
from mapfold.sinks.base import BadRecord

#: A run shorter than this shows no bars, and never pays for importing rich.
_BARS_AFTER = 0.15
_PLAIN_EVERY = 2.0
_LIVE_COUNTERS = 3


class Display:
    """A listener."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        self._on_terminal = stream.isatty() and _can_draw()
        self._started = time.monotonic()
        self._next_draw = self._started + (_BARS_AFTER if self._on_terminal else _PLAIN_EVERY)
        self._name = ""
        self._steps = 1
        self._fractions: dict[tuple[int, Phase], float] = {}
        self._tiers: dict[int, events.Tier] = {}
        self._tally = events.Tally()
        self._bars: Any = None
        self._bar_ids: dict[tuple[int, Phase], Any] = {}

    def __call__(self, event: Event) -> None:
        match event:
            case events.RunStarted(name, steps):
                self._name, self._steps = name, steps
            case events.Tier(step):
                self._tiers[step] = event
            case events.Progress(step, phase, fraction):
                self._progress(step, phase, fraction)
            case events.Counted() | events.TaskEnded():
                self._tally.note(event)
            case events.Log(_, text):
                self._write(text)
            case events.Notice(text):
                self._write(f"mapfold: {redact(text)}\n")
            case events.Link(url):
                self._write(f"follow it at {url}\n")
            case events.RunEnded(state, counters):
                self._clear_bars()
                if state == "succeeded":
                    self._summarise(counters)

    def show_bad(self, bad: Sequence[BadRecord], folder: str | None) -> None:
        """With no folder to keep them in, skipped records are kept here."""
        if bad and folder:
            self._write(f"skipped {len(bad):,} bad record(s), kept in {redact(folder)}/_bad\n")
        for source, line, record, cause in () if folder else bad:
            place = source if line is None else f"{source}, line {line}"
            self._write(f"skipped {place}: {record!r}: {cause}\n")

    def _label(self, step: int, text: object) -> str:
        return f"step {step + 1} {text}" if self._steps > 1 else str(text)

    def _progress(self, step: int, phase: Phase, fraction: float) -> None:
        finished = fraction == 1 and self._fractions.get((step, phase)) != 1
        self._fractions[step, phase] = fraction
        now = time.monotonic()
        if not self._on_terminal:
            if finished or now >= self._next_draw:
                self._next_draw = now + _PLAIN_EVERY
                counts = "" if fraction == 1 else self._counts(step, phase)
                self._write(f"{self._label(step, phase)} {int(fraction * 100)}%{counts}\n")
        elif finished and (phase == "reduce" or step == self._steps - 1):
            # Output may follow on the same terminal.
            self._clear_bars()
        elif now >= self._next_draw:
            self._next_draw = now + 0.08
            self._draw_bars()

    def _counts(self, step: int, phase: Phase) -> str:
        """What the phase has taken in so far, and a few of the job's own counters."""
        totals = self._tally.totals()
        name, unit = (MAP_INPUT, "records") if phase == "map" else (REDUCE_GROUPS, "keys")
        shown = [f"{n:,} {unit}"] if (n := totals.get(of_step(name, step))) else []
        if (step, phase) == next(reversed(self._fractions)):
            own = [name for name in totals if not name.endswith(BUILT_IN)][:_LIVE_COUNTERS]
            shown += [f"{name}={totals[name]:,}" for name in own]
        return "".join(f"  {each}" for each in shown)

    def _draw_bars(self) -> None:
        if self._bars is None:
            from rich.console import Console
            from rich.progress import Progress, TextColumn

            # No refresh thread, and no redirection: this process is about to fork.
            self._bars = Progress(
                *Progress.get_default_columns(),
                TextColumn("{task.fields[counts]}", markup=False),
                console=Console(file=self._stream),
                auto_refresh=False,
                transient=True,
                redirect_stdout=False,
                redirect_stderr=False,
            )
            self._bars.start()
        for key, fraction in self._fractions.items():
            if key not in self._bar_ids:
                self._bar_ids[key] = self._bars.add_task(self._label(*key), total=1, counts="")
            self._bars.update(self._bar_ids[key], completed=fraction, counts=self._counts(*key))
        self._bars.refresh()

    def _clear_bars(self) -> None:
        if self._bars is not None:
            self._bars.stop()
            self._bars, self._bar_ids = None, {}

    def _summarise(self, counters: Counters) -> None:
        lines = [self._label(step, tier) for step, tier in sorted(self._tiers.items())]
        lines.append(f"{self._name} finished in {time.monotonic() - self._started:.2f} s")
        lines += [f"  {name}={n}" for name, n in counters.items()]
        self._write("\n".join(lines) + "\n")

    def _write(self, text: str) -> None:
        if self._bars is not None:
            self._bars.console.out(text, end="", highlight=False)
            return
        try:
            self._stream.write(text)
            self._stream.flush()
        except OSError:
            # Nobody is reading any more, as after `2>&1 | head`. The run still has to finish.
            os.dup2(os.open(os.devnull, os.O_WRONLY), self._stream.fileno())


def _can_draw() -> bool:
    """A package may run where nothing is installed."""
    from importlib.machinery import PathFinder

    return os.environ.get("TERM") != "dumb" and PathFinder.find_spec("rich") is not None
