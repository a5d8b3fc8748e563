"""A folder of tables in one format, and how other engines judge them."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Protocol

from interop.harness.cli import FORMATS, Lakeweir, Table
from interop.harness.readers import read_peer
from interop.harness.rows import Rows, assert_same_rows
from interop.soak.trial import Actor

# The format that takes the commits in each kind of lake.
LEADERS = {name: name for name in FORMATS} | {"both": "delta", "both-iceberg": "iceberg-v3"}


class Story(Protocol):
    tables: list[Table]
    actors: list[Actor]

    def finish(self) -> Mapping[Table, Rows]:
        """Lets the tables catch up once the actors have ended, and returns what they should hold."""


@dataclass(frozen=True)
class Lake:
    lakeweir: Lakeweir
    root: Path
    kind: str

    @property
    def leader(self) -> str:
        return LEADERS[self.kind]

    @property
    def is_both(self) -> bool:
        return self.kind != self.leader

    def create(self, name: str, schema: str, *flags: object) -> Table:
        table = Table(str(self.root / name), self.leader)
        options = ["--format", "both"] if self.kind == "both" else table.options
        self.lakeweir.run("create", table, *options, "--schema", schema, *flags)
        if self.kind == "both-iceberg":
            self.lakeweir.run("alter", table, "--format", "both")
        return table

    def assert_holds(self, table: Table, want: Rows) -> None:
        """Has pyiceberg and deltalake read the sides that they know."""
        for side in ("iceberg-v3", "delta") if self.is_both else (table.format,):
            try:
                assert_same_rows(read_peer(replace(table, format=side)), want)
            except AssertionError as error:
                raise AssertionError(f"{table}, read as {side}: {error}") from None


def as_rows(values: Mapping[int, object]) -> list[dict[str, object]]:
    return [{"id": key, "v": value} for key, value in values.items()]


def as_csv(values: Mapping[int, object]) -> str:
    return "id,v\n" + "".join(f"{key},{value}\n" for key, value in values.items())
