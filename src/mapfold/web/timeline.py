"""Laying attempts out in time, and summing up how even each phase was."""

from collections.abc import Iterator, Sequence
from heapq import heappop, heappush, nlargest
from itertools import groupby
from statistics import median
from typing import NamedTuple

from mapfold.history.runs import Attempt, LogEntry, Run, show_duration
from mapfold.model.errors import JobError
from mapfold.model.events import HotKey

#: With more tasks than this, those that did not overlap share a row.
_OWN_ROWS = 16
_MOST_ROWS = 64
_MOST_BARS = 600
#: Below this many seconds, a slow task is noise and not skew.
_NOTICEABLE = 0.5


class Bar(NamedTuple):
    attempt: Attempt
    #: Per cent of the run's length.
    left: float
    width: float


class Row(NamedTuple):
    label: str
    bars: list[Bar]


class Balance(NamedTuple):
    """Of one phase."""

    label: str
    tasks: int
    retries: int
    median: float
    longest: Attempt
    skewed: bool
    #: Of the longest task.
    hot_key: HotKey | None


class Timeline(NamedTuple):
    rows: list[Row]
    #: Attempts too short and too many to draw.
    left_out: int
    phases: list[Balance]
    #: Per cent of the run that passed before its first task.
    lead: float


def phase_label(run: Run, step: int, phase: str) -> str:
    return f"Step {step + 1} {phase}" if run.steps > 1 else phase.capitalize()


def lay_out(run: Run, attempts: Sequence[Attempt]) -> Timeline:
    """`attempts` are in order of task."""
    shown = _notable(attempts)
    scale = 100 / max(run.seconds, 1e-6)
    bars = [
        Bar(each, (each.started - run.started) * scale, max(each.seconds * scale, 0.25))
        for each in sorted(shown, key=lambda each: each[:2])
    ]
    rows = [
        Row(f"{phase_label(run, task.step, task.phase)} {task.number}", list(own))
        for task, own in groupby(bars, key=lambda bar: bar.attempt.task)
    ]
    if len(rows) > _OWN_ROWS:
        rows = _packed(bars)
    phases = [
        _balance(run, list(own)) for _, own in groupby(attempts, key=lambda each: each.task[:2])
    ]
    first = min((each.started for each in attempts), default=run.started)
    return Timeline(rows, len(attempts) - len(bars), phases, max(first - run.started, 0) * scale)


def _packed(bars: list[Bar]) -> list[Row]:
    rows: list[Row] = []
    free_from: list[tuple[float, int]] = []
    for bar in sorted(bars, key=lambda bar: bar.left):
        if free_from and (free_from[0][0] <= bar.attempt.started or len(rows) == _MOST_ROWS):
            number = heappop(free_from)[1]
        else:
            number = len(rows)
            rows.append(Row(f"Slot {number + 1}", []))
        rows[number].bars.append(bar)
        heappush(free_from, (bar.attempt.started + bar.attempt.seconds, number))
    return rows


def _balance(run: Run, attempts: list[Attempt]) -> Balance:
    latest = list({each.task: each for each in attempts}.values())
    longest = max(latest, key=lambda each: each.seconds)
    # One that has only just begun, or was stopped, says nothing of how long a task takes.
    finished = [each for each in latest if each.state == "succeeded"]
    others = [each for each in finished if each is not longest]
    hot_key = next((hot for hot in run.hot_keys if hot.task == longest.task), None)
    uneven = _stands_out(longest, others) if latest[1:] else hot_key is not None
    return Balance(
        phase_label(run, *longest.task[:2]),
        len(latest),
        len(attempts) - len(latest),
        median(each.seconds for each in finished or latest),
        longest,
        uneven and longest.seconds > _NOTICEABLE,
        hot_key,
    )


def _stands_out(longest: Attempt, others: list[Attempt]) -> bool:
    """Tasks of one wave share the cores and the compiler's work, so they are the fair measure."""
    wave = [each for each in others if abs(each.started - longest.started) < longest.seconds / 10]
    return bool(others) and longest.seconds > 2 * median(each.seconds for each in wave or others)


def story(run: Run, attempts: Sequence[Attempt]) -> Iterator[LogEntry]:
    """What happened, as log entries. Their position is negative, since no task printed them."""
    yield LogEntry(-1, run.started, None, f"{run.name} started, on the {run.engine} engine")
    for each in _notable(attempts):
        task, again = str(each.task), f" (attempt {each.attempt})" * (each.attempt > 1)
        yield LogEntry(-1, each.started, task, f"started{again}")
        if each.ended:
            end = each.problem or f"succeeded in {show_duration(each.seconds)}"
            yield LogEntry(-1, each.ended, task, end)
    if run.ended:
        error = f"\n{JobError(*run.error)}" if run.error else ""
        tiers = "".join(f"step {tier.step + 1} {tier}\n" for tier in run.tiers)
        end = f"{tiers}{run.name} {run.state} after {show_duration(run.seconds)}{error}"
        yield LogEntry(-1, run.ended, None, end)


def _notable(attempts: Sequence[Attempt]) -> list[Attempt]:
    return nlargest(_MOST_BARS, attempts, key=lambda a: (a.state != "succeeded", a.seconds))
