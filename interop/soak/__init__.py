"""Every source and command at once, in each format, through SIGKILLs and a full disk.

Run it as root, since it mounts a disk: python -m interop.soak [--minutes 4] [--format delta]

A *story* is some tables, the actors that write to them, and a model of their rows that owes nothing
to lakeweir. At the end, other engines must find exactly those rows, on each side of each table.
"""
