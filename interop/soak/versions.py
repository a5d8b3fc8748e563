"""Checks that keep bad rows out, and tags and restores that take them back."""

import random
from collections.abc import Sequence

from interop.harness.cli import Table
from interop.harness.rows import Rows, assert_same_rows
from interop.soak.lake import Lake, as_csv, as_rows
from interop.soak.trial import Trial

CHECK = "--check", "FROM this WHERE v < 0"


def tag(trial: Trial, table: Table, name: str) -> None:
    trial.ensure("tag", "tag", table, name, already="is taken")


def restore(trial: Trial, table: Table, name: str) -> None:
    trial.insist("restore", "restore", table, "--to", name)
    trial.ensure("tag --delete", "tag", table, name, "--delete", already="no tag")


def rewind(trial: Trial, tables: Sequence[Table]) -> None:
    """Takes tables back under their writers, which must then make good what was undone."""
    for n in trial.rounds(8):
        table = random.choice(tables)
        tag(trial, table, f"mark{n}")
        trial.over.wait(random.uniform(2, 8))
        restore(trial, table, f"mark{n}")


class Ledger:
    """A table without a key, so that a row which came twice stays twice. Only upkeep runs beside it."""

    def __init__(self, trial: Trial, lake: Lake) -> None:
        self.trial = trial
        self.table = lake.create("ledger", "id long, v long")
        self.want: dict[int, int] = {}
        self.kept: dict[str, Rows] = {}
        self.tables, self.actors = [self.table], [self.write]

    def load(self, n: int, rows: dict[int, int], *flags: str) -> None:
        command = "load", self.table, "-", "--token", f"ledger:{n}", *flags
        self.trial.insist("load --check" if flags else "load", *command, stdin=as_csv(rows))

    def write(self) -> None:
        for n in self.trial.rounds(3):
            good = dict.fromkeys(range(100 * n, 100 * n + 100), n)
            bad = good | {random.choice(list(good)): -1}
            command = "load", self.table, "-", *CHECK
            self.trial.attempt("load --check", *command, stdin=as_csv(bad), refusal="the check failed")
            if n % 2 == 0:
                tag(self.trial, self.table, f"before{n}")
                self.load(n, bad)
                self.trial.insist("delete", "delete", self.table, "--where", f"id < {100 * n - 30}")
                restore(self.trial, self.table, f"before{n}")
            # The restore has taken the token back too.
            self.load(n, good, *CHECK)
            self.want.update(good)
            if n % 4 == 1:
                tag(self.trial, self.table, f"kept{n}")
                self.kept[f"kept{n}"] = as_rows(self.want)

    def finish(self) -> dict[Table, Rows]:
        for name, rows in self.kept.items():
            assert_same_rows(self.trial.lakeweir.scan(self.table, "--at", name), rows)
        return {self.table: as_rows(self.want)}
