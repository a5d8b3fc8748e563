"""A proxy on loopback that holds each HTTP request back, as a distant bucket would, and counts them.

It is a process of its own, because deltalake keeps Python's threads from running while it waits.
"""

import re
import socket
import socketserver
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from interop.harness.servers import accepts, free_ports, serving
from interop.install import ROOT

DELAY = 0.030  # seconds
_REQUEST = re.compile(rb"(GET|HEAD|PUT|POST|DELETE) /\S* HTTP/1\.1\r\n")


@dataclass(frozen=True)
class Proxy:
    url: str
    arrivals: Path

    def reset(self) -> None:
        self.arrivals.write_text("")

    def figures(self) -> dict[str, float]:
        """A round is the requests that arrive before the first of them can have been answered."""
        times = sorted(map(float, self.arrivals.read_text().split()))
        rounds, round_ends = 0, 0.0
        for arrival in times:
            if arrival >= round_ends:
                rounds, round_ends = rounds + 1, arrival + DELAY
        return {"requests": len(times), "rounds": rounds}


@contextmanager
def delaying(target_port: int, folder: Path) -> Iterator[Proxy]:
    (port,) = free_ports(1)
    proxy = Proxy(f"http://127.0.0.1:{port}", folder / "arrivals")
    with serving(
        [sys.executable, "-m", __name__, port, target_port, proxy.arrivals], lambda: accepts(port), cwd=ROOT
    ):
        yield proxy


class _Server(socketserver.ThreadingTCPServer):
    request_queue_size = 256

    def __init__(self, port: str, target_port: str, arrivals: str) -> None:
        super().__init__(("127.0.0.1", int(port)), _Connection)
        self.target, self.arrivals = ("127.0.0.1", int(target_port)), arrivals


class _Connection(socketserver.BaseRequestHandler):
    server: _Server

    def handle(self) -> None:
        with socket.create_connection(self.server.target) as target:
            answers = threading.Thread(target=self._copy, args=(target, self.request))
            answers.start()
            self._copy(self.request, target)
            answers.join()

    def _copy(self, source: socket.socket, sink: socket.socket) -> None:
        with suppress(ConnectionError):
            sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while chunk := source.recv(1 << 20):
                # A client waits for each answer, so a request always starts a chunk.
                if source is self.request and _REQUEST.match(chunk):
                    with open(self.server.arrivals, "a") as arrivals:
                        arrivals.write(f"{time.monotonic()}\n")
                    time.sleep(DELAY)
                sink.sendall(chunk)
        with suppress(OSError):
            sink.shutdown(socket.SHUT_WR)


if __name__ == "__main__":
    _Server(*sys.argv[1:]).serve_forever()
