"""A `lakeweir serve` process, and requests to it."""

import json
import time
import urllib.request
from pathlib import Path
from typing import Any

from interop.harness.cli import Lakeweir
from interop.harness.servers import accepts, free_ports


class Server:
    """Listens on one loopback port, however often it is started."""

    def __init__(self, lakeweir: Lakeweir, root: Path, log: Path, *flags: object) -> None:
        self._lakeweir, self._log = lakeweir, log
        self.port = free_ports(1)[0]
        self._command = ("serve", root, "--listen", f"127.0.0.1:{self.port}", *flags)
        self._opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        self.start()

    def start(self) -> None:
        with self._log.open("a") as log:
            self.process = self._lakeweir.start(*self._command, stdout=log, stderr=log)
        while self.process.poll() is None and not accepts(self.port):
            time.sleep(0.02)

    def request(self, method: str, path: str, *lines: object) -> list[Any]:
        """Sends JSON Lines, and returns those of the answer. Any failure is an OSError."""
        body = "".join(json.dumps(line) + "\n" for line in lines).encode()
        request = urllib.request.Request(f"http://127.0.0.1:{self.port}{path}", body or None, method=method)
        with self._opener.open(request, timeout=120) as answer:
            return [json.loads(line) for line in answer]

    def stop(self) -> int:
        self.process.terminate()
        return self.process.wait(120)
