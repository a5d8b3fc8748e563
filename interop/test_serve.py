"""What `serve` has acknowledged reaches the table, however the process ends."""

import pyarrow as pa

from interop.harness.readers import read_peer
from interop.harness.rows import assert_same_rows
from interop.harness.serving import Server

EVENTS = "/v1/tables/table/events"


def upsert(key, value, **more):
    return {"op": "upsert", "row": {"id": key, "v": value}, **more}


def test_acknowledged_events_survive_sigkill_and_flush_on_sigterm(lakeweir, table, tmp_path):
    lakeweir.run("create", table, *table.options, "--schema", "id long, v string", "--key", "id")
    server = Server(lakeweir, tmp_path, tmp_path / "log", "--flush-every", "1h")
    try:
        server.request("POST", EVENTS, upsert(1, "a"), upsert(2, "b"), {"op": "commit", "lsn": 1})
        server.request("POST", "/v1/tables/table/flush")
        server.request("POST", EVENTS, upsert(3, "c", txn="open"), upsert(1, "A"), {"op": "commit", "lsn": 2})
        assert "stream" in lakeweir.refuses("serve", tmp_path, "--listen", "127.0.0.1:0")
        server.process.kill()
        server.process.wait()

        server.start()
        assert server.request("GET", "/v1/tables/table/rows?min_lsn=2&where=id=1") == [{"id": 1, "v": "A"}]
        server.request("POST", EVENTS, {"op": "commit", "txn": "open", "lsn": 3})
    finally:
        status = server.stop()

    assert status == 0
    assert_same_rows(read_peer(table), pa.table({"id": [1, 2, 3], "v": ["A", "b", "c"]}))
