"""Work in a bucket that is 30 ms away: SeaweedFS behind a proxy that counts the requests."""

from dataclasses import replace

import pyarrow.parquet as pq

from bench import data
from bench.model import Contender, Setting, Workload
from bench.proxy import Proxy, delaying
from bench.tables import tables
from bench.workloads.append import Append, first_rows
from bench.workloads.scan import Scan
from interop.harness import servers


def _bucket(setting: Setting) -> tuple[servers.S3, Proxy]:
    near = setting.cleanup.enter_context(servers.seaweedfs())
    proxy = setting.cleanup.enter_context(delaying(int(near.endpoint.rpartition(":")[2]), setting.folder))
    return replace(near, endpoint=proxy.url), proxy


def _counted(contender: Contender, proxy: Proxy) -> Contender:
    def prepare() -> None:
        contender.prepare()
        proxy.reset()

    return replace(contender, prepare=prepare, notes=proxy.figures)


def _append(setting: Setting) -> list[Contender]:
    (bucket, proxy), rows, contenders = _bucket(setting), first_rows(setting, 1000), []
    for side in "ours", "theirs":
        for table in tables(setting, f"s3://{bucket.bucket}/{side}"):
            append = Append(setting.lakeweir().with_env(bucket.env), table, rows, bucket)
            append.fill(3, "--partition-by", "l_shipmode")
            contenders.append(append.ours() if side == "ours" else append.theirs(setting))
    return [_counted(contender, proxy) for contender in contenders if contender.engine in setting.engines]


def _pruned_scan(setting: Setting) -> list[Contender]:
    (bucket, proxy), rows, want = (
        _bucket(setting),
        data.lineitem(setting.scale / 10),
        setting.folder / "want.parquet",
    )
    pq.write_table(pq.read_table(rows, filters=[("l_shipmonth", ">=", "1998-01")]), want)
    lakeweir, contenders = setting.lakeweir().with_env(bucket.env), []
    for table in tables(setting, f"s3://{bucket.bucket}"):
        lakeweir.load(table, rows, "--partition-by", "l_shipmonth")
        contenders += Scan(table, want, "l_shipmonth >= '1998-01'", bucket).contenders(setting, lakeweir)
    return [_counted(contender, proxy) for contender in contenders]


WORKLOADS = [
    Workload("distant-append", "1,000 rows into 7 partitions, 30 ms away", _append),
    Workload("distant-scan", "The last year of a tenth of lineitem by month, 30 ms away", _pruned_scan),
]
