"""The keyword arguments of each call. `lakeweir COMMAND --help` says what the flag of each name means."""

import datetime
import os
from collections.abc import Mapping, Sequence
from typing import Literal, TypeAlias, TypedDict

Path: TypeAlias = str | os.PathLike[str]
Size: TypeAlias = str | int
"""Such as "512MiB", or a number of bytes."""
Duration: TypeAlias = str | datetime.timedelta
Point: TypeAlias = int | str | datetime.datetime
"""A version, a time, or the name of a tag or a branch. A time without a zone is UTC."""
Several: TypeAlias = str | Sequence[str]


class Settings(TypedDict, total=False):
    """Where tables are found, and what a call may use."""

    memory: Size
    threads: int
    spill_dir: Path
    anonymous: bool
    catalog: str
    warehouse: str
    catalog_name: str
    catalog_prefix: str
    catalog_token: str
    catalog_credential: str
    catalog_token_url: str
    catalog_scope: str
    catalog_header: Mapping[str, str]
    catalog_property: Mapping[str, str]
    catalog_sigv4: str
    plain_http: bool
    quiet: bool


class Branching(TypedDict, total=False):
    branch: str


class Noting(TypedDict, total=False):
    message: str


class Committing(Noting, total=False):
    """A commit is made only if each `check`, a query of the table `this`, returns no row."""

    check: Several


class Layout(TypedDict, total=False):
    format_version: Literal[2, 3]
    partition_by: Several
    sort_by: Several
    property: Mapping[str, object]


class Keying(TypedDict, total=False):
    order_column: str
    missing_columns: Literal["keep", "null"]


class Definition(Layout, total=False):
    """What a new table is like."""

    format: Literal["iceberg", "delta", "both"]
    schema: str
    key: Several


class Create(Definition, Keying, Committing, total=False):
    pass


class Files(TypedDict, total=False):
    compression: Literal["zstd", "snappy", "gzip", "none"]
    target_file_size: Size


class Writing(Definition, Keying, Files, Branching, total=False):
    """What becomes of the rows."""

    mode: Literal["append", "upsert", "overwrite", "replace-partitions"]
    token: str
    evolve: bool
    allow_empty: bool
    delete_column: str
    delete_value: str


class Rejecting(TypedDict, total=False):
    rejects: Path
    max_rejects: int | str


class Parsing(TypedDict, total=False):
    """How files are read."""

    input_format: Literal["csv", "tsv", "jsonl", "json", "parquet", "arrow", "xlsx"]
    encoding: str
    delimiter: str
    quote: str
    backslash_escapes: bool
    skip_spaces: bool
    header: bool
    skip_rows: int
    skip_after_header: int
    skip_footer: int
    column_type: Several
    include: Several
    exclude: Several
    no_folder_columns: bool
    file_column: str
    keep_blank_rows: bool
    sheet: str | int
    null: Several
    decimal: Literal[".", ","]
    thousands: str
    date_order: Literal["dmy", "mdy", "ymd"]


class Input(Parsing, total=False):
    time_zone: str
    from_command: str
    unterminated: bool


class Reading(Input, Rejecting, total=False):
    pass


class Temporal(TypedDict, total=False):
    temporal: str
    temporal_namespace: str
    temporal_queue: str
    temporal_tls: bool


class NewFiles(TypedDict, total=False):
    new_files: bool
    changed_files: Literal["skip", "load"]
    min_age: Duration


class Envelope(TypedDict, total=False):
    envelope: Literal["debezium"]
    unavailable_value: str
    epoch_unit: Several


class Load(Writing, Envelope, Committing, Reading, NewFiles, Temporal, total=False):
    bad_files: Literal["stop", "skip"]
    mark_loaded: bool
    task_size: Size


class Write(Load, Settings, total=False):
    pass


class AddFiles(Definition, NewFiles, Branching, Committing, total=False):
    no_folder_columns: bool
    token: str
    copy: bool


class Delete(Reading, Branching, Committing, total=False):
    key: Several
    token: str
    dry_run: bool


class Erase(Input, total=False):
    key: Several
    yes: bool
    dry_run: bool
    grace: Duration
    force: bool
    state_dir: Path
    message: str


class Alter(Layout, Keying, Committing, total=False):
    format: Literal["iceberg", "delta", "both"]
    key: Several
    add_column: Several
    widen_column: Several
    retype_column: Several
    rename_column: Mapping[str, str]
    drop_column: Several
    allow_nulls: Several
    unset_property: Several


class History(Branching, total=False):
    at: Point


class Version(History, total=False):
    time_zone: str


class Filter(Version, total=False):
    where: str


class Count(Filter, total=False):
    limit: int


class Scan(Count, total=False):
    columns: Several


class Export(Scan, total=False):
    output_format: Literal["csv", "tsv", "jsonl", "parquet", "arrow", "arrow-stream", "xlsx"]
    no_header: bool
    spreadsheet: bool


class Changes(Branching, total=False):
    until: Point
    net: bool


class Compact(Files, Temporal, Branching, Committing, total=False):
    where: str
    time_zone: str
    all: bool
    sort_by: Several
    zorder: Several
    commit_size: Size


class Publish(Committing, total=False):
    dry_run: bool


class Restore(Publish, Branching, total=False):
    pass


class Naming(TypedDict, total=False):
    at: Point
    delete: bool
    dry_run: bool


class Vacuum(TypedDict, total=False):
    retain: Duration
    force: bool
    dry_run: bool


class Maintain(Settings, total=False):
    max_time: Duration
    dry_run: bool


class Drop(TypedDict, total=False):
    purge: bool
    dry_run: bool


class Register(Settings, total=False):
    force: bool


class Verify(Version, total=False):
    deep: bool


class Begin(Writing, Noting, total=False):
    tasks: int
    engine: str
    engine_operation: str


class Sql(Writing, Committing, Parsing, Settings, total=False):
    param: Mapping[str, object]


class Follow(Settings, Envelope, Layout, Rejecting, total=False):
    format: Literal["iceberg", "delta", "both"]
    tables: Several
    schemas: Several
    publication: str
    exclude_tables: Several
    exclude_columns: Several
    namespace: str
    text_columns: Several
    topics: Several
    exclude_topics: Several
    key: Several
    order_column: Several
    column_type: Several
    evolve: bool
    value_format: Literal["json", "avro", "protobuf"]
    schema_registry: str
    record_columns: Several
    start: str | datetime.datetime
    skip_lost: bool
    group: str
    share: str
    kafka_tls: bool
    kafka_ca: Path
    kafka_cert: Path
    kafka_key: Path
    sasl: Literal["plain", "scram-sha-256", "scram-sha-512", "oauth", "aws-iam"]
    copy_again: bool
    flush_every: Duration
    state_dir: Path


class Unfollow(Settings, total=False):
    namespace: str
    slot: str
    dry_run: bool


class Commit(Committing, total=False):
    allow_gaps: bool
