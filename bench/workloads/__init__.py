"""Each module is a family of workloads, which it lists in WORKLOADS."""

from bench.workloads import load

WORKLOADS = {workload.name: workload for family in (load,) for workload in family.WORKLOADS}
