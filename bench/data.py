"""The inputs, generated once into the cache folder. Each is the same on every machine."""

import gzip
import shutil
import subprocess
import sys
from collections.abc import Callable
from itertools import count, islice
from pathlib import Path

from interop.harness.readers import connect_duckdb
from interop.install import CACHE, once

_COPY_OPTIONS = {
    "parquet": "COMPRESSION snappy",
    "zstd.parquet": "COMPRESSION zstd",
    "csv": "HEADER",
    "csv.gz": "HEADER, COMPRESSION gzip",
    "jsonl": "FORMAT json",
    "jsonl.gz": "FORMAT json, COMPRESSION gzip",
}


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


def events(scale: float) -> Path:
    """Web events in no order: a random UUID as text, a time within 30 days, a visitor, a URL and so on."""
    skewed = "floor(pow({top}, hash(i, {seed}) % 10000 / 10000))::INTEGER".format
    query = f"""
        SELECT md5(i::VARCHAR)::UUID::VARCHAR AS event_id,
            TIMESTAMP '2025-03-01' + to_microseconds((hash(i, 1) % (30 * 86400000000))::BIGINT) AS seen_at,
            (hash(i, 2) % 500000)::BIGINT AS visitor,
            'https://shop.example.com/' || ['item', 'search', 'help', 'blog'][(hash(i, 3) % 4)::INTEGER + 1]
                || '/' || {skewed(top=200000, seed=4)}
                || CASE WHEN hash(i, 5) % 3 = 0 THEN '?ref=' || left(md5((i % 9973)::VARCHAR), 8) ELSE '' END
                AS url,
            'Mozilla/5.0 (' || ['Windows NT 10.0; Win64; x64', 'Macintosh; Intel Mac OS X 10_15_7',
                'X11; Linux x86_64', 'Linux; Android 14; K'][(hash(i, 6) % 4)::INTEGER + 1]
                || ') AppleWebKit/537.36 (KHTML, like Gecko) Chrome/' || 140 - {skewed(top=40, seed=7)}
                || '.0.0.0 Safari/537.36' AS user_agent,
            ['view', 'click', 'scroll', 'cart', 'buy'][{skewed(top=6, seed=8)}] AS kind,
            chr(65 + {skewed(top=20, seed=9)}) || chr(65 + {skewed(top=4, seed=10)}) AS country,
            CASE WHEN hash(i, 11) % 10 > 0 THEN {skewed(top=30000, seed=12)}::BIGINT END AS millis
        FROM range({int(4_000_000 * scale)}) t(i)"""
    return _table(f"events-{scale:g}", query, "zstd.parquet")


def readings(scale: float) -> Path:
    """Readings of 2,000 sensors over 30 days, in the order of time: nearly all numbers, some with gaps."""
    rows = int(8_000_000 * scale)
    noise = "(hash(i, {seed}) % 1000000 / 1000000)".format
    query = f"""
        SELECT i AS sequence,
            TIMESTAMP '2025-03-01' + to_milliseconds(i * {30 * 86_400_000} // {rows}) AS read_at,
            'sensor-' || hash(i, 1) % 2000 AS sensor,
            round(15 + 10 * sin(i / {rows} * 188) + {noise(seed=2)} * 3, 2) AS celsius,
            CASE WHEN i % 17 > 0 THEN 990 + {noise(seed=3)} * 40 / 0.97 END AS pressure,
            round(48 + hash(i, 1) % 2000 / 500 + {noise(seed=4)} / 1000, 6) AS latitude,
            round(11 + hash(i, 1) % 2000 / 300 + {noise(seed=5)} / 1000, 6) AS longitude,
            (i // 40 + hash(i, 1) % 2000 * 100000)::BIGINT AS pulses,
            (100 - i * 60 // {rows} - hash(i, 1) % 30)::BIGINT AS battery,
            hash(i, 6) % 200 = 0 AS alarm,
            CASE WHEN hash(i, 6) % 200 = 0 THEN 'fault ' || hash(i, 7) % 40 END AS fault
        FROM range({rows}) t(i)"""
    return _table(f"readings-{scale:g}", query, "zstd.parquet")


def small_files(parquet: Path, rows: int = 250) -> Path:
    """A folder with the same rows in many small jsonl.gz files."""

    def generate(folder: Path) -> None:
        shutil.rmtree(folder, ignore_errors=True)
        (folder / "rows").mkdir(parents=True)
        with gzip.open(converted(parquet, "jsonl.gz")) as lines:
            for n in count():
                piece = b"".join(islice(lines, rows))
                if not piece:
                    return
                (folder / "rows" / f"{n:05}.jsonl.gz").write_bytes(gzip.compress(piece, 6, mtime=0))

    recipe = f"{rows} rows of {parquet.stat().st_size} bytes"
    return once(CACHE / "data" / f"{parquet.parent.name}-small", recipe, generate) / "rows"


def converted(parquet: Path, extension: str) -> Path:
    """The same rows as CSV or JSON Lines, plain or with gzip."""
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
