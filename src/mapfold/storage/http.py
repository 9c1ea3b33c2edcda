"""Web servers, through fsspec. Paths here are escaped as in a URL, and may end in a query.

fsspec takes any failure for a missing file, and any answer for the range that it asked for. So
each answer is judged here, by its status and headers, before its body is read.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from html import unescape
from typing import IO, Any
from urllib.parse import quote, unquote, urljoin, urlsplit
from urllib.request import getproxies, proxy_bypass

import aiohttp
import fsspec

from mapfold.model.errors import UsageError
from mapfold.storage.fsspec import Fsspec, failure
from mapfold.storage.store import Changed, Entry, Fetch
from mapfold.system.threads import concurrently

_HEAD = 1024
_PAGE = re.compile(rb"(?is)(\xef\xbb\xbf)?\s*(<\?xml.*?>\s*)?(<!--.*?-->\s*)*<(!doctype )?html")
#: The titles under which Apache, nginx and Python's own server list a folder.
_INDEX = re.compile(rb"(?i)<title>\s*(Index of|Directory listing for) /")
_LINK = re.compile(r"""(?i)<a\s[^>]*?href=(?:"([^"]*)"|'([^']*)')""")
#: Whatever else a URL holds is escaped.
_AS_WRITTEN = "%/?:@!$&'()*+,;=[]"


@cache
def _proxy(url: str) -> str | None:
    """Workers inherit it: on macOS a look-up is unsafe after a fork."""
    parts = urlsplit(url)
    return None if proxy_bypass(parts.hostname or "") else getproxies().get(parts.scheme)


class _NoRanges(Exception):
    """The server has begun to send the whole file."""


class Http(Fsspec):
    def _options(self, scheme: str) -> dict[str, Any]:
        configured = fsspec.config.conf.get(scheme, {}).get("client_kwargs", {})
        timeout = aiohttp.ClientTimeout(sock_connect=10, sock_read=120)
        # What a server compresses is then read as any compressed file is, and checked for cuts.
        client = {"auto_decompress": False, "timeout": timeout}
        return {"encoded": True, "client_kwargs": {**configured, **client}}

    def stat(self, path: str) -> Entry:
        """By a GET, since a signed URL allows no HEAD."""
        name = path.partition("?")[0].rstrip("/").rpartition("/")[2]
        size, version, head = self._peek(path)
        if _INDEX.search(head):
            return Entry(name, 0, True)
        _refuse_page(path, head)
        # With no version to compare, two ranges might come from two different answers.
        if size is None or not version:
            return Entry(name, size or 0, False, has_ranges=False)
        return Entry(name, size, False, version)

    def children(self, path: str) -> Iterator[Entry]:
        folder = path.partition("?")[0].removesuffix("/") + "/"
        with self._as_os_error():
            page = self._fs.cat_file(self._url(folder), **self._request(_check_status))
        inside = unquote(self._url(folder))
        names = set()
        for link in map("".join, _LINK.findall(page.decode(errors="replace"))):
            url = unquote(urljoin(self._url(folder), re.split("[?#]", unescape(link))[0]))
            if url.startswith(inside) and (name := url.removeprefix(inside).removesuffix("/")):
                names.add(re.sub("[%?#]", lambda sign: quote(sign[0]), name))
        return iter(concurrently(self.stat, [folder + name for name in names if "/" not in name]))

    def reader(self, path: str) -> tuple[Entry, Fetch]:
        def fetch(offset: int, length: int) -> bytes:
            async def check(answer: aiohttp.ClientResponse) -> None:
                await _check_status(answer)
                span = f"bytes {offset}-{offset + length - 1}/{file.size}"
                if answer.status != 206:
                    raise OSError("the server sent something other than the range asked for")
                if (_version(answer), answer.headers.get("Content-Range")) != (file.identity, span):
                    raise Changed

            return self._range(path, offset, length, check)

        file = self.stat(path)
        return file, fetch

    def download(self, path: str, file: IO[bytes]) -> None:
        """For a file that has no ranges."""

        async def check(answer: aiohttp.ClientResponse) -> None:
            await _check_status(answer)
            if answer.status == 206:
                raise OSError("the server sent only a part of the file")
            framed.append(bool({"Content-Length", "Transfer-Encoding"} & answer.headers.keys()))

        def attempt() -> int:
            file.seek(0)
            file.truncate()
            with self._as_os_error():
                self._fs.get_file(self._url(path), file, **self._request(check))
            return file.tell()

        framed: list[bool] = []
        size = attempt()
        # An answer that only the closing of its connection ends looks the same if it is cut.
        if not framed[0] and attempt() != size:
            raise OSError("two downloads differ in length, and the server does not say it")
        file.seek(0)
        _refuse_page(path, file.read(_HEAD))

    def _peek(self, path: str) -> tuple[int | None, str, bytes]:
        """The size if the server has ranges, the version, and the first bytes."""
        found: list[Any] = [None, "", b""]

        async def check(answer: aiohttp.ClientResponse) -> None:
            if answer.status == 416:  # An empty file has no first byte.
                raise _NoRanges
            await _check_status(answer)
            span = re.fullmatch(r"bytes 0-\d+/(\d+)", answer.headers.get("Content-Range", ""))
            if answer.status != 206 or not span:
                while len(found[2]) < _HEAD and (more := await answer.content.read(_HEAD)):
                    found[2] += more
                raise _NoRanges
            found[:2] = int(span[1]), _version(answer)

        with suppress(_NoRanges):
            found[2] = self._range(path, 0, _HEAD, check)
        return found[0], found[1], found[2]

    def _range(self, path: str, offset: int, length: int, check: Any) -> bytes:
        with self._as_os_error():
            request = self._request(check)
            data: bytes = self._fs.cat_file(self._url(path), offset, offset + length, **request)
        return data

    def _url(self, path: str) -> str:
        return self._top + quote(path, _AS_WRITTEN)

    def _request(self, check: Any) -> dict[str, Any]:
        async def closing(answer: aiohttp.ClientResponse) -> None:
            try:
                await check(answer)
            except Exception:
                answer.close()
                raise

        headers = {**self._fs.kwargs.get("headers", {}), "Accept-Encoding": "identity"}
        return {"raise_for_status": closing, "headers": headers, "proxy": _proxy(self._top)}

    @contextmanager
    def _as_os_error(self) -> Iterator[None]:
        try:
            yield
        except aiohttp.InvalidURL:
            raise UsageError("this is not a valid URL: check its host and port") from None
        except aiohttp.ClientConnectorError as error:
            raise OSError(str(error)) from None
        except (aiohttp.ClientError, TimeoutError) as error:
            # Its own text holds the URL, and with it any token.
            raise OSError(f"no whole answer from the server ({type(error).__name__})") from None


async def _check_status(answer: aiohttp.ClientResponse) -> None:
    if answer.status not in (200, 203, 206):
        raise failure(answer.status, f"HTTP {answer.status} {answer.reason}")


def _refuse_page(path: str, head: bytes) -> None:
    """A server may report an error, or ask for a password, with the status of success."""
    is_named_so = path.partition("?")[0].lower().endswith((".html", ".htm", ".xhtml"))
    if _PAGE.match(head) and not is_named_so:
        raise PermissionError(
            "the server sent a web page, such as a sign-in or a preview. Give the address of "
            "the file itself. To read the page, download it first"
        )


def _version(answer: aiohttp.ClientResponse) -> str:
    return answer.headers.get("ETag") or answer.headers.get("Last-Modified", "")
