"""Putting the routes together, and turning errors into answers."""

from pathlib import Path

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse, PlainTextResponse, RedirectResponse, Response
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from mapfold.history.reader import NoSuchRun
from mapfold.history.text import storable
from mapfold.model.errors import MapfoldError, UsageError
from mapfold.model.secrets import redact
from mapfold.web.guard import Guard
from mapfold.web.pages import Question, compile_templates, render
from mapfold.web.roots import OutsideRoots, Roots
from mapfold.web.routes import files, jobs, results, submit

#: The first that fits gives the status.
_STATUSES: dict[type[Exception], int] = {
    NoSuchRun: 404,
    OutsideRoots: 403,
    UsageError: 400,
    MapfoldError: 502,
    FileNotFoundError: 404,
    FileExistsError: 409,
    PermissionError: 403,
    OSError: 400,
    RequestValidationError: 400,
    HTTPException: 400,
    ClientDisconnect: 400,
}


def create_app(roots: Roots) -> Guard:
    app = FastAPI(openapi_url=None, redirect_slashes=False)
    app.state.roots = roots
    app.add_api_route("/", lambda: RedirectResponse("jobs"))
    for part in (jobs, results, files, submit):
        app.include_router(part.router)
    app.mount("/static", StaticFiles(directory=Path(__file__).with_name("static")))
    for kind in _STATUSES:
        app.add_exception_handler(kind, _explain)
    compile_templates()
    return Guard(app)


def _explain(request: Request, error: Exception) -> Response:
    status = next(status for kind, status in _STATUSES.items() if isinstance(error, kind))
    message = str(error)
    if isinstance(error, HTTPException):
        status, message = error.status_code, error.detail
    elif isinstance(error, RequestValidationError):
        message = "; ".join(f"{each['loc'][-1]}: {each['msg']}" for each in error.errors())
    elif isinstance(error, OSError) and error.strerror:
        message = f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    message = storable(redact(message))
    if isinstance(error, Question):
        return JSONResponse({"question": message, "answers": error.answers}, 409)
    if "text/html" not in request.headers.get("accept", ""):
        return PlainTextResponse(message, status)
    return render(request, "error.html", status, code=status, message=message)
