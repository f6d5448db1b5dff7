"""The far end of a site's HTTP outputs. The path of each output's URL is its name."""

from collections import defaultdict
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread


class Receiver:
    def __init__(self, port: int, unavailable: tuple[str, ...] = ()) -> None:
        self.lines: dict[str, list[bytes]] = defaultdict(list)
        lines = self.lines

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self) -> None:
                body = self.rfile.read(int(self.headers["Content-Length"]))
                output = self.path.lstrip("/")
                if output not in unavailable:
                    lines[output] += body.splitlines(keepends=True)
                self.send_response(503 if output in unavailable else 204)
                self.end_headers()

            def log_message(self, format: str, *args: object) -> None:
                pass

        self.server = HTTPServer(("127.0.0.1", port), Handler)
        Thread(target=self.server.serve_forever, args=(0.02,), daemon=True).start()

    def close(self) -> None:
        self.server.shutdown()
        self.server.server_close()
