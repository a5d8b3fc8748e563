"""Processes that write to one table at once all commit, and another engine reads each row once."""

from concurrent.futures import ThreadPoolExecutor

import deltalake
import pyarrow as pa
import pytest
from deltalake.exceptions import CommitFailedError

from interop.harness.races import race, rows_of
from interop.harness.readers import read_peer
from interop.harness.rows import assert_same_rows

WRITERS, APPENDS = 8, 25


def test_every_racing_append_commits(lakeweir, table):
    lakeweir.run("create", table, "--schema", "writer long, n long", *table.options)

    results = race(lakeweir, table, WRITERS, APPENDS)

    assert len({result["version"] for result in results}) == WRITERS * APPENDS
    assert_same_rows(read_peer(table), rows_of(range(WRITERS), APPENDS))
    lakeweir.run("verify", table, "--deep")


@pytest.mark.parametrize("table_format", ["delta"])
def test_every_append_commits_beside_deltalake(lakeweir, table):
    lakeweir.run("create", table, "--schema", "writer long, n long", *table.options)
    theirs = []

    with ThreadPoolExecutor(1) as pool:
        ours = pool.submit(race, lakeweir, table, WRITERS, APPENDS)
        while not ours.done():
            row = {"writer": -1, "n": len(theirs)}
            try:
                deltalake.write_deltalake(table.location, pa.Table.from_pylist([row]), mode="append")
            except CommitFailedError:
                continue  # it gives up after some lost races
            theirs.append(row)

    versions = [result["version"] for result in ours.result()]
    assert max(versions) - min(versions) >= len(versions), "deltalake committed nothing in between"
    want = rows_of(range(WRITERS), APPENDS) + theirs
    assert_same_rows(read_peer(table), want)
    assert_same_rows(lakeweir.scan(table), want)


@pytest.mark.parametrize("exists", [True, False], ids=["existing table", "new table"])
def test_racers_with_one_token_commit_once(lakeweir, table, exists):
    if exists:
        lakeweir.run("create", table, "--schema", "writer long, n long", *table.options)

    results = race(lakeweir, table, WRITERS, 1, "--token", "job:1")

    winners = [writer for writer, result in enumerate(results) if not result["already_committed"]]
    assert len(winners) == 1
    assert_same_rows(read_peer(table), rows_of(winners, 1))
    assert len(list(table.path.rglob("*.parquet"))) == 1, "the losers left their files"


def test_racers_that_create_one_table_all_land_in_it(lakeweir, table):
    race(lakeweir, table, WRITERS, 1)
    assert_same_rows(read_peer(table), rows_of(range(WRITERS), 1))
