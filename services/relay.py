"""An HTTP server in front of a real one, which can watch, delay or change what passes."""

import threading
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple


class Reply(NamedTuple):
    status: int
    body: bytes = b""
    headers: tuple = ()


class Request(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def forward(self):
        with closing(HTTPConnection("127.0.0.1", self.server.real_port)) as real:
            headers = {name: value for name, value in self.headers.items() if name != "Expect"}
            real.request(self.command, self.path, self.body, headers)
            answer = real.getresponse()
            return Reply(answer.status, answer.read(), tuple(answer.getheaders()))

    def do_GET(self):
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        status, body, headers = self.server.answer(self)
        headers = {name.lower(): value for name, value in headers}
        if self.command != "HEAD" or "content-length" not in headers:
            headers["content-length"] = str(len(body))
        self.send_response_only(status)
        for name in headers.keys() - {"transfer-encoding", "connection"}:
            self.send_header(name, headers[name])
        self.end_headers()
        self.wfile.write(body)

    do_HEAD = do_PUT = do_POST = do_DELETE = do_GET


class _Server(ThreadingHTTPServer):
    request_queue_size = 128  # A client that finds the queue full waits a second to try again.


@contextmanager
def relay(port):
    """Set the server's `answer` to a function from a Request to its Reply."""
    with _Server(("127.0.0.1", 0), Request) as server:
        server.real_port, server.answer = port, Request.forward
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
