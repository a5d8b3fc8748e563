"""A real Kafka broker on loopback, and a client that is not lakeweir."""

import subprocess
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from interop import install
from interop.harness.servers import accepts, free_ports, serving


@dataclass(frozen=True)
class Kafka:
    address: str
    client: Path
    """The program of internal/testkit/kafkaclient."""
    start: Callable[[], None]
    stop: Callable[[], None]
    """Stops the broker without warning."""

    @property
    def url(self) -> str:
        return f"kafka://{self.address}"

    def command(self, *args: object) -> list[str]:
        return [str(word) for word in (self.client, self.address, *args)]

    def run(self, *args: object, stdin: str = "") -> str:
        return subprocess.check_output(self.command(*args), input=stdin, text=True)


@contextmanager
def kafka() -> Iterator[Kafka]:
    running, (port, controller) = ExitStack(), free_ports(2)
    with tempfile.TemporaryDirectory() as folder, running:
        settings = {
            "process.roles": "broker,controller",
            "node.id": 1,
            "controller.quorum.voters": f"1@127.0.0.1:{controller}",
            "listeners": f"PLAINTEXT://127.0.0.1:{port},CONTROLLER://127.0.0.1:{controller}",
            "advertised.listeners": f"PLAINTEXT://127.0.0.1:{port}",
            "controller.listener.names": "CONTROLLER",
            "log.dirs": f"{folder}/log",
            "log.cleaner.dedupe.buffer.size": 8_000_000,
            "offsets.topic.replication.factor": 1,
            "offsets.topic.num.partitions": 1,
            "transaction.state.log.replication.factor": 1,
            "transaction.state.log.min.isr": 1,
            "transaction.state.log.num.partitions": 1,
            # A broker that was killed may register again only when its session has ended.
            "broker.session.timeout.ms": 4000,
            "broker.heartbeat.interval.ms": 500,
        }
        file, client = Path(folder, "server.properties"), Path(folder, "kafkaclient")
        file.write_text("".join(f"{name}={value}\n" for name, value in settings.items()))
        java = ["java", "-Xmx512m", "-XX:TieredStopAtLevel=1", "-cp", f"{install.kafka()}/*"]
        storage = ["kafka.tools.StorageTool", "format", "-t", "MkU3OEVBNTcwNTJENDM2Qk", "-c", str(file)]
        subprocess.run([*java, *storage], check=True, capture_output=True)
        build = ["go", "build", "-o", str(client), "./internal/testkit/kafkaclient"]
        subprocess.run(build, cwd=install.ROOT, check=True)

        def start() -> None:
            running.enter_context(serving([*java, "kafka.Kafka", file], lambda: accepts(port)))

        start()
        yield Kafka(f"127.0.0.1:{port}", client, start, running.close)
