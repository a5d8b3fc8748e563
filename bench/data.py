"""The inputs, generated once into the cache folder. Each is the same on every machine."""

import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

from interop.harness.readers import connect_duckdb
from interop.install import CACHE, once

_COPY_OPTIONS = {"parquet": "COMPRESSION snappy", "csv": "HEADER", "jsonl": "FORMAT json"}


def lineitem(scale: float) -> Path:
    """TPC-H's lineitem, with the month of l_shipdate added."""

    def generate(folder: Path) -> None:
        generator = Path(sys.executable).with_name("tpchgen-cli")
        options = [f"--scale-factor={scale}", "--tables=lineitem", f"--output-dir={folder}/raw", "--quiet"]
        subprocess.run([generator, "parquet", *options], check=True)

    query = "SELECT *, strftime(l_shipdate, '%Y-%m') AS l_shipmonth FROM 'raw/lineitem.parquet'"
    return _table(f"lineitem-{scale:g}", query, "parquet", generate)


def wide(scale: float) -> Path:
    """200 columns of five types, from a tenth to nine tenths null."""
    values = [
        "(hash(i, {n}) % 1000000)::BIGINT",
        "(hash(i, {n}) % 100)::INTEGER",
        "(hash(i, {n}) % 10000000) / 1000",
        "'code-' || hash(i, {n}) % 500",
        "TIMESTAMP '2024-01-01' + to_seconds(i * 30 + (hash(i, {n}) % 30)::BIGINT)",
    ]
    columns = [
        f"CASE WHEN hash(i, -{n}) % 10 > {n % 9} THEN {values[n % 5].format(n=n)} END AS c{n}"
        for n in range(1, 200)
    ]
    query = f"SELECT i AS id, {', '.join(columns)} FROM range({int(500_000 * scale)}) t(i)"
    return _table(f"wide-{scale:g}", query, "parquet")


def text(scale: float) -> Path:
    """Documents of about 1.5 kB, in a vocabulary whose short words are the common ones."""
    rank = "floor(pow(30000, hash(i, j) % 10000 / 10000))"
    word = (
        f"translate(left(md5({rank}::VARCHAR), 2 + log2({rank})::INTEGER // 2), '0123456789', 'éiounstrlm')"
    )
    query = f"""
        SELECT i AS id, 'https://example.com/' || md5(i::VARCHAR) AS url,
            array_to_string([{word} FOR j IN range(-8, 0)], ' ') AS title,
            array_to_string([{word} FOR j IN range((20 + hash(i) % 450)::BIGINT)], ' ') AS body
        FROM range({int(300_000 * scale)}) t(i)"""
    return _table(f"text-{scale:g}", query, "parquet")


def nested(scale: float) -> Path:
    """Orders with structs, lists and a list of structs."""
    query = f"""
        SELECT i AS id, ['view', 'cart', 'buy'][(hash(i) % 3)::INTEGER + 1] AS kind,
            {{'id': (hash(i, 1) % 100000)::BIGINT, 'name': 'user ' || hash(i, 1) % 100000,
              'place': CASE WHEN i % 7 > 0 THEN
                  {{'city': 'city ' || hash(i, 2) % 900,
                    'latitude': hash(i, 3) % 900000 / 10000}} END}} AS customer,
            ['tag ' || hash(i, j) % 50 FOR j IN range((hash(i, 4) % 4)::BIGINT)] AS tags,
            [{{'sku': 'sku-' || hash(i, j) % 20000, 'count': (hash(j, i) % 9 + 1)::BIGINT,
               'price': hash(i, j, 5) % 50000 / 100}} FOR j IN range((hash(i, 6) % 5 + 1)::BIGINT)] AS items
        FROM range({int(1_000_000 * scale)}) t(i)"""
    return _table(f"nested-{scale:g}", query, "parquet")


def converted(parquet: Path, extension: str) -> Path:
    """The same rows as CSV or JSON Lines."""
    if extension == "parquet":
        return parquet
    return _table(f"{parquet.parent.name}-{extension}", f"FROM '{parquet}'", extension)


def _table(name: str, query: str, extension: str, before: Callable[[Path], None] | None = None) -> Path:
    def generate(folder: Path) -> None:
        shutil.rmtree(folder, ignore_errors=True)
        (folder / "raw").mkdir(parents=True)
        if before:
            before(folder)
        with connect_duckdb() as connection:
            connection.execute("SET file_search_path = ?", [str(folder)])
            connection.execute(f"COPY ({query}) TO '{folder}/rows.{extension}' ({_COPY_OPTIONS[extension]})")
        shutil.rmtree(folder / "raw")

    return once(CACHE / "data" / name, query, generate) / f"rows.{extension}"
