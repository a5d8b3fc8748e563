"""Loads and compactions run on workers, with a real Temporal server and S3."""

import json
import time
import uuid

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pytest

from interop.harness.readers import read_peer

ROWS = 1_500_000


class Workers:
    def __init__(self, lakeweir, flags, folder):
        self.logs = [folder / f"worker{n}.log" for n in range(3)]
        self.processes = []
        for log in self.logs:
            with log.open("w") as out:
                self.processes.append(lakeweir.start("worker", *flags, "--json", "--threads", 1, stderr=out))

    def events(self, n):
        return [json.loads(line) for line in self.logs[n].read_text().splitlines() if line.endswith("}")]

    def kill_one_mid_task(self, job):
        while job.poll() is None:
            for n, process in enumerate(self.processes):
                events = self.events(n)
                if events and events[-1]["msg"] == "task started":
                    process.kill()
                    process.wait()
                    return self.events(n)[-1]
            time.sleep(0.005)
        raise AssertionError(f"the job ended before a task was seen: {job.stderr.read()}")

    def stop(self):
        for process in self.processes:
            process.terminate()
        for process in self.processes:
            process.communicate(timeout=60)


@pytest.mark.parametrize("table_format", ["iceberg-v2", "delta"])
def test_a_killed_worker_costs_no_row(lakeweir, temporal, s3, s3_table, tmp_path):
    lakeweir = lakeweir.with_env(s3.env)
    flags = ["--temporal", temporal, "--temporal-queue", uuid.uuid4().hex]
    ids = pa.array(range(ROWS))
    text = pc.binary_join_element_wise("row\n", pc.cast(ids, pa.string()), "")
    source = f"{s3.bucket}/{uuid.uuid4().hex}.csv"
    with s3.filesystem().open_output_stream(source) as out:
        pyarrow.csv.write_csv(pa.table({"id": ids, "p": pc.bit_wise_and(ids, 3), "text": text}), out)

    def assert_exact():
        got = read_peer(s3_table, s3).select(["id", "text"])
        got = got.cast(pa.schema({"id": pa.int64(), "text": pa.string()})).sort_by("id")
        assert got["id"].to_pylist() == ids.to_pylist()
        assert got["text"].combine_chunks().equals(text)

    workers = Workers(lakeweir, flags, tmp_path)
    try:
        options = [*s3_table.options, "--partition-by", "p", "--task-size", "4MiB", "--json"]
        with lakeweir.start("load", s3_table, f"s3://{source}", *options, *flags) as job:
            last = workers.kill_one_mid_task(job)
            out, err = job.communicate(timeout=300)
        assert job.returncode == 0, err
        assert last["msg"] == "task started"
        assert json.loads(out)["rows_added"] == ROWS
        assert len(lakeweir.json_lines("history", s3_table)) == 1
        assert_exact()

        compacted = lakeweir.json("compact", s3_table, *flags)
        assert compacted["commits"] == 1 and compacted["files_added"] == 4
        assert compacted["files_removed"] >= 4 * 6
        assert_exact()
        lakeweir.run("verify", s3_table, "--deep")
    finally:
        workers.stop()
