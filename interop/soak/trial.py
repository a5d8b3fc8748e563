"""The clock, the kills and the full disk that all actors share."""

import contextlib
import itertools
import random
import shutil
import subprocess
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path

from interop.harness.cli import Lakeweir

Actor = Callable[[], None]

KILL_CHANCE, DISK_FULL_SECONDS, PATIENCE_SECONDS = 0.3, 15, 120
DISK_BYTES = 4 << 30


class Spell:
    """A time during which commands have reason to fail."""

    def __init__(self) -> None:
        self.until = 0.0

    def __enter__(self) -> None:
        self.until = float("inf")

    def __exit__(self, *_: object) -> None:
        self.until = time.monotonic()

    def since(self, moment: float) -> bool:
        return self.until >= moment


class Trial:
    def __init__(self, lakeweir: Lakeweir, disk: Path, seconds: float) -> None:
        self.lakeweir, self.disk, self.seconds = lakeweir, disk, seconds
        self.started = time.monotonic()
        self.over, self.disk_full = threading.Event(), Spell()
        self.outcomes: list[tuple[str, str]] = []
        # How long each kind of command last took, so that a kill may land anywhere in it.
        self.took: dict[str, float] = {}

    def elapsed(self) -> float:
        return time.monotonic() - self.started

    def rounds(self, pause: float) -> Iterator[int]:
        """Counts from 1 until the time is up, or an actor has failed."""
        for n in itertools.count(1):
            yield n
            if self.over.wait(random.uniform(0, 2 * pause)) or self.elapsed() > self.seconds:
                return

    def attempt(
        self,
        name: str,
        *args: object,
        stdin: str = "",
        program: Lakeweir | None = None,
        life: float | None = None,
        refusal: str | None = None,
        excuse: Spell | None = None,
    ) -> str:
        """Runs a command, and kills it by chance or at the end of its life. Returns the outcome.

        It may fail only with the words of the refusal, on a full disk, or during the excuse.
        """
        started = time.monotonic()
        if life is None and random.random() < KILL_CHANCE:
            life = random.random() * self.took.get(name, 0.1)
        with (program or self.lakeweir).start(*args, stdin=subprocess.PIPE) as process:
            try:
                _, errors = process.communicate(stdin, life or PATIENCE_SECONDS)
            except subprocess.TimeoutExpired:
                process.kill()
                _, errors = process.communicate()
                assert life, f"{name} hangs: {args}\n{errors}"
        if process.returncode == -9:
            outcome = "killed"
        elif process.returncode == 0:
            outcome, self.took[name] = "done", time.monotonic() - started
        elif refusal and refusal in errors:
            outcome = "refused"
        elif self.disk_full.since(started) and "no space left" in errors:
            outcome = "out of space"
        elif excuse and excuse.since(started):
            outcome = "excused"
        else:
            raise AssertionError(f"{name} ended with status {process.returncode}: {args}\n{errors}")
        self.outcomes.append((name, outcome))
        return outcome

    def tries(self, name: str) -> Iterator[None]:
        """Paces the repeats of a step, and fails if they go on for too long."""
        deadline = time.monotonic() + PATIENCE_SECONDS
        while time.monotonic() < deadline:
            yield
            time.sleep(0.3)
        raise AssertionError(f"{name} did not succeed in {PATIENCE_SECONDS} s")

    def insist(
        self,
        name: str,
        *args: object,
        stdin: str = "",
        program: Lakeweir | None = None,
        refusal: str | None = None,
        excuse: Spell | None = None,
    ) -> None:
        """Repeats a command until it is done."""
        for _ in self.tries(name):
            outcome = self.attempt(name, *args, stdin=stdin, program=program, refusal=refusal, excuse=excuse)
            if outcome == "done":
                return

    def ensure(self, name: str, *args: object, already: str) -> None:
        """Repeats a command until it is done, or says that a killed attempt has done it."""
        for n, _ in enumerate(self.tries(name)):
            if self.attempt(name, *args, refusal=already if n else None) in ("done", "refused"):
                return

    def fill_disk_once(self) -> None:
        if self.over.wait(self.seconds * 0.4):
            return
        filler = self.disk / "filler"
        with self.disk_full:
            # Filling all of it would take long on a busy machine.
            self.resize_disk(shutil.disk_usage(self.disk).used + (16 << 20))
            for _ in range(DISK_FULL_SECONDS):
                with contextlib.suppress(OSError), filler.open("ab", buffering=0) as out:
                    while True:
                        out.write(bytes(16 << 20))
                time.sleep(1)
            filler.unlink()
            self.resize_disk(DISK_BYTES)

    def resize_disk(self, size: int) -> None:
        subprocess.run(["mount", "-o", f"remount,size={size}", self.disk], check=True)

    def run(self, actors: Sequence[Actor]) -> None:
        self.started = time.monotonic()
        with ThreadPoolExecutor(len(actors)) as pool:
            try:
                for actor in as_completed([pool.submit(actor) for actor in actors]):
                    actor.result()
            finally:
                self.over.set()
        met = {outcome for _, outcome in self.outcomes}
        assert met >= {"killed", "out of space"}, f"the commands were only {met}"

    def report(self) -> None:
        for name in sorted({name for name, _ in self.outcomes}):
            counts = Counter(outcome for its_name, outcome in self.outcomes if its_name == name)
            print(f"{name:18}", ", ".join(f"{count} {outcome}" for outcome, count in sorted(counts.items())))
