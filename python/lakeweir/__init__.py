"""Gets rows into Apache Iceberg and Delta Lake tables, and keeps those tables healthy.

>>> import lakeweir
>>> lakeweir.write("lake/orders", frame, key="id", token="nightly:42").rows_added
>>> lakeweir.Table("lake/orders").scan(where="id > 5").to_pandas()

Methods and arguments are named as the commands and flags of the `lakeweir` binary are.
"""

import importlib
from types import ModuleType

from lakeweir._errors import (
    CheckError,
    ConflictError,
    Error,
    LakeweirWarning,
    NoTableError,
    PartlyDoneError,
    RowError,
    UnknownOutcomeError,
    UsageError,
)
from lakeweir._lake import follow, maintain, register, rename, status, tables, unfollow, write
from lakeweir._rows import Rows
from lakeweir._sql import SqlResult, sql
from lakeweir._table import Table
from lakeweir._transaction import Transaction
from lakeweir.results import Result

__all__ = [
    "CheckError",
    "ConflictError",
    "Error",
    "LakeweirWarning",
    "NoTableError",
    "PartlyDoneError",
    "Result",
    "RowError",
    "Rows",
    "SqlResult",
    "Table",
    "Transaction",
    "UnknownOutcomeError",
    "UsageError",
    "follow",
    "maintain",
    "register",
    "rename",
    "sql",
    "status",
    "tables",
    "unfollow",
    "write",
]


def __getattr__(name: str) -> ModuleType:
    if name == "dlt":  # It needs dlt, which is optional and slow to import.
        return importlib.import_module("lakeweir.dlt")
    raise AttributeError(f"module 'lakeweir' has no attribute {name!r}")
