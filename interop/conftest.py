"""Fixtures. A server or Spark starts when the first test asks for it, and serves all later ones."""

import os
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import pytest

from interop.harness import cli, servers
from interop.harness.cli import FORMATS, Lakeweir, Table
from interop.harness.follow import Mirror
from interop.harness.servers import S3

if TYPE_CHECKING:
    from interop.harness.spark import Spark

os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
os.environ.pop("LAKEWEIR_CATALOG", None)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items: list[pytest.Item]) -> None:
    """Marks the tests that use Spark, which CI runs beside the others."""
    for item in items:
        if "spark" in getattr(item, "fixturenames", ()):
            item.add_marker("spark")


@pytest.fixture(scope="session")
def lakeweir(tmp_path_factory: pytest.TempPathFactory) -> Lakeweir:
    return cli.build(tmp_path_factory.mktemp("bin"))


@pytest.fixture(params=FORMATS)
def table_format(request: pytest.FixtureRequest) -> str:
    """Runs a test once a format. To narrow that: parametrize("table_format", ["delta"])."""
    return str(request.param)


@pytest.fixture
def table(tmp_path: Path, table_format: str) -> Table:
    """A table that does not exist yet, in each format."""
    return Table(str(tmp_path / "table"), table_format)


@pytest.fixture(scope="session")
def spark(tmp_path_factory: pytest.TempPathFactory) -> Iterator["Spark"]:
    from interop.harness.spark import start  # slow to import

    with start(tmp_path_factory.getbasetemp()) as session:
        yield session


@pytest.fixture(scope="session")
def postgres() -> Iterator[servers.Postgres]:
    with servers.postgres() as server:
        yield server


@pytest.fixture
def database(postgres: servers.Postgres) -> str:
    """The URL of a new, empty PostgreSQL database."""
    name = f"test_{uuid.uuid4().hex}"
    postgres.execute(f"CREATE DATABASE {name}")
    return postgres.url(name)


@pytest.fixture(scope="session")
def s3() -> Iterator[S3]:
    with servers.seaweedfs() as server:
        yield server


@pytest.fixture
def s3_table(s3: S3, table_format: str) -> Table:
    """A table that does not exist yet, in a bucket. Use lakeweir.with_env(s3.env) on it."""
    return Table(f"s3://{s3.bucket}/{uuid.uuid4().hex}", table_format)


@pytest.fixture(scope="session")
def temporal() -> Iterator[str]:
    with servers.temporal() as address:
        yield address


@pytest.fixture
def mirror(lakeweir: Lakeweir, database: str, tmp_path: Path, table_format: str) -> Iterator[Mirror]:
    """An empty database, and the place for its mirror in each format."""
    pair = Mirror(lakeweir, database, tmp_path / "lake", table_format)
    yield pair
    pair.sql(
        "SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots"
        " WHERE database = current_database() AND NOT active"
    )
