"""An output as a table, a chart and a download."""

import errno
from typing import Annotated, Any, NamedTuple

from fastapi import APIRouter, Depends, Request, Response

from mapfold.model import counters
from mapfold.model.errors import UsageError
from mapfold.sinks.directory import BAD_RECORDS
from mapfold.web.outputs import Output, output_at
from mapfold.web.pages import PageNumber, ThePlace, render
from mapfold.web.paging import MAX_COLUMNS, RowsPage
from mapfold.web.preview import ENCODINGS
from mapfold.web.ranking import Ranking
from mapfold.web.roots import Place
from mapfold.web.scans import Scans
from mapfold.web.tables import open_table

router = APIRouter(prefix="/results")

_pages: Scans[RowsPage] = Scans()
_rankings: Scans[Ranking] = Scans()


class View(NamedTuple):
    """What a URL asks to see of a table."""

    page: int
    text: str
    whole: bool
    encoding: str | None
    ticket: str


def _view(
    page: PageNumber = 1, text: str = "", match: str = "", encoding: str = "", ticket: str = ""
) -> View:
    if encoding and encoding not in ENCODINGS:
        raise UsageError(f"the encoding must be one of {', '.join(ENCODINGS)}")
    return View(page, text, match == "whole cell", encoding or None, ticket)


def _output(place: ThePlace, identity: str = "") -> Output:
    """A page that has stayed open names what it showed, so that its links never give other rows."""
    output = output_at(place)
    if output is None:
        kind = "collection" if place.database else "file or folder"
        raise FileNotFoundError(errno.ENOENT, f"no such {kind}", place.location)
    if identity not in ("", output.identity):
        raise UsageError(f"{place.location} has been replaced since that page was opened")
    return output


TheView = Annotated[View, Depends(_view)]
TheOutput = Annotated[Output, Depends(_output)]


@router.get("")
def show(request: Request, output: TheOutput, view: TheView) -> Response:
    return render(request, "result.html", 200, place=output.place, **table_page(output, view))


def table_page(output: Output, view: View) -> dict[str, Any]:
    """What `rows.html` needs."""

    def start() -> RowsPage:
        table = open_table(output, view.encoding)
        return RowsPage(table, view.page, view.text, view.whole)

    skipped = output.author.counters.get(counters.SKIPPED, 0) if output.author else 0
    return {
        "output": output,
        "rows": _pages.advance(view.ticket, start),
        "most_columns": MAX_COLUMNS,
        "skipped": skipped,
        "bad_records": _bad_records(output.place) if skipped else None,
    }


@router.get("/chart")
def chart(
    request: Request, place: ThePlace, view: TheView, column: str | None = None, identity: str = ""
) -> Response:
    """A piece of a page. While it has more to read, it names the URL that reads on."""

    def start() -> Ranking:
        return Ranking(open_table(_output(place, identity), view.encoding), column)

    return render(request, "chart.html", ranking=_rankings.advance(view.ticket, start))


@router.get("/download")
def download(output: TheOutput) -> Response:
    return open_table(output).download()


def _bad_records(place: Place) -> Place | None:
    if place.database:
        from mapfold.sinks import mongodb

        return place.parent / (place.name + mongodb.BAD_RECORDS)
    kept = Place(place.root, (*place.parts, *BAD_RECORDS.split("/")))
    return kept if place.entry().is_folder else None
