"""Writing one run's events to the history.

A short run makes two transactions, one as it starts and one as it ends. Between them events
gather in memory, and the first to arrive after an interval writes them all, so there is no thread.
"""

import os
import time
from _sqlite3 import SQLITE_BUSY, Connection
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, TypeAlias

from mapfold.history import database, lifeline
from mapfold.history.outputs import identity_of
from mapfold.history.printing import Tap
from mapfold.history.request import Request
from mapfold.history.text import Scrubber, frames_in, read_source, storable, to_json
from mapfold.model import counters, events
from mapfold.model.errors import JobError, MapfoldError
from mapfold.model.events import Event, Listener, TaskId
from mapfold.model.settings import MB, Settings
from mapfold.system.processes import uninterrupted

#: Characters. The end of a longer log is kept, since that is where a failure shows.
MAX_LOG = MB
#: Of later tasks, only attempts that fail are kept.
MAX_TASKS = 10_000

#: Seconds between writes. A slow disk or a flood of events makes them rarer.
_INTERVAL, _LONGEST_INTERVAL = 0.25, 5.0
_SHARE_OF_TIME = 0.05
#: More log entries than this in one write are joined, task by task.
_FLOOD = 50
#: Characters. A job that prints as it loads may then be silent for long, so these do not wait.
_FIRST_PRINTS = 2000
_MOST_FRAMES = 20
_HOT_KEYS = 100
#: Seconds to wait for another process. Only the last write cannot be put off.
_PATIENCE, _LAST_PATIENCE = 0.01, 2.0

#: Its position in the whole log, its time, its author and its text.
_LogEntry: TypeAlias = tuple[int, float, TaskId | None, str]


class Recorder:
    """A listener that passes events on to `emit`. No trouble with the history fails the run."""

    def __init__(
        self,
        emit: Listener,
        name: str,
        job_file: str | None,
        code_file: str | None,
        inputs: Sequence[str],
        output: str | None,
        params: Mapping[str, Any],
        settings: Settings,
    ) -> None:
        """`job_file` can be run again. `code_file` holds the mapper, and may be a notebook cell."""
        self._emit = emit
        self._folder = database.home()
        self._name = name
        self._request = Request(job_file, inputs, output, params, settings)
        self._on_cluster = settings.on != "local"
        self._pid = os.getpid()
        self._started = time.time()
        self._state = "running"
        self._progress: dict[tuple[int, str], float] = {}
        self._tiers: dict[int, events.Tier] = {}
        self._outcome: dict[str, Any] = {"steps": 1, "links": [], "hot_keys": [], "error": None}
        #: The tally stands in for the totals while the run lasts, and if it fails.
        self._totals: counters.Counters = {}
        self._tally = events.Tally()
        self._attempts: dict[tuple[TaskId, int], tuple[int | None, float]] = {}
        self._tries: dict[TaskId, int] = {}
        self._log_end = 0
        # What is yet to be written.
        self._new_attempts: dict[tuple[TaskId, int], tuple[Any, ...]] = {}
        self._new_log: deque[_LogEntry] = deque()
        self._new_sources = {code_file}

        self._id: int | None = None
        self._connection: Connection | None = None
        self._lifeline: lifeline.Lifeline | None = None
        self._tap: Tap | None = None
        self._scrub = Scrubber((), ())
        self._write_at = 0.0
        self._given_up = False

    def start(self) -> None:
        """Make the run visible, and so killable, before any of the job's code is loaded."""
        self._save(_PATIENCE)
        self._tap = Tap(self._printed)

    def _printed(self, text: str) -> None:
        if self._log_end < _FIRST_PRINTS:
            self._write_at = 0
        self._record(events.Log(None, text))

    def __call__(self, event: Event) -> None:
        if os.getpid() == self._pid:  # Job code may fork as it loads.
            self._record(event)
        self._emit(event)

    def _record(self, event: Event) -> None:
        if self._tap and isinstance(event, events.Loaded | events.RunEnded):
            tap, self._tap = self._tap, None
            tap.remove()
        if not self._given_up:
            self._note(event, time.time())
        if isinstance(event, events.RunEnded):
            with uninterrupted():
                self._finish()
        elif time.monotonic() >= self._write_at:
            self._save(_PATIENCE)
            if self._lifeline:
                self._lifeline.check()

    def _note(self, event: Event, now: float) -> None:
        match event:
            case events.Progress(step, phase, fraction):
                self._progress[step, phase] = float(fraction)
                if self._on_cluster:  # There, minutes may pass before the next event.
                    self._write_at = 0
            case events.Loaded(inputs):
                self._outcome["input_names"] = inputs
            case events.RunStarted(name, steps):
                self._name, self._outcome["steps"] = name, steps
            case events.Tier(step, reason):
                self._tiers[step] = event
                self._new_sources.add(reason.file if reason else None)
            case events.TaskStarted(task):
                self._start_attempt(task, event.attempt, now)
            case events.Counted():
                self._tally.note(event)
            case events.HotKey(task, key, values) if len(self._outcome["hot_keys"]) < _HOT_KEYS:
                self._outcome["hot_keys"].append((task, self._scrub.text(key), values))
            case events.TaskEnded():
                self._end_attempt(event, now)
            case events.Log(task, text) if text:
                self._log(now, task, text)
            case events.Notice(text):
                self._log(now, None, f"mapfold: {text}\n")
                self._write_at = 0
            case events.Link(url):
                self._outcome["links"].append(self._scrub.text(url))
                self._write_at = 0
            case events.Committed(columns, skipped) if output := self._request.output:
                for record in skipped:
                    self._log(now, None, f"mapfold: skipped {record}\n")
                self._outcome["columns"] = columns
                with suppress(Exception):  # Then readers go by when the run ended.
                    properties = self._request.settings.properties
                    self._outcome["identity"] = identity_of(output, properties)
            case events.RunEnded(state, totals, error):
                self._state = state
                self._totals = totals
                self._outcome["error"] = error and self._describe(error)

    def _start_attempt(self, task: TaskId, attempt: int, now: float) -> None:
        if task in self._tries or len(self._tries) < MAX_TASKS:
            # Counted here, because a step that runs again unfolded numbers its attempts afresh.
            number = self._tries[task] = self._tries.get(task, 0) + 1
            self._new_attempts[task, number] = (now, None, None, {})
        self._attempts[task, attempt] = self._tries.get(task), now

    def _end_attempt(self, event: events.TaskEnded, now: float) -> None:
        task, attempt, problem, counts = event
        if (task, attempt) not in self._attempts:
            self._start_attempt(task, attempt, now)
        number, started = self._attempts.pop((task, attempt))
        if number or problem:
            self._new_attempts[task, number or attempt] = (started, now, problem, counts)
        self._tally.note(event)

    def _log(self, now: float, task: TaskId | None, text: str) -> None:
        text = text[-MAX_LOG:]
        self._new_log.append((self._log_end, now, task, text))
        self._log_end += len(text)
        while self._new_log[0][0] < self._log_end - MAX_LOG:
            self._new_log.popleft()

    def _describe(self, error: MapfoldError) -> dict[str, Any]:
        if not isinstance(error, JobError):
            error = JobError(str(error))
        frames = frames_in(error.traceback or error.problem)[-_MOST_FRAMES:]
        self._new_sources.update(path for path, _ in frames if not _is_installed(path))
        return {
            "problem": self._scrub.code(error.problem),
            "source": error.source and self._scrub.text(str(error.source)),
            "line": error.line,
            "record": error.record and self._scrub.text(error.record),
            "traceback": error.traceback and self._scrub.code(error.traceback),
        }

    def _finish(self) -> None:
        if self._lifeline:
            self._lifeline.ignore()
        saved = self._save(_LAST_PATIENCE)
        self._given_up = True
        if self._lifeline:
            self._lifeline.close()
            # Otherwise the abandoned pipe tells readers that the run is over.
            if saved:
                lifeline.remove(self._lifeline.path)
        if self._connection:
            self._connection.close()

    def _save(self, patience: float) -> bool:
        if self._given_up:
            self._write_at = float("inf")
            return False
        began = time.monotonic()
        try:
            with uninterrupted():
                self._write(patience)
        except Exception as error:
            busy = getattr(error, "sqlite_errorcode", None) == SQLITE_BUSY
            if not busy or self._state != "running":
                self._give_up(error)
            return False
        finally:
            took = time.monotonic() - began
            self._write_at = began + max(_INTERVAL, min(took / _SHARE_OF_TIME, _LONGEST_INTERVAL))
        return True

    def _give_up(self, error: Exception) -> None:
        self._given_up = True
        path = database.path_in(self._folder)
        problem = f"this run is not being recorded in {path}: {error}"
        if database.is_damage(error):
            with suppress(OSError):
                os.rename(path, path + ".damaged")
                problem += f". It is now {path}.damaged, and the next run starts a new history"
        self._emit(events.Notice(problem))

    def _write(self, patience: float) -> None:
        if self._connection is None:
            self._connection = database.connect(self._folder, patience)
        elif patience != _PATIENCE:
            self._connection.execute(f"PRAGMA busy_timeout = {int(patience * 1000)}")
        with self._connection as connection:
            connection.execute("BEGIN EXCLUSIVE")
            run = self._id or self._insert(connection)
            self._update(connection, run)
        self._id = run
        self._new_attempts.clear()
        self._new_log.clear()
        self._new_sources.clear()

    def _insert(self, connection: Connection) -> int:
        request = self._request
        self._scrub = request.scrubber()
        row = (request.settings.on, self._started, os.uname().nodename, self._pid, *request.row())
        run: int = connection.execute(
            "INSERT INTO runs (engine, started, host, pid, output, inputs, request)"
            " VALUES (?, ?, ?, ?, ?, ?, ?)",
            row,
        ).lastrowid  # type: ignore[assignment]
        database.prune(connection, run)
        # Before the commit, so that no reader sees the run without it.
        with suppress(OSError):
            self._lifeline = lifeline.Lifeline(lifeline.path_of(self._folder, run))
        return run

    def _update(self, connection: Connection, run: int) -> None:
        scrub = self._scrub
        progress = [(*key, fraction) for key, fraction in self._progress.items()]
        tiers = [(step, tier.reason) for step, tier in sorted(self._tiers.items())]
        totals = self._totals or counters.in_order(self._tally.totals(), self._outcome["steps"])
        outcome = to_json({**self._outcome, "tiers": tiers, "counters": totals})
        connection.execute(
            "UPDATE runs SET name = ?, state = ?, updated = ?, progress = ?, outcome = ?"
            " WHERE id = ?",
            (scrub.text(self._name), self._state, time.time(), to_json(progress), outcome, run),
        )
        for (task, attempt), (started, ended, problem, counts) in self._new_attempts.items():
            problem = problem and scrub.text(problem)
            connection.execute(
                "REPLACE INTO attempts VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
                (run, *task, attempt, started, ended, problem, to_json(counts)),
            )
        for position, when, author, text in _joined(self._new_log):
            row = (run, position, when, author and str(author), scrub.text(text))
            connection.execute("INSERT INTO logs VALUES (?, ?, ?, ?, ?)", row)
        if self._new_log and self._log_end > MAX_LOG:
            cut = self._log_end - MAX_LOG
            older = "run = ? AND position + length(text) <= ?"
            connection.execute(f"DELETE FROM logs WHERE {older}", (run, cut))
        for path in filter(None, self._new_sources):
            if source := read_source(path):
                connection.execute(
                    "INSERT OR IGNORE INTO sources VALUES (?, ?, ?)",
                    (run, storable(path), scrub.code(source)),
                )


def _joined(entries: Sequence[_LogEntry]) -> Iterator[_LogEntry]:
    if len(entries) <= _FLOOD:
        yield from entries
        return
    position = entries[0][0]
    by_task: dict[TaskId | None, tuple[float, list[str]]] = {}
    for _, when, task, text in entries:
        by_task.setdefault(task, (when, []))[1].append(text)
    for task, (when, texts) in by_task.items():
        yield position, when, task, (text := "".join(texts))
        position += len(text)


def _is_installed(path: str) -> bool:
    return "-packages/" in path or path.startswith(os.path.dirname(os.__file__) + "/")
