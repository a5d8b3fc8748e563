"""A real Unity Catalog server, and Delta's Java kernel as another client of it."""

import json
import subprocess
import tempfile
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from typing import Any

from interop import install
from interop.harness.servers import accepts, free_ports, serving

_JAVA = ("java", "-Xmx600m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC")
_HERE = Path(__file__).parent


@dataclass(frozen=True)
class Unity:
    """A server with the catalog "main", which keeps its managed tables in a folder."""

    url: str
    kernel: "subprocess.Popen[str]"

    def request(self, path: str, body: object = None) -> Any:
        sent = None if body is None else json.dumps(body).encode()
        request = urllib.request.Request(
            f"{self.url}/api/2.1/unity-catalog/{path}", sent, {"Content-Type": "application/json"}
        )
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=60) as answer:
            return json.load(answer)

    def load(self, name: str) -> Any:
        """Returns what the Delta API has of a table."""
        return self.request("delta/v1/catalogs/{}/schemas/{}/tables/{}".format(*name.split(".")))

    def read(self, name: str) -> Any:
        """Returns a table's rows as the kernel reads them."""
        return self._ask_kernel("read", name, "")

    def append(self, name: str, row: object) -> Any:
        """Has the kernel commit a row, and not publish it."""
        return self._ask_kernel("append", name, json.dumps(row))

    def _ask_kernel(self, verb: str, name: str, row: str) -> Any:
        assert self.kernel.stdin and self.kernel.stdout
        table = self.load(name)["metadata"]
        table_id = table["table-uuid"] if table["table-type"] == "MANAGED" else "-"
        print(verb, name, table_id, table["location"], row, file=self.kernel.stdin, flush=True)
        return json.loads(self.kernel.stdout.readline())


@contextmanager
def start() -> Iterator[Unity]:
    (port,) = free_ports(1)
    url = f"http://127.0.0.1:{port}"
    # Armeria's own resolver would open a socket on every interface.
    server = [*_JAVA, "-Dcom.linecorp.armeria.useJdkDnsResolver=true", "-cp", f"{install.unity()}/*"]
    client = [*_JAVA, "-cp", f"{install.jars()}/*:{files('pyspark')}/jars/*", str(_HERE / "Kernel.java"), url]
    with (
        tempfile.TemporaryDirectory() as folder,
        subprocess.Popen(client, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as kernel,
    ):
        settings = Path(folder, "etc/conf")
        settings.mkdir(parents=True)
        (settings / "server.properties").write_text(
            "server.env=dev\nserver.authorization=disable\nserver.managed-table.enabled=true\n"
        )
        (settings / "hibernate.properties").write_text(
            "hibernate.connection.driver_class=org.h2.Driver\nhibernate.hbm2ddl.auto=update\n"
            "hibernate.connection.url=jdbc:h2:mem:uc;DB_CLOSE_DELAY=-1\n"
        )
        with serving([*server, _HERE / "Unity.java", port], lambda: accepts(port), cwd=folder):
            unity = Unity(url, kernel)
            unity.request("catalogs", {"name": "main", "storage_root": f"file://{folder}/managed"})
            yield unity
