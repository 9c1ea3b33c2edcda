"""Servers that one test starts on 127.0.0.1."""

import asyncio
import re
import threading
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import asyncssh
from fsspec.implementations.memory import MemoryFileSystem


class Ranges(SimpleHTTPRequestHandler):
    """Python's own file server, which has no ranges, with them added."""

    disable_nagle_algorithm = True

    def do_GET(self):
        self.server.asked.append(self)
        if self.server.answer(self):
            return
        file = Path(self.translate_path(self.path))
        span = re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers.get("Range", ""))
        if not (self.server.has_ranges and span and file.is_file()):
            super().do_GET()
            return
        data, start = file.read_bytes(), int(span[1])
        if start >= len(data):
            self.reply(416, b"")
            return
        part = data[start : int(span[2]) + 1]
        headers = {"Content-Range": f"bytes {start}-{start + len(part) - 1}/{len(data)}"}
        self.reply(206, part, {"ETag": f'"{hash(data)}"', **headers})

    def reply(self, status, body, headers=None):
        """A header that is None is left out."""
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **(headers or {})}.items():
            if value is not None:
                self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)
        return True

    def log_message(self, *_):
        pass


@contextmanager
def web_server(folder):
    """Its `answer` may reply to a request in place of the file, and then returns True."""
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Ranges, directory=folder)) as server:
        server.url, server.folder = f"http://127.0.0.1:{server.server_port}", folder
        server.has_ranges, server.asked, server.answer = True, [], lambda _: False
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


class _Password(asyncssh.SSHServer):
    def password_auth_supported(self):
        return True

    def validate_password(self, username, password):
        return password == "hush"


@contextmanager
def sftp_server(folder):
    """Gives its URL, and its line for `known_hosts`."""

    async def start():
        files = partial(asyncssh.SFTPServer, chroot=bytes(folder))
        options = {"server_factory": _Password, "server_host_keys": [key], "sftp_factory": files}
        return await asyncssh.listen("127.0.0.1", 0, **options)

    key, loop = asyncssh.generate_private_key("ssh-ed25519"), asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, daemon=True).start()
    server = asyncio.run_coroutine_threadsafe(start(), loop).result()
    port = server.get_port()
    try:
        known = f"[127.0.0.1]:{port} {key.export_public_key().decode()}"
        yield f"sftp://me:hush@127.0.0.1:{port}", known
    finally:
        loop.call_soon_threadsafe(server.close)


class Bucket(MemoryFileSystem):
    """Stands in for Google's back end, within this process."""

    @classmethod
    def _strip_protocol(cls, path):
        return super()._strip_protocol(path.removeprefix("gs://"))
