"""Looking runs up, noticing those whose driver has died, and killing those that have not."""

import json
import os
import signal
import sqlite3
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from typing import Any

from mapfold.history import database, lifeline
from mapfold.history.database import HistoryError
from mapfold.history.runs import Attempt, Failure, LogEntry, Run
from mapfold.history.text import storable
from mapfold.model.errors import UsageError
from mapfold.model.events import HotKey, TaskId, Tier
from mapfold.model.steps import Reason

_PATIENCE, _POLL = 5.0, 0.05
#: A driver on another machine cannot be probed, so it is taken for dead after this many seconds
#: without a write. If it was only quiet, its next write revives it.
_SILENCE = 3600
_DIED = "its driver died without reporting: it was killed outright, or the machine stopped"
_COLUMNS = (
    "id, name, state, engine, started, updated, host, pid,"
    " output, inputs, progress, request, outcome"
)
_SEARCHED = (
    "name || ' ' || inputs || ' ' || ifnull(output, '') || ' '"
    " || ifnull(json_extract(request, '$.job'), '') || ' '"
    " || ifnull(json_extract(outcome, '$.error.problem'), '') || ' '"
    " || ifnull(json_extract(outcome, '$.error.source'), '')"
)
_MOST_WORDS = 20


class NoSuchRun(UsageError):
    pass


@contextmanager
def open_history(folder: str | None = None) -> Iterator["History"]:
    folder = folder or database.home()
    problem = f"cannot read {database.path_in(folder)}"
    try:
        connection = database.connect(folder, _PATIENCE)
    except (OSError, sqlite3.Error) as error:
        raise HistoryError(f"{problem}: {error}") from None
    with closing(connection):
        try:
            history = History(connection, folder)
            history.bury()
            yield history
        except sqlite3.Error as error:
            raise HistoryError(f"{problem}: {error}") from None


class History:
    def __init__(self, connection: sqlite3.Connection, folder: str) -> None:
        self._connection = connection
        self._folder = folder
        connection.create_function("casefold", 1, str.casefold, deterministic=True)

    def find(
        self,
        *,
        state: str | None = None,
        engine: str | None = None,
        text: str | None = None,
        since: float | None = None,
        limit: int,
        skip: int = 0,
    ) -> tuple[list[Run], int]:
        """The newest runs that match, and how many match in all.

        Each word of `text` is a `#number`, or a part of a run's name, files or error.
        """
        tests: dict[str, Any] = {"state = ?": state, "engine = ?": engine, "started >= ?": since}
        chosen = [(test, value) for test, value in tests.items() if value]
        chosen += map(_search, storable(text or "").casefold().split()[:_MOST_WORDS])
        where = " AND ".join(["1", *(test for test, _ in chosen)])
        values = [value for _, value in chosen]
        [(total,)] = self._rows(f"SELECT count(*) FROM runs WHERE {where}", *values)
        return self._runs(f"{where} ORDER BY id DESC LIMIT ? OFFSET ?", *values, limit, skip), total

    def run(self, id: int) -> Run:
        for run in self._runs("id = ?", id) if 0 < id < 1 << 63 else ():
            return run
        raise NoSuchRun(f"there is no run {id} in the history")

    def started_by(self, pid: int, since: float) -> int | None:
        where = "pid = ? AND host = ? AND started >= ?"
        rows = self._rows(f"SELECT id FROM runs WHERE {where}", pid, os.uname().nodename, since)
        return rows[0][0] if rows else None

    def author(self, output: str | None, identity: str) -> Run | None:
        """The run that last wrote what has this identity, and now lies at `output`."""
        output = output and storable(output)
        latest = "state = 'succeeded' AND {} ORDER BY output IS ? DESC, updated DESC LIMIT 1"
        runs = self._runs(latest.format("instr(outcome, ?)"), f'"identity":"{identity}"', output)
        if not runs:  # Only its place and time can speak for a run that recorded no identity.
            runs = [
                r for r in self._runs(latest.format("output = ?"), output, output) if not r.identity
            ]
        return runs[0] if runs else None

    def attempts(self, run: Run) -> list[Attempt]:
        rows = self._rows(
            "SELECT step, phase, number, attempt, started, ended, problem, counters"
            " FROM attempts WHERE run = ? ORDER BY step, phase, number, attempt",
            run.id,
        )
        counters = json.loads(f"[{','.join(row[-1] for row in rows)}]")
        attempts = [Attempt(TaskId(*row[:3]), *row[3:7], own) for row, own in zip(rows, counters)]  # type: ignore[call-arg]
        return [
            each._replace(ended=run.ended, problem="stopped")
            if run.ended and not each.ended
            else each
            for each in attempts
        ]

    def log(self, run: Run, after: int = -1) -> list[LogEntry]:
        rows = self._rows(
            "SELECT position, time, task, text FROM logs"
            " WHERE run = ? AND position > ? ORDER BY position",
            *(run.id, after),
        )
        return list(map(LogEntry._make, rows))

    def sources(self, run: Run) -> dict[str, str]:
        """The job's code as it was when it ran, by path."""
        sql = "SELECT path, text FROM sources WHERE run = ? ORDER BY path IS NOT ?, path"
        return dict(self._rows(sql, run.id, run.job))

    def is_stopping(self, run: Run) -> bool:
        """Whether it has been asked to stop, and has not yet."""
        return run.state == "running" and lifeline.was_asked(lifeline.path_of(self._folder, run.id))

    def kill(self, run: Run) -> None:
        """Ask the driver to stop as on Ctrl-C, without waiting. A second time, end it by force."""
        if run.state != "running":
            raise UsageError(f"run {run.id} is not running: it has {_past(run.state)}")
        pipe, here = lifeline.path_of(self._folder, run.id), run.host == os.uname().nodename
        if here and self.is_stopping(run) and lifeline.signal_holder(pipe, run.pid, signal.SIGKILL):
            # Another reader may have found it dead in the meantime.
            self._rows(
                "UPDATE runs SET state = 'killed', updated = ? WHERE id = ?"
                " AND state != 'succeeded' AND json_extract(outcome, '$.error') IS NULL",
                *(time.time(), run.id),
            )
            lifeline.remove(pipe)
        elif not lifeline.visit(pipe, stop=True):
            raise UsageError(f"run {run.id} is out of reach; it is process {run.pid} on {run.host}")
        elif here:  # One that Ctrl-Z has suspended must wake to hear it.
            lifeline.signal_holder(pipe, run.pid, signal.SIGCONT)

    def wait_for(self, runs: Sequence[Run], seconds: float) -> list[Run]:
        """The runs once all have ended, or else as they are after that long."""
        deadline = time.monotonic() + seconds
        while True:
            self.bury()
            runs = [self.run(run.id) for run in runs]
            if all(run.ended for run in runs) or time.monotonic() >= deadline:
                return runs
            time.sleep(_POLL)

    def bury(self) -> None:
        """Mark as failed the runs whose driver has gone."""
        here = os.uname().nodename
        for id, host, updated in self._rows(
            "SELECT id, host, updated FROM runs WHERE state = 'running'"
        ):
            pipe = lifeline.path_of(self._folder, id)
            alive = lifeline.visit(pipe)
            surely_dead = alive is False and host == here
            if surely_dead or (not alive and time.time() - updated > _SILENCE):
                with suppress(sqlite3.OperationalError):  # A history that is read-only.
                    self._rows(
                        "UPDATE runs SET state = 'failed' WHERE id = ? AND state = 'running'", id
                    )
                    if surely_dead:
                        lifeline.remove(pipe)

    def _runs(self, where: str, *values: Any) -> list[Run]:
        return list(map(_run, self._rows(f"SELECT {_COLUMNS} FROM runs WHERE {where}", *values)))

    def _rows(self, sql: str, *values: Any) -> list[Any]:
        """All at once, since a half-read query would keep drivers from writing."""
        return self._connection.execute(sql, values).fetchall()


def _search(word: str) -> tuple[str, str]:
    if word[0] == "#" and word[1:].isdecimal():
        return "id = ?", word[1:]
    # SQLite's own function is quicker, but knows only ASCII.
    return f"instr({'lower' if word.isascii() else 'casefold'}({_SEARCHED}), ?)", word


def _past(state: str) -> str:
    return "been killed" if state == "killed" else state


def _run(row: Sequence[Any]) -> Run:
    id, name, state, engine, started, updated, host, pid, output, *documents = row
    inputs, progress, request, outcome = map(json.loads, documents)
    error = outcome["error"] or ({"problem": _DIED} if state == "failed" else None)
    return Run(
        *(id, name, state, engine, started, None if state == "running" else updated, host, pid),
        job=request["job"],
        folder=request["folder"],
        inputs=inputs,
        output=output,
        properties=request["properties"],
        arguments=request.get("arguments", []),
        steps=outcome["steps"],
        progress={(step, phase): fraction for step, phase, fraction in progress},
        tiers=[Tier(step, reason and Reason(*reason)) for step, reason in outcome["tiers"]],
        links=outcome["links"],
        counters=outcome["counters"],
        error=Failure(**error) if error else None,
        columns=outcome.get("columns", []),
        identity=outcome.get("identity"),
        input_names=outcome.get("input_names"),
        hot_keys=[HotKey(TaskId(*task), *rest) for task, *rest in outcome.get("hot_keys", ())],
    )
