"""The pipeline of docs/guides/pipeline-without-spark.md, through untidy deliveries, races and SIGKILLs.

python -m interop.pipeline [--rounds 200] [--seed 1] [--format delta]

The seed fixes the files, and which commands are to be killed. Where a kill lands is up to the machine.
"""

import argparse
import gzip
import itertools
import os
import random
import subprocess
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta
from decimal import Decimal
from pathlib import Path
from typing import Any

from interop.harness import cli
from interop.harness.cli import FORMATS, Lakeweir, Table
from interop.harness.readers import read_peer
from interop.harness.rows import assert_same_rows
from interop.install import ROOT

Row = dict[str, Any]

SCRIPTS = ROOT / "examples" / "pipeline"
TABLES = ("raw", "clean", "totals", "homes")
CITIES = ("Oslo", " oslo", "OSLO ", "Lima", "lima", "Bergen", "Quito", "Cusco", None)
KILL_CHANCE = 0.3


class Sender:
    """Puts files in the landing folder, and knows the rows of those that are whole."""

    def __init__(self, landing: Path, chance: random.Random) -> None:
        self.landing, self.chance = landing, chance
        self.clock = (datetime(2026, 3, 1) + timedelta(minutes=n) for n in itertools.count())
        self.delivered: dict[str, list[Row]] = {}
        self.owed: dict[str, list[Row]] = {}
        self.counts: Counter[str] = Counter()
        landing.mkdir()

    def row(self, with_plan: bool) -> Row:
        chance = self.chance
        row = {
            "id": chance.randrange(300) if chance.random() < 0.98 else None,
            "changed": next(self.clock),
            "state": chance.choice(("open", "open", "open", "closed")),
            "city": chance.choice(CITIES) if chance.random() < 0.97 else f"Hamlet {chance.randrange(20)}",
            "amount": Decimal(chance.randrange(-5_000, 50_000)) / 100 if chance.random() < 0.9 else None,
        }
        return row | {"plan": chance.choice(("free", "paid"))} if with_plan else row

    def put(self, name: str, rows: list[Row], corrupt: bool = False) -> None:
        lines = [list(rows[0]), *(list(row.values()) for row in rows)]
        text = "".join(",".join("" if cell is None else str(cell) for cell in line) + "\n" for line in lines)
        body = text.encode()
        if name.endswith(".gz"):
            body = gzip.compress(body, mtime=0)[: -12 if corrupt else None]
        elif corrupt:
            body += self.chance.choice((b'7,2026-03-01 00:00:00,open,"Os', b"7,soon,open,Oslo,1\n"))
        # A rename, so that a file is never seen in part.
        (self.landing.parent / "upload").write_bytes(body)
        (self.landing.parent / "upload").rename(self.landing / name)
        if not corrupt:
            self.delivered[name] = rows

    def deliver(self, n: int, with_plan: bool) -> None:
        chance = self.chance
        for part in range(2):
            name = f"{n:04}-{part}.csv{chance.choice(('', '', '.gz'))}"
            rows = [self.row(with_plan) for _ in range(chance.randint(1, 30))]
            fate = chance.choices(("on time", "withheld", "corrupt"), (6, 2, 2))[0] if part else "on time"
            if fate != "withheld":
                self.put(name, rows, corrupt=fate == "corrupt")
            if fate != "on time":
                self.owed[name] = rows
            self.counts[f"files {fate}"] += 1
        if self.owed and chance.random() < 0.3:
            name = chance.choice(list(self.owed))
            self.put(name, self.owed.pop(name))
            os.utime(self.landing / name, (1e9 + n, 1e9 + n))
            self.counts["files late or mended"] += 1
        if chance.random() < 0.3:
            name = chance.choice(list(self.delivered))
            renamed = chance.random() < 0.3
            self.put(f"again-{n}-{name}" if renamed else name, self.delivered[name])
            self.counts["files repeated"] += 1


def from_scratch(raw: list[Row]) -> dict[str, list[Row]]:
    """What each table should hold, computed without SQL."""
    raw = [{**row, "plan": row.get("plan")} for row in raw]
    accounts: dict[int, list[Row]] = defaultdict(list)
    for row in sorted(raw, key=lambda row: row["changed"]):
        if row["id"] is not None:
            accounts[row["id"]].append(row | {"city": row["city"] and row["city"].strip().upper()})
    clean = [rows[-1] for rows in accounts.values()]
    amounts: dict[str | None, list[Decimal]] = defaultdict(list)
    for row in clean:
        if row["state"] == "open":
            amounts[row["city"]].append(row["amount"] or Decimal(0))
    totals = [{"city": city, "accounts": len(each), "amount": sum(each)} for city, each in amounts.items()]
    homes = []
    for account, rows in accounts.items():
        moves = [next(stay) for _, stay in itertools.groupby(rows, lambda row: row["city"])]
        for move, after in zip(moves, [*moves[1:], None], strict=True):
            until = after["changed"] if after else None
            homes.append({"id": account, "city": move["city"], "since": move["changed"], "until": until})
    return {"raw": raw, "clean": clean, "totals": totals, "homes": homes}


class Pipeline:
    def __init__(
        self, lakeweir: Lakeweir, folder: Path, formats: Sequence[str], seed: int, landing: Path | None = None
    ) -> None:
        self.lakeweir, self.chance = lakeweir, random.Random(seed)
        self.sender = Sender(landing or folder / "landing", self.chance)
        pairs = zip(TABLES, itertools.cycle(formats))
        self.tables = {name: Table(str(folder / name), its_format) for name, its_format in pairs}
        self.named = [f"--table={name}={table}" for name, table in self.tables.items()]
        self.load = ["load", self.tables["raw"], self.sender.landing, "--new-files", "--evolve"]
        self.load += ["--bad-files", "skip"]
        steps = "".join((SCRIPTS / f"{name}.sql").read_text() for name in TABLES[1:])
        self.derive: list[object] = ["sql", steps, *self.named]
        # How long each kind of command last took, so that a kill may land anywhere in it.
        self.seconds: dict[object, float] = defaultdict(lambda: 0.1)
        self.outcomes: list[str] = []
        definitions = (SCRIPTS / "tables.sql").read_text().splitlines()
        for definition, table in zip(definitions, self.tables.values(), strict=True):
            lakeweir.run("sql", definition, *self.named, *table.options)

    def attempt(self, command: Sequence[object], chance: random.Random) -> None:
        """Runs a command, which may fail only by being killed."""
        kind, started = command[0], time.monotonic()
        life = chance.random() * self.seconds[kind] if chance.random() < KILL_CHANCE else None
        with self.lakeweir.start(*command) as process:
            try:
                _, errors = process.communicate(timeout=life)
            except subprocess.TimeoutExpired:
                process.kill()
                _, errors = process.communicate()
        assert process.returncode in (0, -9), f"{kind}: status {process.returncode}\n{errors}"
        if process.returncode == 0:
            self.seconds[kind] = time.monotonic() - started
        self.outcomes.append(f"{kind} {'killed' if process.returncode else 'done'}")

    def schedule(self, commands: Sequence[Sequence[object]], seed: float) -> None:
        chance = random.Random(seed)
        time.sleep(chance.random() * self.seconds["load"])
        for command in commands:
            self.attempt(command, chance)

    def add_column(self) -> None:
        self.lakeweir.run(*self.load)
        self.lakeweir.run("alter", self.tables["clean"], "--add-column", "plan string")
        self.lakeweir.run("sql", "--file", SCRIPTS / "plan.sql", *self.named)

    def run(self, rounds: int) -> None:
        """Files gain a column after a third of the rounds, and clean gains it after two."""
        with ThreadPoolExecutor(3) as pool:
            for n in range(rounds):
                self.sender.deliver(n, with_plan=n >= rounds // 3)
                jobs: list[list[list[object]]] = [[self.load, self.derive], [self.load, self.derive]]
                if self.chance.random() < 0.5:
                    jobs.append(
                        [["compact", table] for table in self.chance.sample([*self.tables.values()], 2)]
                    )
                running = [pool.submit(self.schedule, job, self.chance.random()) for job in jobs]
                if n == 2 * rounds // 3:
                    self.add_column()
                for job in running:
                    job.result()
        self.lakeweir.run(*self.load)
        self.lakeweir.run(*self.derive)

    def wanted(self) -> dict[str, list[Row]]:
        return from_scratch([row for rows in self.sender.delivered.values() for row in rows])

    def check(self) -> None:
        counts = self.sender.counts + Counter(self.outcomes)
        print(*(f"{count:7} {what}" for what, count in sorted(counts.items())), sep="\n")
        want = self.wanted()
        for name, table in self.tables.items():
            assert_same_rows(read_peer(table), want[name])
            sound = self.lakeweir.run("verify", table, "--deep").stdout.strip()
            print(f"{name} ({table.format}) equals the table from scratch; {sound}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument(
        "--format", choices=FORMATS, nargs="+", default=FORMATS, help="the tables take these in turn"
    )
    options, started = parser.parse_args(), time.monotonic()
    os.environ.pop("LAKEWEIR_CATALOG", None)
    with tempfile.TemporaryDirectory() as name:
        pipeline = Pipeline(cli.build(Path(name)), Path(name), options.format, options.seed)
        pipeline.run(options.rounds)
        pipeline.check()
    print(f"{options.rounds} rounds took {time.monotonic() - started:.0f} s")


if __name__ == "__main__":
    main()
