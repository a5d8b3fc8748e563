"""A real Kafka broker on loopback, and a client that is not lakeweir."""

import json
import random
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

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


class Topic:
    """Sends transactions, a third of which are aborted, and knows what the committed ones leave."""

    def __init__(self, broker: Kafka, name: str, late_after: int = 3000) -> None:
        """Records gain the field `late` after so many have been sent."""
        self.broker, self.name, self.late_after = broker, name, late_after
        self.chance, self.sent = random.Random(1), 0
        self.appended: list[dict[str, Any]] = []
        self.latest: dict[int, dict[str, Any] | None] = {}
        broker.run("create", name, 6)

    def send(self) -> None:
        lines = []
        for end in self.chance.sample(["commit", "commit", "abort"], 3):
            for _ in range(150):
                self.sent += 1
                key = self.chance.randrange(500)
                late = f"v{self.sent}" if self.sent > self.late_after else None
                row = {"id": key, "seq": self.sent, "late": late} if self.chance.random() > 0.1 else None
                value = json.dumps({k: v for k, v in row.items() if v is not None}) if row else ""
                lines.append(f"{key}\t{value}")
                if end == "commit":
                    self.appended += [row] if row else []
                    self.latest[key] = row
            lines.append(end)
        self.broker.run("send", self.name, stdin="\n".join(lines))
