"""Tables that lakeweir makes for a workload, and the peer that works on each."""

from bench.model import FORMATS, Setting
from interop.harness.cli import Table
from interop.harness.readers import open_pyiceberg
from interop.harness.servers import S3


def tables(setting: Setting, folder: str) -> list[Table]:
    """Names a table in each format that a chosen engine works on."""
    each = [Table(f"{folder}/{name}", full) for name, full in FORMATS.items()]
    return [table for table in each if {engine_of(table), peer_of(table)} & set(setting.engines)]


def engine_of(table: Table) -> str:
    return "lakeweir-delta" if table.is_delta else "lakeweir-iceberg"


def peer_of(table: Table) -> str:
    return "deltalake" if table.is_delta else "pyiceberg"


def peer_access(table: Table, storage: S3 | None) -> tuple[str, dict[str, str]]:
    """Returns the location and the storage settings by which the peer opens a table."""
    if table.is_delta:
        return table.location, storage.delta_options if storage else {}
    return open_pyiceberg(
        table.location, storage
    ).metadata_location, storage.iceberg_properties if storage else {}
