"""The job browser."""

import time
from contextlib import suppress
from itertools import groupby
from typing import Annotated, Any

from fastapi import APIRouter, Body, Query, Request, Response

from mapfold.engines.base import ENGINES
from mapfold.history.reader import open_history
from mapfold.history.runs import STATES, Run, show_time
from mapfold.model.errors import MapfoldError, UsageError
from mapfold.web import timeline, transfers
from mapfold.web.highlighting import highlight
from mapfold.web.logs import lines_of, whole_log
from mapfold.web.outputs import output_at, place_of
from mapfold.web.pages import PageNumber, Pager, TheRoots, render, say
from mapfold.web.routes.results import TheView, table_page

router = APIRouter(prefix="/jobs")

_RUNS_PER_PAGE = 25
_ATTEMPTS_PER_PAGE = 100
_LOG_LINES_PER_PAGE = 2000
_AGES = {"hour": 3600, "day": 86400, "week": 7 * 86400, "month": 30 * 86400}
#: Seconds for which an answer waits, so that it can say what became of the runs.
_KILL_PATIENCE = 2
_FATES = {
    "killed": "has been killed",
    "succeeded": "succeeded before it could be killed",
    "failed": "failed before it could be killed",
    "running": "has been asked to stop, but has not yet. Kill it again to end it by force",
}


@router.get("")
def listing(
    request: Request,
    state: str = "",
    engine: str = "",
    text: str = "",
    age: str = "",
    page: PageNumber = 1,
) -> Response:
    since = time.time() - _AGES[age] if age in _AGES else None
    skip = (page - 1) * _RUNS_PER_PAGE
    with open_history() as history:
        runs, total = history.find(
            state=state, engine=engine, text=text, since=since, limit=_RUNS_PER_PAGE, skip=skip
        )
    pager = Pager.over(total, _RUNS_PER_PAGE, page)
    filters = {"states": STATES, "engines": ENGINES, "ages": _AGES}
    return render(request, "jobs.html", 200, runs=runs, total=total, pager=pager, **filters)


@router.post("/kill")
def kill(runs: Annotated[list[int], Body(embed=True)]) -> dict[str, str]:
    notices, asked = [], []
    with open_history() as history:
        for run in map(history.run, runs):
            try:
                history.kill(run)
                asked.append(run)
            except UsageError as error:
                notices.append(str(error))
        for run in history.wait_for(asked, _KILL_PATIENCE):
            notices.append(f"run {run.id} {_FATES[run.state]}")
    return say("\n".join(f"{notice[0].upper()}{notice[1:]}." for notice in notices))


@router.get("/{id}")
def overview(request: Request, roots: TheRoots, id: int) -> Response:
    with open_history() as history:
        run = history.run(id)
        attempts = history.attempts(run)
    phases = [(timeline.phase_label(run, *at), at[1], done) for at, done in run.progress.items()]
    place, output = place_of(run, roots), None
    if place and run.state == "succeeded":
        # The run's own story must not depend on whether its storage answers.
        with suppress(MapfoldError, OSError):
            output = output_at(place, run.output)
    return _job_page(
        request,
        "overview.html",
        run,
        phases=phases,
        timeline=timeline.lay_out(run, attempts),
        place=place,
        output=output if output and output.is_of(id) else None,
    )


@router.get("/{id}/tasks")
def tasks(
    request: Request, id: int, phase: str = "", state: str = "", page: PageNumber = 1
) -> Response:
    with open_history() as history:
        run = history.run(id)
        attempts = history.attempts(run)
    chosen = [a for a in attempts if phase in ("", a.task.phase) and state in ("", a.state)]
    pager = Pager.over(len(chosen), _ATTEMPTS_PER_PAGE, page)
    return _job_page(
        request,
        "tasks.html",
        run,
        timeline=timeline.lay_out(run, attempts),
        attempts=chosen[(pager.number - 1) * _ATTEMPTS_PER_PAGE :][:_ATTEMPTS_PER_PAGE],
        pager=pager,
        states=STATES,
        label=timeline.phase_label,
    )


@router.get("/{id}/log")
def log(
    request: Request,
    id: int,
    task: str = "",
    text: str = "",
    page: Annotated[int | None, Query(ge=1)] = None,
) -> Response:
    """Opens at its end."""
    with open_history() as history:
        run = history.run(id)
        entries = whole_log(history, run)
    lines = lines_of([entry for entry in entries if task in ("", entry.task)])
    if text := text.strip().casefold():
        lines = [each for each in lines if text in each[1].casefold()]
    pager = Pager.over(len(lines), _LOG_LINES_PER_PAGE, page or len(lines) or 1)
    # A full page at the end, or a live log would go blank each time that it began a new one.
    end = pager.number * _LOG_LINES_PER_PAGE if page else len(lines)
    shown = lines[max(end - _LOG_LINES_PER_PAGE, 0) : end]
    blocks = [
        (entry, "\n".join(line for _, line in own))
        for entry, own in groupby(shown, key=lambda each: each[0])
    ]
    dropped = min((entry.position for entry in entries if entry.position >= 0), default=0)
    return _job_page(request, "log.html", run, blocks=blocks, pager=pager, dropped=dropped)


@router.get("/{id}/log.txt")
def log_file(id: int) -> Response:
    with open_history() as history:
        entries = whole_log(history, history.run(id))
    text = "".join(
        f"{show_time(entry.time)} {entry.task or 'driver'}: {line}\n"
        for entry, line in lines_of(entries)
    )
    return transfers.attachment(f"run-{id}.log", iter([text.encode()]))


@router.get("/{id}/source")
def source(request: Request, id: int) -> Response:
    with open_history() as history:
        run = history.run(id)
        sources = history.sources(run)
    files = [(path, highlight(text), _marks(run, path)) for path, text in sources.items()]
    raised_in = [path for path, _ in run.error.frames if path in sources] if run.error else []
    return _job_page(request, "source.html", run, files=files, raised_in=raised_in[-1:])


@router.get("/{id}/result")
def result(request: Request, roots: TheRoots, view: TheView, id: int) -> Response:
    with open_history() as history:
        run = history.run(id)
    place = place_of(run, roots)
    output = output_at(place, run.output) if place and run.state == "succeeded" else None
    shown = table_page(output, view) if output and output.is_of(id) else {"output": output}
    return _job_page(request, "job_result.html", run, place=place, **shown)


def _job_page(request: Request, template: str, run: Run, **values: Any) -> Response:
    with open_history() as history:
        stopping = history.is_stopping(run)
    return render(request, template, 200, run=run, stopping=stopping, **values)


def _marks(run: Run, path: str) -> dict[int | None, tuple[str, str]]:
    """The kind and text of the note to put under each line."""
    marks = {
        reason.line: ("warning", f"Not compiled: {reason.text}")
        for _, reason in run.tiers
        if reason and reason.file == path
    }
    if run.error and (line := dict(run.error.frames).get(path)):
        marks[line] = ("error", run.error.problem.partition("\n")[0])
    return marks
