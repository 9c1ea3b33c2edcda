"""The file browser."""

from typing import Annotated, Any

from fastapi import APIRouter, Body, Request, Response
from fastapi.concurrency import run_in_threadpool

from mapfold.history.text import storable
from mapfold.model.errors import MapfoldError, UsageError
from mapfold.sinks.directory import SUCCESS
from mapfold.storage.store import Entry
from mapfold.web import editing, folders, preview, transfers
from mapfold.web.batches import TABULAR, suffix_of
from mapfold.web.outputs import output_at
from mapfold.web.pages import PageNumber, Pager, ThePlace, go_to, link, render, say
from mapfold.web.roots import Place
from mapfold.web.routes.results import TheView, table_page
from mapfold.web.streams import StoredFile

router = APIRouter(prefix="/files")

Field = Annotated[str, Body(embed=True)]

_ENTRIES_PER_PAGE = 100


@router.get("")
def show(
    request: Request, place: ThePlace, view: TheView, sort: str = "", raw: bool = False
) -> Response:
    """`raw` shows a table or an image as the text or bytes that it is stored as."""
    if place.database or not place.parts or (entry := place.entry()).is_folder:
        return _folder(request, place, folders.entries(place, view.text, sort), view.page)
    file = StoredFile(place, entry.size)
    kind = "image" if preview.image_type(place.name) else "table" * (suffix_of(file) in TABULAR)
    shown: dict[str, Any] = {"rows": None, "problem": None}
    if kind == "table" and not raw and (output := output_at(place)):
        try:
            shown |= table_page(output, view)
        except MapfoldError as error:
            shown["problem"] = error
    return render(
        request,
        "file.html",
        place=place,
        size=entry.size,
        kind=kind,
        raw=raw,
        excerpt=preview.excerpt(file, 1 if shown["rows"] else view.page, view.encoding),
        encodings=preview.ENCODINGS,
        editable=entry.size <= editing.MAX_EDITABLE,
        **shown,
    )


def _folder(
    request: Request, place: Place, entries: list[Entry], page: int, template: str = "folder.html"
) -> Response:
    pager = Pager.over(len(entries), _ENTRIES_PER_PAGE, page)
    shown = entries[(pager.number - 1) * _ENTRIES_PER_PAGE :][:_ENTRIES_PER_PAGE]
    return render(
        request,
        template,
        place=place,
        items=[folders.describe(place, entry) for entry in shown],
        total=len(entries),
        is_output=any(entry.name == SUCCESS for entry in entries),
        pager=pager,
    )


@router.get("/download")
def download(place: ThePlace) -> Response:
    return transfers.download(place)


@router.get("/image")
def image(place: ThePlace) -> Response:
    """Still an attachment, so a browser draws it only inside <img>, where no script can run."""
    if not (media_type := preview.image_type(place.name)) or place.entry().is_folder:
        raise UsageError(f"{place.name} is not an image")
    answer = transfers.download(place)
    answer.headers["Content-Type"] = media_type
    return answer


@router.get("/pick")
def pick(request: Request, place: ThePlace, page: PageNumber = 1) -> Response:
    """A piece of the form for a new job."""
    return _folder(request, place, folders.entries(place), page, "picker.html")


@router.get("/new")
def new(request: Request, place: ThePlace) -> Response:
    return render(request, "editor.html", place=place, document=editing.Document())


@router.post("/new")
def create(place: ThePlace, name: Field, text: Field) -> dict[str, str]:
    file = place / name.strip()
    return _saved(file, editing.save_as(file, text)) | go_to("files", path=place.location)


@router.get("/edit")
def edit(request: Request, place: ThePlace) -> Response:
    return render(request, "editor.html", place=place, document=editing.read(place))


@router.post("/edit")
def save(place: ThePlace, text: Field, digest: Field, name: Field = "") -> dict[str, str]:
    """Under another `name`, it makes a new file."""
    if name.strip() in ("", storable(place.name).strip()):
        return _saved(place, editing.save(place, text, digest))
    copy = place.parent / name.strip()
    return _saved(copy, editing.save_as(copy, text, like=place))


def _saved(file: Place, digest: str) -> dict[str, str]:
    """With what the editor needs in order to go on."""
    editor = {"action": link("files/edit", path=file.location), "name": storable(file.name)}
    return go_to("files", path=file.location) | editor | {"digest": digest}


@router.post("/folder")
def make_folder(place: ThePlace, name: Field) -> dict[str, str]:
    folder = place / name.strip()
    folders.make_folder(folder)
    return go_to("files", path=folder.location)


@router.get("/upload")
def would_replace(place: ThePlace, name: str) -> bool:
    """Asked first, so that nobody sends gigabytes to learn that the name is taken."""
    return (place / name).own_path.stat() is not None


@router.put("/upload")
async def upload(
    request: Request, place: ThePlace, name: str, replace: bool = False
) -> dict[str, str]:
    await run_in_threadpool(folders.store, place / name, transfers.body_of(request), replace)
    return say(f"{name} has been uploaded")


@router.post("/rename")
def rename(place: ThePlace, name: Field) -> dict[str, str]:
    if not name.strip():
        raise UsageError("give it a name")
    return say(f"{place.name} is now {folders.rename(place, name.strip()).location}")


@router.post("/delete")
def delete(place: ThePlace) -> dict[str, str]:
    place.own_path.delete()
    return say(f"{place.name} has been deleted")
