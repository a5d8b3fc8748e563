"""Undoing and auditing."""

import lakeweir
import pytest


@pytest.mark.parametrize("table_format", ["iceberg", "delta"])
def test_a_bad_load_is_undone_or_kept_out(tmp_path, table_format):
    orders = lakeweir.Table(tmp_path / "orders")
    good = orders.load([{"id": 1}], format=table_format, message="first")
    assert orders.tag("good").version == good.version
    orders.load([{"id": -2}], token="nightly:1")
    assert orders.count(at="good") == 1

    assert orders.restore("good").rows_deleted == 1
    with pytest.raises(lakeweir.CheckError, match="-3"):
        orders.load(
            [{"id": -3}], token="nightly:1", check=["FROM this WHERE false", "FROM this WHERE id < 0"]
        )
    assert not orders.load([{"id": 2}], token="nightly:1").already_committed
    history = orders.history()
    assert (history[0].message, history[2].restored_version) == ("first", good.version)
    orders.tag("good", delete=True)
    assert orders.refs() == []


def test_a_branch_is_written_and_published(tmp_path):
    orders = lakeweir.Table(tmp_path / "orders")
    orders.load([{"id": 1}])
    orders.branch("staging")
    orders.load([{"id": 2}], branch="staging")
    lakeweir.sql("INSERT INTO t VALUES (3)", tables={"t": orders}, branch="staging")
    assert (orders.count(), orders.scan(branch="staging").to_arrow().num_rows) == (1, 3)
    assert orders.publish("staging", check="FROM this WHERE id < 0").rows_added == 2
    assert [(ref.name, ref.kind) for ref in orders.refs()] == [("staging", "branch")]
