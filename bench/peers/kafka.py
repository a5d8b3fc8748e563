"""Spark's structured streaming, from a topic of JSON events into an Iceberg table."""

import json
import os
import sys
import time

from pyspark.sql import DataFrame, SparkSession

_COLUMNS = (
    "id long, seq long, at timestamp, user long, session string, kind string, country string,"
    " url string, agent string, amount double, paid boolean"
)
_MERGE = """
    MERGE INTO lake.events t
    USING (SELECT latest.* FROM (SELECT max_by(struct(*), seq) AS latest FROM batch GROUP BY id)) s
    ON t.id = s.id WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *"""


def backlog(address: str, root: str, jars: str, keyed: bool) -> None:
    """Takes all that the topic has as one batch. Starting Spark is off the clock."""
    os.environ.update(SPARK_LOCAL_IP="127.0.0.1", PYSPARK_PYTHON=sys.executable)
    settings: dict[str, str | int | float | bool | None] = {
        "spark.driver.memory": "3g",
        "spark.driver.extraClassPath": jars,
        "spark.ui.enabled": "false",
        "spark.sql.shuffle.partitions": 8,
        "spark.sql.extensions": "org.apache.iceberg.spark.extensions.IcebergSparkSessionExtensions",
        "spark.sql.catalog.lake": "org.apache.iceberg.spark.SparkCatalog",
        "spark.sql.catalog.lake.type": "hadoop",
        "spark.sql.catalog.lake.warehouse": root,
        "spark.sql.warehouse.dir": f"{root}/warehouse",
    }
    session = SparkSession.builder.master("local[*]").config(map=settings).getOrCreate()
    session.sql(f"CREATE TABLE lake.events ({_COLUMNS}) USING iceberg")
    started = time.monotonic()
    source = {"kafka.bootstrap.servers": address, "subscribe": "events", "startingOffsets": "earliest"}
    records = session.readStream.format("kafka").options(**source).load()
    rows = records.selectExpr(f"from_json(CAST(value AS string), '{_COLUMNS}') AS row").select("row.*")
    writer = rows.writeStream.option("checkpointLocation", f"{root}/checkpoint").trigger(availableNow=True)
    query = writer.foreachBatch(_merge).start() if keyed else writer.toTable("lake.events")
    query.awaitTermination()
    print(json.dumps({"call_seconds": time.monotonic() - started}))
    session.stop()


def _merge(batch: DataFrame, _: int) -> None:
    batch.createOrReplaceTempView("batch")
    batch.sparkSession.sql(_MERGE)
