"""A table, with a method for each command."""

import os
from collections.abc import Mapping
from typing import Literal, Unpack, overload

from lakeweir import _calls, _variants, options, results
from lakeweir._arguments import command_line
from lakeweir._errors import Error
from lakeweir._frames import Data, FileName, Frame, Input, as_input
from lakeweir._rows import PREVIEW_ROWS, Rereading, Rows, as_html
from lakeweir._transaction import Transaction


class Table:
    """A table in a folder or a bucket, or under `namespace.name` in a catalog.

    It need not exist yet. It holds nothing open, so it can be pickled and shared
    between threads and processes. Each call sees the table as it is then.

    >>> orders = lakeweir.Table("lake/orders", memory="512MiB")
    >>> orders = lakeweir.Table("sales.orders", catalog="sqlite:lake.db")
    """

    def __init__(self, name: FileName, **settings: Unpack[options.Settings]) -> None:
        # A path stays one beside a catalog, and after a change of directory.
        place = os.path.expanduser(name)
        self.name = os.path.abspath(place) if isinstance(name, os.PathLike) else place
        self.settings = settings

    def _run(self, command: str, given: Mapping[str, object], rows: Input | None = None) -> list[str]:
        return _calls.lines(
            command, [self.name, *(rows.names if rows else [])], {**self.settings, **given}, rows
        )

    def _run_on(self, ref: str, command: str, given: Mapping[str, object]) -> list[str]:
        return _calls.lines(command, [self.name, ref], {**self.settings, **given}, None)

    def load(self, data: Data | None = None, **given: Unpack[options.Load]) -> results.LoadResult:
        """Writes rows in one commit, and makes the table if need be. See `lakeweir.write`.

        >>> orders.load("exports/*.csv", key="id", token="nightly:42")
        >>> orders.load(frame, mode="overwrite")
        """
        rows = None if data is None else as_input(data, self._target(given))
        return _calls.one(results.LoadResult, self._run("load", given, rows))

    write = load

    def _target(self, given: Mapping[str, object]) -> _variants.Target:
        """Asks once, and only when called, which columns a load will write to."""
        known: list[_variants.Type] = []
        # A layout may name parts of the columns whose types are still open, and a plan runs no checks.
        asking = {
            **given,
            "explain": True,
            "quiet": True,
            "partition_by": None,
            "sort_by": None,
            "check": None,
        }

        def target(blank: Frame) -> _variants.Type:
            if not known:
                plan = _calls.one(results.Explanation, self._run("load", asking, as_input(blank)))
                known.append(_variants.of_columns(plan.columns))
            return known[0]

        return target

    def explain(self, data: Data, **given: Unpack[options.Load]) -> results.Explanation:
        """Returns the guesses, the columns and the plan of a load, and writes nothing."""
        rows = as_input(data, self._target(given))
        return _calls.one(results.Explanation, self._run("load", {**given, "explain": True}, rows))

    def create(self, **given: Unpack[options.Create]) -> results.Result:
        """Makes an empty table.

        >>> orders.create(schema="id long not null, at timestamptz", key="id", partition_by="month(at)")
        """
        return _calls.one(results.Result, self._run("create", given))

    def add_files(
        self, files: FileName | list[FileName], **given: Unpack[options.AddFiles]
    ) -> results.LoadResult:
        """Makes Parquet files part of the table, without encoding them again."""
        return _calls.one(results.LoadResult, self._run("add-files", given, as_input(files)))

    def delete(
        self, where: str | None = None, *, keys: Data | None = None, **given: Unpack[options.Delete]
    ) -> results.Result:
        """Deletes the rows that a predicate is true of, or those with the keys of other rows.

        >>> orders.delete("placed < '2020-01-01'")
        >>> orders.delete(keys=[{"id": 7}, {"id": 9}])
        """
        rows = None if keys is None else as_input(keys)
        flags = {**self.settings, **given, "where": where, "keys": rows and rows.names}
        return _calls.one(results.Result, _calls.lines("delete", [self.name], flags, rows))

    def erase(
        self, where: str | None = None, *, keys: Data | None = None, **given: Unpack[options.Erase]
    ) -> results.EraseResult:
        """Removes rows from every version and every file. Raises an error that names whatever still has them.

        >>> users.erase("email = 'ann@example.com'", dry_run=True).versions_expired
        >>> users.erase(keys=[{"id": 7}], yes=True)
        """
        rows = None if keys is None else as_input(keys)
        flags = {**self.settings, **given, "where": where, "keys": rows and rows.names}
        return _calls.one(results.EraseResult, _calls.lines("erase", [self.name], flags, rows))

    def alter(self, **given: Unpack[options.Alter]) -> results.Result:
        """Changes columns, key, order, partitioning or properties, in one commit.

        >>> orders.alter(add_column="note string", rename_column={"qty": "quantity"})
        """
        return _calls.one(results.Result, self._run("alter", given))

    def begin(self, columns_from: Data | None = None, **given: Unpack[options.Begin]) -> Transaction:
        """Starts a write that is spread over processes. A new table takes the columns of `columns_from`."""
        rows = None if columns_from is None else as_input(columns_from)
        flags = {**self.settings, **given, "columns_from": rows and rows.names}
        (state,) = _calls.lines("txn begin", [self.name], flags, rows and Input([], rows.feed))
        return Transaction(state, **self.settings)

    def scan(self, **given: Unpack[options.Scan]) -> Rows:
        """Reads one version of the table, with its deletes applied.

        >>> orders.scan(where="id > 5", columns=["id"]).to_polars()
        """
        return Rows(Rereading(command_line("scan", [self.name], {**self.settings, **given})))

    def changes(self, since: options.Point, **given: Unpack[options.Changes]) -> Rows:
        """Reads the rows that changed after a version or a time, each with its `_change_type`.

        >>> orders.changes(since=41, net=True).to_polars()
        """
        return Rows(
            Rereading(command_line("changes", [self.name], {**self.settings, **given, "since": since}))
        )

    def count(self, **given: Unpack[options.Count]) -> int:
        """Counts rows, from statistics where they suffice."""
        return int(self._run("scan", {**given, "count": True})[0])

    def export(self, output: FileName, **given: Unpack[options.Export]) -> None:
        """Writes the rows to a file, in the format of its extension. It appears only once it is whole."""
        self._run("scan", {**given, "output": output})

    def info(self, **given: Unpack[options.Version]) -> results.Info:
        """Returns the table's definition, totals and health."""
        return _calls.one(results.Info, self._run("info", given))

    def files(self, **given: Unpack[options.Filter]) -> list[results.File]:
        """Lists the live data files."""
        return _calls.each(results.File, self._run("files", given))

    def history(self, **given: Unpack[options.History]) -> list[results.Commit]:
        """Lists the commits that the table remembers."""
        return _calls.each(results.Commit, self._run("history", given))

    def loaded_files(self, **given: Unpack[options.History]) -> list[results.LoadedFile]:
        """Lists the inputs that `new_files=True` knows."""
        return _calls.each(results.LoadedFile, self._run("history", {**given, "files": True}))

    def restore(self, to: options.Point, **given: Unpack[options.Restore]) -> results.Result:
        """Makes a new version with the rows, columns and tokens of an earlier one, and copies no data.

        >>> orders.restore(41, message="the export had no prices")
        """
        return _calls.one(results.Result, self._run("restore", {**given, "to": to}))

    def tag(self, name: str, **given: Unpack[options.Naming]) -> results.Ref:
        """Gives a version a name, and keeps it from vacuum. `delete=True` removes the name.

        >>> orders.tag("month-end", at=41)
        """
        return _calls.one(results.Ref, self._run_on(name, "tag", given))

    def branch(self, name: str, **given: Unpack[options.Naming]) -> results.Ref:
        """Starts an Iceberg branch, which reads and writes reach by `branch=name`."""
        return _calls.one(results.Ref, self._run_on(name, "branch", given))

    def publish(self, branch: str, **given: Unpack[options.Publish]) -> results.Result:
        """Brings a branch's rows and tokens to main, in one commit.

        >>> orders.publish("staging", check="FROM this WHERE total < 0")
        """
        return _calls.one(results.Result, self._run_on(branch, "publish", given))

    def refs(self) -> list[results.Ref]:
        """Lists the tags and the branches."""
        return _calls.each(results.Ref, self._run("refs", {}))

    @overload
    def compact(
        self, *, dry_run: Literal[False] = False, **given: Unpack[options.Compact]
    ) -> results.CompactResult: ...
    @overload
    def compact(self, *, dry_run: Literal[True], **given: Unpack[options.Compact]) -> list[results.Group]: ...
    def compact(
        self, *, dry_run: bool = False, **given: Unpack[options.Compact]
    ) -> results.CompactResult | list[results.Group]:
        """Merges small files, and rewrites those with many deleted rows. A dry run lists them."""
        if dry_run:
            return _calls.each(results.Group, self._run("compact", {**given, "dry_run": True}))
        return _calls.one(results.CompactResult, self._run("compact", given))

    def vacuum(self, **given: Unpack[options.Vacuum]) -> results.VacuumResult:
        """Forgets old versions, and removes the files that no other needs.

        >>> orders.vacuum(retain=datetime.timedelta(days=7))
        """
        return _calls.one(results.VacuumResult, self._run("vacuum", given))

    def drop(self, **given: Unpack[options.Drop]) -> results.DropResult:
        """Takes the table out of its catalog. With `purge=True` it removes the table's files too."""
        return _calls.one(results.DropResult, self._run("drop", given))

    def relocate(self) -> results.RelocateResult:
        """Makes an Iceberg table writable again after its folder was moved or copied."""
        return _calls.one(results.RelocateResult, self._run("relocate", {}))

    def verify(self, **given: Unpack[options.Verify]) -> results.VerifyResult:
        """Checks the table's files against its metadata. Raises an error that names any faults."""
        return _calls.one(results.VerifyResult, self._run("verify", given))

    def checkpoint(self) -> results.Result:
        """Writes a checkpoint of a Delta table's log."""
        return _calls.one(results.Result, self._run("checkpoint", {}))

    def __arrow_c_stream__(self, requested_schema: object | None = None) -> object:
        """Gives the rows of the latest version, so that a table can stand wherever a frame can."""
        return self.scan().__arrow_c_stream__(requested_schema)

    def __repr__(self) -> str:
        return f"lakeweir.Table({self.name!r})"

    def _repr_html_(self) -> str:
        try:
            info, preview = self.info(), self.scan(limit=PREVIEW_ROWS)._repr_html_()
        except Error as error:
            return f"<p><b>{as_html(self.name)}</b>: {as_html(error)}</p>"
        columns = ", ".join(f"{column.name} {column.type}" for column in info.columns)
        summary = f"{info.format}, version {info.version}, {info.rows:,} rows"
        return f"<p><b>{as_html(self.name)}</b>: {summary}<br>{as_html(columns)}</p>{preview}"
