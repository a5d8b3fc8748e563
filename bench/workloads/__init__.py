"""Each module is a family of workloads, which it lists in WORKLOADS."""

from bench.workloads import append, distant, follow, load, scan, stream, upsert

_FAMILIES = (load, upsert, stream, follow, scan, append, distant)

WORKLOADS = {workload.name: workload for family in _FAMILIES for workload in family.WORKLOADS}
