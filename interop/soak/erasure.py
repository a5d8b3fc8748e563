"""People are erased beside a writer, and then no file may have their names."""

import contextlib
import random
import re
import threading
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet
from pyiceberg.avro.file import AvroFile
from pyiceberg.io.pyarrow import PyArrowFileIO
from pyiceberg.typedef import Record

from interop.harness.cli import Table
from interop.harness.rows import Rows
from interop.soak.lake import Lake, as_csv, as_rows
from interop.soak.trial import Spell, Trial


def names_in(file: Path) -> set[str]:
    text = repr(file.read_bytes())
    with contextlib.suppress(pa.ArrowInvalid, EOFError):  # A killed writer leaves files cut short.
        if file.suffix == ".parquet":
            text += repr(pyarrow.parquet.ParquetFile(file).read().to_pylist())
        if file.suffix == ".avro":
            with AvroFile[Record](PyArrowFileIO().new_input(str(file))) as records:
                text += repr(list(records))
    return set(re.findall(r"who\d{7}", text))


class Erasure:
    """Its table is never vacuumed, so that only `erase` can have removed a name."""

    def __init__(self, trial: Trial, lake: Lake) -> None:
        self.trial = trial
        self.table = lake.create("people", "id long, v string", "--key", "id")
        self.want: dict[int, str] = {}
        self.erased: set[str] = set()
        self.writing, self.erasing = threading.Lock(), Spell()
        self.tables, self.actors = [self.table], [self.write, self.erase]

    def write(self) -> None:
        for n in self.trial.rounds(2):
            with self.writing:
                again = random.sample(list(self.want), len(self.want) // 10)
                rows = {key: f"who{key:07}" for key in (*again, *range(20 * n, 20 * n + 20))}
                command = "load", self.table, "-", "--token", f"people:{n}"
                self.trial.insist("upsert", *command, stdin=as_csv(rows), excuse=self.erasing)
                self.want.update(rows)
                if n % 5 == 0:
                    self.trial.attempt("compact", "compact", self.table, excuse=self.erasing)

    def erase(self) -> None:
        for _ in self.trial.rounds(5):
            with self.writing:
                if not self.want:
                    continue
                # The least name is also a bound in the metadata.
                name = self.want.pop(random.choice((min(self.want), random.choice(list(self.want)))))
            command = "erase", self.table, "--where", f"v = '{name}'", "--yes"
            with self.erasing:
                outcome = self.trial.attempt("erase", *command, refusal="--force")
            if outcome != "done":
                # What killed writes have left takes --force, which is safe only while none is running.
                with self.writing:
                    self.trial.insist("erase --force", *command, "--force")
            self.erased.add(name)

    def finish(self) -> dict[Table, Rows]:
        found = {file: names_in(file) for file in self.table.path.rglob("*") if file.is_file()}
        holders = {str(file): names & self.erased for file, names in found.items() if names & self.erased}
        assert not holders, f"erased names are still in {holders}"
        assert set().union(*found.values()) == set(self.want.values()), "the search misses names"
        return {self.table: as_rows(self.want)}
