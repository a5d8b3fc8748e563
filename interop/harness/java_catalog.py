"""A REST catalog whose commits are judged by Iceberg's Java library, inside Spark's JVM."""

import json
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlparse

from py4j.protocol import Py4JJavaError
from pyspark.errors.exceptions.captured import CapturedException

from interop.harness.spark import Spark

_STATUS = {
    "NoSuchTableException": 404,
    "NoSuchNamespaceException": 404,
    "AlreadyExistsException": 409,
    "CommitFailedException": 409,
}


class _Catalog:
    """Answers the requests that reading and writing one table take."""

    def __init__(self, spark: Spark, warehouse: Path) -> None:
        jvm: Any = spark.session._jvm
        self.iceberg = jvm.org.apache.iceberg
        self.handlers = self.iceberg.rest.CatalogHandlers
        self.inner = self.iceberg.inmemory.InMemoryCatalog()
        self.inner.initialize("java", {"warehouse": str(warehouse)})

    def answer(self, path: list[str], body: str) -> str:
        match path:
            case ["config"]:
                return '{"defaults": {}, "overrides": {}}'
            case ["namespaces"]:
                self.inner.createNamespace(self._namespace(*json.loads(body)["namespace"]))
                return body
            case ["namespaces", namespace]:
                self.inner.loadNamespaceMetadata(self._namespace(namespace))
                return "{}"
            case ["namespaces", namespace, "tables"]:
                table = self._create(self._namespace(namespace), json.loads(body))
            case ["namespaces", namespace, "tables", name] if body:
                request = self.iceberg.rest.requests.UpdateTableRequestParser.fromJson(body)
                table = self.handlers.updateTable(self.inner, self._name(namespace, name), request)
            case _:
                everything = getattr(self.iceberg.rest, "RESTCatalogProperties$SnapshotMode").ALL
                table = self.handlers.loadTable(self.inner, self._name(path[1], path[3]), everything)
        return str(self.iceberg.rest.responses.LoadTableResponseParser.toJson(table))

    def _name(self, namespace: str, name: str) -> Any:
        return self.iceberg.catalog.TableIdentifier.parse(f"{namespace}.{name}")

    def _namespace(self, name: str) -> Any:
        return self._name(name, "any").namespace()

    def _create(self, namespace: Any, body: dict[str, Any]) -> Any:
        schema = self.iceberg.SchemaParser.fromJson(json.dumps(body["schema"]))
        request = (
            self.iceberg.rest.requests.CreateTableRequest.builder()
            .withName(body["name"])
            .withSchema(schema)
            .withPartitionSpec(
                self.iceberg.PartitionSpecParser.fromJson(schema, json.dumps(body["partition-spec"]))
            )
            .withWriteOrder(self.iceberg.SortOrderParser.fromJson(schema, json.dumps(body["write-order"])))
            .setProperties(body["properties"])
            .stageCreate()
        )
        return self.handlers.stageTableCreate(self.inner, namespace, request.build())


@contextmanager
def serve(spark: Spark, warehouse: Path, before: Callable[[Any, str], None] | None = None) -> Iterator[str]:
    """Yields the catalog's URL. before is given the catalog and the body of each request."""
    catalog, one_at_a_time = _Catalog(spark, warehouse), threading.Lock()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
            path = [unquote(part) for part in urlparse(self.path).path.split("/")[2:]]
            try:
                if before:
                    before(catalog, body)
                with one_at_a_time:
                    status, answer = 200, catalog.answer(path, body)
            except (Py4JJavaError, CapturedException) as error:
                message = str(getattr(error, "java_exception", error))
                status = next((code for kind, code in _STATUS.items() if kind in message), 400)
                answer = json.dumps({"error": {"message": message, "type": "Error", "code": status}})
            self.send_response(status)
            self.end_headers()
            self.wfile.write(answer.encode())

        def do_POST(self) -> None:
            self.do_GET()

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
