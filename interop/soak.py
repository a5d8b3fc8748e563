"""Loads, upserts, a stream, compactions and vacuums on one table, with SIGKILLs and a full disk.

Run it as root, since it mounts a small disk: python -m interop.soak [--minutes 10] [--format delta]
"""

import argparse
import contextlib
import http.client
import itertools
import random
import subprocess
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from interop.harness import cli
from interop.harness.cli import FORMATS, Lakeweir, Table
from interop.harness.readers import read_peer
from interop.harness.serving import Server

# Each writer has keys of its own, so that the order between writers does not matter.
UPSERTED, STREAMED, FIRST_LOADED = range(20_000), range(100_000, 120_000), 1_000_000
DISK_FULL_SECONDS, SERVER_LIFE_SECONDS = 15, (20, 150)


class Soak:
    def __init__(self, lakeweir: Lakeweir, table: Table, log: Path, seconds: float) -> None:
        self.lakeweir, self.table, self.seconds = lakeweir, table, seconds
        self.started = time.monotonic()
        self.want: dict[int, int] = {}
        self.counts: Counter[str] = Counter()
        self.running: set[subprocess.Popen[str]] = set()
        self.disk_full = threading.Event()
        # The server's seconds into the soak, resident MiB and open files.
        self.samples: list[tuple[float, int, int]] = []
        lakeweir.run("create", table, *table.options, "--schema", "id long, v long", "--key", "id")
        self.server = Server(lakeweir, table.path.parent, log, "--flush-every", "1s", "--memory", "256MiB")

    def elapsed(self) -> float:
        return time.monotonic() - self.started

    def rounds(self, pause: float) -> Iterable[int]:
        for n in itertools.takewhile(lambda _: self.elapsed() < self.seconds, itertools.count(1)):
            yield n
            time.sleep(random.uniform(0, 2 * pause))

    def attempt(self, name: str, *args: object, stdin: str = "") -> bool:
        """Runs a command, which may fail only by being killed or for want of space."""
        was_full = self.disk_full.is_set()
        with self.lakeweir.start(*args, stdin=subprocess.PIPE) as process:
            self.running.add(process)
            _, errors = process.communicate(stdin)
            self.running.discard(process)
        outcome = (
            "done" if process.returncode == 0 else "killed" if process.returncode < 0 else "out of space"
        )
        if process.returncode > 0 and not (was_full or self.disk_full.is_set()):
            raise AssertionError(f"{name} failed: {errors}")
        self.counts[f"{name} {outcome}"] += 1
        return process.returncode == 0

    def write(self, name: str, n: int, ids: Iterable[int]) -> None:
        rows = dict.fromkeys(ids, n)
        text = "id,v\n" + "".join(f"{key},{n}\n" for key in rows)
        while not self.attempt(name, "load", self.table, "-", "--token", f"{name}:{n}", stdin=text):
            time.sleep(0.5)
        self.want.update(rows)

    def load(self) -> None:
        for n in self.rounds(2):
            self.write("load", n, range(FIRST_LOADED + 1000 * n, FIRST_LOADED + 1000 * (n + 1)))

    def upsert(self) -> None:
        for n in self.rounds(1):
            self.write("upsert", n, random.sample(UPSERTED, 300))

    def stream(self) -> None:
        for lsn in self.rounds(0.1):
            gone, *kept = random.sample(STREAMED, 30)
            events = [{"op": "upsert", "row": {"id": key, "v": lsn}} for key in kept]
            ending = [{"op": "delete", "key": {"id": gone}}, {"op": "commit", "lsn": lsn}]
            self.until_answered("POST", "/v1/tables/t/events", *events, *ending)
            self.want.update(dict.fromkeys(kept, lsn))
            self.want.pop(gone, None)
            self.counts["stream transactions"] += 1

    def until_answered(self, method: str, path: str, *lines: object) -> None:
        for _ in range(600):
            try:
                self.server.request(method, path, *lines)
                return
            except (OSError, http.client.HTTPException):
                time.sleep(0.2)
        raise AssertionError(f"{method} {path} got no answer in two minutes")

    def maintain(self) -> None:
        for n in self.rounds(4):
            self.attempt("compact", "compact", self.table)
            if n % 3 == 0:
                self.attempt("vacuum", "vacuum", self.table, "--retain", "90s", "--force")

    def kill_commands(self) -> None:
        for _ in self.rounds(0.4):
            for process in list(self.running):
                if random.random() < 0.4:
                    process.kill()

    def watch_and_kill_server(self) -> None:
        dies_at = random.uniform(*SERVER_LIFE_SECONDS)
        for _ in self.rounds(1):
            if self.elapsed() > dies_at or self.server.process.poll() is not None:
                self.server.process.kill()
                self.server.process.wait()
                self.server.start()
                self.counts["server killed"] += 1
                dies_at = self.elapsed() + random.uniform(*SERVER_LIFE_SECONDS)
                continue
            proc = Path(f"/proc/{self.server.process.pid}")
            resident = int((proc / "statm").read_text().split()[1]) // 256
            self.samples.append((self.elapsed(), resident, len(list((proc / "fd").iterdir()))))

    def fill_disk_once(self) -> None:
        time.sleep(self.seconds * 0.4)
        filler, until = self.table.path.parent / "filler", time.monotonic() + DISK_FULL_SECONDS
        self.disk_full.set()
        while time.monotonic() < until:
            with contextlib.suppress(OSError), filler.open("ab", buffering=0) as out:
                while True:
                    out.write(bytes(1 << 20))
            time.sleep(0.5)
        filler.unlink()
        self.disk_full.clear()

    def run(self) -> None:
        actors: list[Callable[[], None]] = [self.load, self.upsert, self.stream, self.maintain]
        actors += [self.kill_commands, self.watch_and_kill_server, self.fill_disk_once]
        try:
            with ThreadPoolExecutor(len(actors)) as pool:
                for actor in [pool.submit(actor) for actor in actors]:
                    actor.result()
        finally:
            status = self.server.stop()
        print(*(f"{count:7} {what}" for what, count in sorted(self.counts.items())), sep="\n")
        assert status == 0, f"the server ended with status {status}"
        self.check()

    def check(self) -> None:
        got = read_peer(self.table)
        assert got.num_rows == len(self.want), f"{got.num_rows} rows, want {len(self.want)}"
        assert dict(zip(got["id"].to_pylist(), got["v"].to_pylist(), strict=True)) == self.want
        print(self.lakeweir.run("verify", self.table, "--deep").stdout.strip())
        halves = [[s for s in self.samples if (s[0] > self.seconds / 2) == late] for late in (False, True)]
        memory, files = ([max(sample[column] for sample in half) for half in halves] for column in (1, 2))
        print(f"the server's peaks in each half: {memory} MiB resident, {files} open files")
        assert memory[1] <= 320 and files[1] <= 2 * files[0] + 20


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=10)
    parser.add_argument("--format", choices=FORMATS, default=FORMATS[0])
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder, disk = Path(name), Path(name, "disk")
        disk.mkdir()
        subprocess.run(["mount", "-t", "tmpfs", "-o", "size=512m", "soak", disk], check=True)
        try:
            table = Table(str(disk / "t"), options.format)
            Soak(cli.build(folder), table, folder / "server.log", options.minutes * 60).run()
        except BaseException:
            print(*(folder / "server.log").read_text().splitlines()[-20:], sep="\n")
            raise
        finally:
            subprocess.run(["umount", disk], check=True)


if __name__ == "__main__":
    main()
