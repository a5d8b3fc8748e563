"""Variants, identity columns and shapes, between lakeweir and other engines."""

import json
from decimal import Decimal

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from interop.harness.cli import Table

VALUES = [
    '{"a":1,"big":123456789012345678901234567890,"n":null,"price":19.99,"tags":["x",null,{"k":2}]}',
    '{"a":"text","price":0.5,"\uff21":1,"\U0001f600":2}',
    '{"a":3,"price":1.25,"tags":[]}',
    "[1,[2]]",
    '"é"',
    "null",
    None,
]

SHREDDING = {
    "spark.sql.variant.writeShredding.enabled": "true",
    "spark.sql.variant.forceShreddingSchemaForTest": "a long, price decimal(9,2), tags array<string>",
}


def exact(text):
    return text and [json.loads(text, parse_float=Decimal)]


def ours(lakeweir, table):
    return {row["id"]: exact(row["v"]) for row in lakeweir.scan(table).to_pylist()}


def sparks(spark, table):
    rows = spark.sql(f"SELECT id, to_json(v) AS v FROM {spark.name(table)}")
    return {row["id"]: exact(row["v"]) for row in rows.to_pylist()}


def data_files(table):
    return [file for file in table.path.rglob("*.parquet") if "_delta_log" not in file.parts]


@pytest.mark.parametrize("table_format", ["delta", "iceberg-v3"])
@pytest.mark.parametrize("maker", ["spark", "lakeweir"])
def test_variants_in_turns_with_spark(lakeweir, spark, table, maker):
    name, want = spark.name(table), {}

    def numbered(first):
        want.update({first + i: exact(value) for i, value in enumerate(VALUES)})
        return pa.table({"id": range(first, first + len(VALUES)), "v": VALUES})

    def spark_inserts(first, where="true"):
        spark.session.createDataFrame(numbered(first)).coalesce(1).createOrReplaceTempView("texts")
        spark.sql(f"INSERT INTO {name} SELECT id, parse_json(v) FROM texts WHERE {where}")

    if maker == "spark" and table.is_delta:
        shreds = "'delta.enableVariantShredding' = 'true'"
        spark.sql(f"CREATE TABLE {name} (id long, v variant) USING delta TBLPROPERTIES ({shreds})")
        with spark.settings(SHREDDING):
            spark_inserts(0)
    elif maker == "spark":
        shreds = "'format-version' = '3', 'write.parquet.shred-variants' = 'true'"
        spark.sql(f"CREATE TABLE {name} (id long, v variant) USING iceberg TBLPROPERTIES ({shreds})")
        spark_inserts(0, "id < 3")  # Iceberg shreds only a file of values that are alike.
        spark_inserts(0, "id >= 3")
    else:
        lakeweir.load(table, numbered(0), "--schema", "id long, v variant", "--key", "id")
    shredded = any("typed_value" in str(pq.ParquetFile(file).schema) for file in data_files(table))
    assert shredded == (maker == "spark")
    assert ours(lakeweir, table) == sparks(spark, table) == want

    lakeweir.load(table, numbered(5), "--mode", "upsert", "--key", "id")
    lakeweir.run("sql", "UPDATE t SET id = id + 100 WHERE id < 3", "--table", f"t={table}")
    want.update({n + 100: want.pop(n) for n in range(3)})
    spark_inserts(20)
    spark.sql(f'UPDATE {name} SET v = parse_json(\'{{"by":"spark"}}\') WHERE id = 6')
    want[6] = exact('{"by":"spark"}')
    assert ours(lakeweir, table) == want

    lakeweir.run("compact", table, "--all")
    lakeweir.run("verify", table, "--deep")
    assert ours(lakeweir, table) == sparks(spark, table) == want
    found = spark.sql(
        f"SELECT id FROM {name} WHERE v IS NULL OR try_variant_get(v, '$.tags[2].k', 'int') = 2 ORDER BY id"
    )
    assert found["id"].to_pylist() == [5, 11, 20, 26, 100]


@pytest.mark.parametrize("table_format", ["delta", "iceberg-v3"])
def test_typed_values_in_nested_variants_stay_typed(lakeweir, spark, table):
    name = spark.name(table)
    using = "delta" if table.is_delta else "iceberg TBLPROPERTIES ('format-version' = '3')"
    typed = (
        "named_struct('d', date '2026-01-02', 't', timestamp '2026-01-02 03:04:05', 'b', x'ff', 'f', 0.5f)"
    )
    spark.sql(
        f"CREATE TABLE {name} USING {using} AS SELECT 1 AS id, named_struct('v', v) AS s, array(v, NULL) AS l"
        f" FROM (SELECT to_variant_object({typed}) AS v)"
    )
    query = f"SELECT schema_of_variant(s.v) AS a, to_json(s) AS b, to_json(l) AS c FROM {name}"
    before = spark.sql(query)
    lakeweir.run("sql", "UPDATE t SET id = 2", "--table", f"t={table}")
    assert spark.sql(query) == before
    assert json.loads(lakeweir.scan(table)["l"][0][0].as_py())["t"] == "2026-01-02T03:04:05Z"


def test_duckdb_and_we_read_each_others_variant_files(lakeweir, tmp_path):
    table, theirs, back = Table(str(tmp_path / "t"), "delta"), tmp_path / "a.parquet", tmp_path / "b.parquet"
    rows = "SELECT range AS id, {z: range, a: [range::VARCHAR]}::VARIANT AS v FROM range(3)"
    duckdb.sql(f"COPY ({rows}) TO '{theirs}'")
    lakeweir.load(table, theirs)
    assert ours(lakeweir, table) == {n: [{"z": n, "a": [str(n)]}] for n in range(3)}
    lakeweir.run("scan", table, "--output", back)
    assert duckdb.sql(f"SELECT v.a[1]::INT + v.z::INT FROM '{back}'").fetchall() == [(0,), (2,), (4,)]


@pytest.mark.parametrize("table_format", ["delta"])
@pytest.mark.parametrize(("maker", "always"), [("spark", False), ("lakeweir", True)])
def test_identity_in_turns_with_spark(lakeweir, spark, table, maker, always):
    name, step = spark.name(table), 3 if always else -3
    if maker == "spark":
        api, session = spark.jvm.io.delta.tables.DeltaTable, spark.session._jsparkSession
        column = api.columnBuilder(session, "id").dataType("long")
        declare = column.generatedAlwaysAsIdentity if always else column.generatedByDefaultAsIdentity
        builder = api.create(session).location(table.location).addColumn(declare(100, step).build())
        builder.addColumn("v", "string").addColumn("n", "long").execute()
    else:
        how = f"{'always' if always else 'by default'} as identity (start with 100 increment by {step})"
        lakeweir.run(
            "create", table, *table.options, "--schema", f"id long generated {how}, v string, n long"
        )

    lakeweir.load(table, pa.table({"v": ["a", "b"]}))
    spark.sql(f"INSERT INTO {name} (v) VALUES ('c')")
    lakeweir.load(table, pa.table({"v": ["c", "d"], "n": [1, 1]}), "--mode", "upsert", "--key", "v")
    spark.sql(f"INSERT INTO {name} (v) VALUES ('e')")
    lakeweir.run("sql", "INSERT INTO t (v) VALUES ('f')", "--table", f"t={table}")
    want = [{"id": 100 + i * step, "v": v, "n": 1 if v in "cd" else None} for i, v in enumerate("abcdef")]
    for rows in (spark.read(table), lakeweir.scan(table)):
        assert rows.sort_by("v").to_pylist() == want
    if always:
        with pytest.raises(Exception, match="GENERATED ALWAYS AS IDENTITY"):
            spark.sql(f"INSERT INTO {name} VALUES (1, 'g', 0)")


@pytest.mark.parametrize("table_format", ["iceberg-v3"])
def test_shapes_have_their_types_and_no_bounds(lakeweir, spark, table, tmp_path):
    shapes = "SELECT 'LINESTRING (1 2, 3 4)'::GEOMETRY AS g, NULL::BLOB AS earth"
    duckdb.sql(f"COPY ({shapes}) TO '{tmp_path}/in.parquet' (GEOPARQUET_VERSION 'V2')")
    lakeweir.load(
        table, tmp_path / "in.parquet", "--schema", "g geometry, earth geography(EPSG:4269, karney)"
    )
    (file,) = data_files(table)
    footer = pq.read_metadata(file)
    types = [json.loads(footer.schema.column(i).logical_type.to_json()) for i in range(2)]
    assert types == [{"Type": "Geometry"}, {"Type": "Geography", "crs": "EPSG:4269", "algorithm": "karney"}]
    assert duckdb.sql(f"SELECT ST_AsText(g) FROM '{file}'").fetchall() == [("LINESTRING (1 2, 3 4)",)]

    java = spark.jvm.org.apache.iceberg.hadoop.HadoopTables().load(table.location)
    assert str(java.schema().findType("earth").toString()) == "geography(EPSG:4269, karney)"
    described = java.newScan().includeColumnStats().planFiles().iterator().next().file()
    assert not described.lowerBounds() and not described.upperBounds()
    assert dict(described.nullValueCounts()) == {1: 0, 2: 1}


def test_variants_and_identity_in_a_table_of_both_formats(lakeweir, spark, tmp_path):
    delta, iceberg = (Table(str(tmp_path / "table"), side) for side in ("delta", "iceberg-v3"))
    columns = "id long generated always as identity, v variant"
    assert "geometry" in lakeweir.refuses("create", delta, "--format", "both", "--schema", "g geometry")
    lakeweir.run("create", delta, "--format", "both", "--schema", columns, "--key", "id")
    lakeweir.run("load", delta, "-", stdin=f'{{"v":{VALUES[0]}}}\n{{"v":null}}\n{{}}\n')
    spark.sql(f"INSERT INTO {spark.name(delta)} (v) SELECT parse_json('[4]')")
    lakeweir.run("sql", "UPDATE t SET v = '[2]' WHERE id = 2", "--table", f"t={delta}")
    want = {1: exact(VALUES[0]), 2: [[2]], 3: None, 4: [[4]]}
    assert ours(lakeweir, delta) == sparks(spark, delta) == sparks(spark, iceberg) == want


@pytest.mark.parametrize("table_format", ["delta", "iceberg-v3"])
def test_shredded_files_are_shown_in_both_formats(lakeweir, spark, table):
    name = spark.name(table)
    sides = [Table(table.location, side) for side in ("delta", "iceberg-v3")]
    shreds = "delta.enableVariantShredding" if table.is_delta else "write.parquet.shred-variants"
    lakeweir.run("create", table, *table.options, "--schema", "id long, v variant", "--key", "id")
    lakeweir.run("alter", table, "--format", "both", "--property", f"{shreds}=true")
    want = dict(enumerate(VALUES if table.is_delta else VALUES[:3]))
    texts = pa.table({"id": list(want), "v": list(want.values())})
    spark.session.createDataFrame(texts).coalesce(1).createOrReplaceTempView("texts")
    with spark.settings(SHREDDING if table.is_delta else {}):
        spark.sql(f"INSERT INTO {name} SELECT id, parse_json(v) FROM texts")
    (file,) = data_files(table)
    assert "typed_value" in str(pq.ParquetFile(file).schema)

    if table.is_delta:
        assert "compact --all" in lakeweir.refuses(
            "sql", "INSERT INTO t (id) VALUES (9)", "--table", f"t={table}"
        )
        lakeweir.run("compact", table, "--all")
    lakeweir.run("load", table, "-", stdin='{"id":1,"v":[5]}\n')
    want = {n: exact(value) for n, value in (want | {1: "[5]"}).items()}
    assert ours(lakeweir, table) == sparks(spark, sides[0]) == sparks(spark, sides[1]) == want
    (features,) = spark.sql(f"DESCRIBE DETAIL {spark.name(sides[0])}")["tableFeatures"].to_pylist()
    assert "variantShredding" in features
