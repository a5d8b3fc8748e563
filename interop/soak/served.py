"""A stream over HTTP, whose server is killed now and then, and must not grow."""

import http.client
import random
import time
from pathlib import Path

from interop.harness.cli import Table
from interop.harness.serving import Server
from interop.soak.trial import Trial

SERVER_LIFE_SECONDS = 20, 150


class Served:
    def __init__(self, trial: Trial, table: Table, log: Path) -> None:
        self.trial, self.table, self.log = trial, table, log
        # The server's seconds into the soak, resident MiB and open files.
        self.samples: list[tuple[float, int, int]] = []
        flags = "--flush-every", "1s", "--memory", "256MiB"
        self.server = Server(trial.lakeweir, table.path.parent, log, *flags)

    def send(self, *events: object) -> None:
        for _ in self.trial.tries(f"a request for {self.table}"):
            try:
                self.server.request("POST", f"/v1/tables/{self.table.path.name}/events", *events)
            except (OSError, http.client.HTTPException):
                continue
            self.trial.outcomes.append(("serve", "done"))
            return

    def watch_and_kill(self) -> None:
        dies_at = random.uniform(*SERVER_LIFE_SECONDS)
        for _ in self.trial.rounds(1):
            if self.server.process.poll() is not None:
                assert self.trial.disk_full.since(time.monotonic() - 10), f"the server died: see {self.log}"
                self.server.start()
            elif self.trial.elapsed() > dies_at:
                self.kill()
                self.server.start()
                self.trial.outcomes.append(("serve", "killed"))
                dies_at = self.trial.elapsed() + random.uniform(*SERVER_LIFE_SECONDS)
            else:
                proc = Path(f"/proc/{self.server.process.pid}")
                resident = int((proc / "statm").read_text().split()[1]) // 256
                self.samples.append((self.trial.elapsed(), resident, len(list((proc / "fd").iterdir()))))

    def kill(self) -> None:
        self.server.process.kill()
        self.server.process.wait()

    def stop(self) -> None:
        status = self.server.stop()
        assert status == 0, f"the server ended with status {status}: see {self.log}"
        middle = self.trial.seconds / 2
        halves = [[s for s in self.samples if (s[0] > middle) == late] for late in (False, True)]
        memory, files = ([max(sample[column] for sample in half) for half in halves] for column in (1, 2))
        print(f"the server's peaks in each half: {memory} MiB resident, {files} open files")
        assert memory[1] <= 320 and files[1] <= 2 * files[0] + 20
