"""Who may use the console. Every request passes here first, since the console runs code."""

import re
import secrets

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from mapfold.model.settings import MB, show_size

#: Of anything but an upload, which is streamed.
MAX_BODY = 8 * MB

_COOKIE = "mapfold"
#: Any port, so that an SSH tunnel works. Any other name would allow DNS rebinding.
_LOOPBACK = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:\d+)?")
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; "
    "img-src 'self'; connect-src 'self'; form-action 'self'; base-uri 'self'; "
    "frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}
_CACHED = {"Cache-Control": "private, max-age=3600"}


class Guard:
    """Swaps the token in the first URL for a cookie, and demands that cookie from then on.

    A browser sends a host's cookies to all its ports, which other users may own. So the console
    lives under a random path, and the cookie is for that path alone.
    """

    def __init__(self, app: ASGIApp) -> None:
        self._app = app
        self.token = secrets.token_urlsafe(24)
        self._base = "/" + secrets.token_hex(5)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_safely(message: Message) -> None:
            if message["type"] == "http.response.start":
                # Each console has a path of its own, so a cached script is never another version's.
                static = scope["path"].startswith(f"{self._base}/static/")
                kept = _CACHED if static and message["status"] == 200 else {}
                MutableHeaders(scope=message).update(_HEADERS | kept)
            await send(message)

        if scope["type"] == "http":
            answer = self._intercept(Request(scope)) or self._app
            await answer({**scope, "root_path": self._base}, receive, send_safely)

    def _intercept(self, request: Request) -> Response | None:
        headers, path = request.headers, request.scope["path"]
        host = headers.get("host", "")
        if not _LOOPBACK.fullmatch(host):
            return _refuse(403, "The console answers only at 127.0.0.1 and localhost.")
        if path == "/" and self._is_token(request.query_params.get("token")):
            entry = RedirectResponse(f"{self._base}/jobs", 303)
            # Lax, because the first link may be followed from a terminal in another page.
            entry.set_cookie(_COOKIE, self.token, path=self._base, httponly=True, samesite="lax")
            return entry
        if not (path.startswith(self._base + "/") and self._is_token(request.cookies.get(_COOKIE))):
            return _refuse(401, "Open the link that `mapfold ui` printed: it holds the token.")
        reading = request.method in ("GET", "HEAD")
        if headers.get("origin", f"http://{host}" if reading else None) != f"http://{host}":
            return _refuse(403, "The console takes requests only from its own pages.")
        length = headers.get("content-length", "")
        if request.method == "POST" and not (length.isdecimal() and int(length) <= MAX_BODY):
            return _refuse(413, f"A request must state its size, at most {show_size(MAX_BODY)}.")
        return None

    def _is_token(self, text: str | None) -> bool:
        return secrets.compare_digest((text or "").encode(), self.token.encode())


def _refuse(status: int, reason: str) -> Response:
    return PlainTextResponse(reason + "\n", status)
