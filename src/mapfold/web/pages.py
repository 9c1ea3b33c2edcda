"""What routes share: their arguments, links, and rendering."""

from collections.abc import Iterable, Mapping
from typing import Annotated, Any, NamedTuple
from urllib.parse import parse_qsl, urlencode

import jinja2
from fastapi import Depends, Query, Request
from fastapi.responses import HTMLResponse

import mapfold
from mapfold.history.runs import show_duration, show_time
from mapfold.history.text import storable
from mapfold.model.errors import UsageError
from mapfold.web.roots import Place, Roots

PageNumber = Annotated[int, Query(ge=1, le=10**12)]
#: As a page's number, this asks for the last.
LAST_PAGE = 10**12


def query(request: Request) -> dict[str, str]:
    """Unlike the framework's, this keeps a file name that is not UTF-8."""
    return dict(parse_qsl(request.scope["query_string"].decode(), errors="surrogateescape"))


def _roots(request: Request) -> Roots:
    roots: Roots = request.app.state.roots
    return roots


def _place(request: Request) -> Place:
    return _roots(request).resolve(query(request).get("path", ""))


TheRoots = Annotated[Roots, Depends(_roots)]
#: What `?path=` names, known to lie within a root.
ThePlace = Annotated[Place, Depends(_place)]


def link(page: str, /, **arguments: object) -> str:
    """Relative to the console's base."""
    given = {name: str(value) for name, value in arguments.items() if value not in (None, "")}
    return f"{page}?{urlencode(given, errors='surrogateescape')}" if given else page


def go_to(page: str, /, **arguments: object) -> dict[str, str]:
    """The answer to an action that leads to another page."""
    return {"next": link(page, **arguments)}


def say(notice: str) -> dict[str, str]:
    """The answer to an action after which the page stays, and refreshes itself."""
    return {"notice": storable(notice)}


class Question(UsageError):
    """An action would destroy something. An answer is a label, and fields to send it again with."""

    def __init__(self, text: str, answers: Mapping[str, Mapping[str, object]]) -> None:
        super().__init__(text)
        self.answers = answers


class Pager(NamedTuple):
    number: int
    #: None if it is not known.
    last: int | None
    more: bool

    @classmethod
    def over(cls, total: int, size: int, number: int) -> "Pager":
        last = max(-(-total // size), 1)
        return cls(min(number, last), last, number < last)


def show_bytes(size: float) -> str:
    for unit in ("B", "KB", "MB", "GB", "TB"):
        if size < 1000 or unit == "TB":
            break
        size /= 1024
    return f"{size:.0f} {unit}" if unit == "B" or size >= 100 else f"{size:.1f} {unit}"


def _is_web_link(url: str) -> bool:
    return url.startswith(("http://", "https://"))


def _visible(value: str) -> str:
    """In quotes, if some of it could not be seen otherwise."""
    return value if value.isprintable() and value == value.strip() != "" else repr(value)


def _clipped(items: Iterable[str], most: int) -> list[str]:
    return [item if len(item) <= most else item[:most] + "…" for item in items]


_templates = jinja2.Environment(
    loader=jinja2.PackageLoader("mapfold.web"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_templates.globals.update(link=link, last_page=LAST_PAGE, version=mapfold.__version__)
_templates.tests["web_link"] = _is_web_link
_templates.tests["dotted"] = lambda name: "." in name
_templates.filters.update(
    bytes=show_bytes,
    duration=show_duration,
    time=show_time,
    number="{:,}".format,
    clipped=_clipped,
    visible=_visible,
)


def compile_templates() -> None:
    """So that the first visit to a page is as quick as the next."""
    for name in _templates.list_templates():
        _templates.get_template(name)


def render(request: Request, template: str, status: int = 200, **values: Any) -> HTMLResponse:
    base, asked = request.scope["root_path"] + "/", query(request)
    asked.pop("ticket", None)  # It belongs to one reading, and must not spread to links.
    here = request.scope["path"].removeprefix(base)

    def this_page(**changes: object) -> str:
        return link(here, **{**asked, **changes})

    shared = {"base": base, "here": here, "asked": asked, "this_page": this_page}
    page = _templates.get_template(template).render(values, roots=_roots(request), **shared)
    return HTMLResponse(page.encode(errors="backslashreplace"), status)
