"""Calls that are not about one `Table`."""

import json
import os
from typing import Unpack

from lakeweir import _calls, options, results
from lakeweir._frames import Data, FileName
from lakeweir._table import Table


def write(table: Table | FileName, data: Data, **given: Unpack[options.Write]) -> results.LoadResult:
    """Writes rows in one commit, and makes the table if need be. A table with a key takes them as an upsert.

    `data` is a frame of pandas, polars, pyarrow or DuckDB, or anything else with Arrow's stream
    interface; an iterator of frames or batches; dicts, one for each row; or names of files.
    It is read as it is written, and nothing is committed unless it ends well.

    >>> lakeweir.write("lake/orders", frame, key="id", format="delta")
    >>> lakeweir.write("lake/events", (event for event in poll()), token="poll:7")
    """
    return (table if isinstance(table, Table) else Table(table)).load(data, **given)  # type: ignore[misc]


def tables(within: FileName | None = None, **given: Unpack[options.Settings]) -> list[str]:
    """Lists the tables below a folder, or those of a catalog or one of its namespaces."""
    return [json.loads(line)["table"] for line in _calls.lines("tables", _within(within), given)]


def status(within: FileName | None = None, **given: Unpack[options.Settings]) -> list[results.TableStatus]:
    """Gives the health and the last commit of each table that `tables` lists.

    >>> [one.table for one in lakeweir.status("lake") if one.needs]
    """
    return _calls.each(results.TableStatus, _calls.lines("status", _within(within), given))


def maintain(
    within: FileName | None = None, **given: Unpack[options.Maintain]
) -> list[results.MaintainResult]:
    """Compacts and vacuums the tables that need it. If some fail it does the others, and then raises.

    >>> lakeweir.maintain("lake", max_time=datetime.timedelta(minutes=30))
    """
    return _calls.each(results.MaintainResult, _calls.lines("maintain", _within(within), given))


def rename(old: str, new: str, **given: Unpack[options.Settings]) -> None:
    """Gives a catalog's table another name."""
    _calls.lines("rename", [old, new], given)


def register(name: str, location: FileName, **given: Unpack[options.Register]) -> None:
    """Gives a name in a catalog to the table in a folder, or at an Iceberg metadata file."""
    _calls.lines("register", [name, os.path.expanduser(location)], given)


def _within(within: FileName | None) -> list[str]:
    return [] if within is None else [os.path.expanduser(within)]


def follow(
    source: str, root: FileName | None = None, **given: Unpack[options.Follow]
) -> list[results.Followed]:
    """Brings the mirrors of a database or the tables of topics up to date, as `follow --once` does.

    >>> lakeweir.follow("postgres://localhost/shop", "lake", tables=["public.orders"])
    >>> lakeweir.follow("kafka://localhost:9092", "lake", topics=["orders"], key="id")
    """
    return _calls.each(
        results.Followed, _calls.lines("follow", _places(source, root), {**given, "once": True})
    )


def unfollow(source: str, root: FileName | None = None, **given: Unpack[options.Unfollow]) -> results.Slot:
    """Removes a mirror's slot and publication from the database. Its tables stay."""
    return _calls.one(results.Slot, _calls.lines("unfollow", _places(source, root), given))


def _places(source: str, root: FileName | None) -> list[str]:
    return [source] if root is None else [source, os.path.expanduser(root)]
