"""Each module is a family of workloads, which it lists in WORKLOADS."""

from bench.workloads import (
    append,
    both,
    cluster,
    compact,
    distant,
    follow,
    frames,
    kafka,
    keys,
    load,
    newfiles,
    scan,
    shapes,
    sql,
    stream,
    upsert,
)

_FAMILIES = (
    load,
    shapes,
    upsert,
    keys,
    compact,
    cluster,
    stream,
    follow,
    kafka,
    scan,
    append,
    both,
    newfiles,
    distant,
    sql,
    frames,
)

WORKLOADS = {workload.name: workload for family in _FAMILIES for workload in family.WORKLOADS}
