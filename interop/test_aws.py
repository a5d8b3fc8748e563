"""AWS's catalogs: Glue as moto plays it, shared with pyiceberg, and signatures against botocore's."""

import json
import threading
import urllib.error
import urllib.request
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import boto3
import pyarrow as pa
import pytest
from botocore.auth import S3SigV4Auth, SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials
from pyiceberg.catalog.glue import GlueCatalog

from interop import install
from interop.harness.cli import Table
from interop.harness.readers import read_peer
from interop.harness.rows import assert_same_rows
from interop.harness.servers import accepts, free_ports, serving

KEYS = {"AWS_ACCESS_KEY_ID": "key", "AWS_SECRET_ACCESS_KEY": "not-a-real-secret", "AWS_REGION": "eu-west-1"}


@contextmanager
def answering(answer):
    """Yields the URL of a server that takes one request at a time."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            status, body = answer(self, self.rfile.read(int(self.headers.get("Content-Length", 0))))
            self.send_response(status)
            self.end_headers()
            self.wfile.write(body)

        def do_POST(self):
            self.do_GET()

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.socket.listen(64)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


@pytest.fixture(scope="module")
def glue():
    """A client of moto, behind the check of the version id that moto lacks."""
    (port,) = free_ports(1)
    moto = f"http://127.0.0.1:{port}"

    def client(url):
        key, secret, region = KEYS.values()
        return boto3.client(
            "glue", region, endpoint_url=url, aws_access_key_id=key, aws_secret_access_key=secret
        )

    direct = client(moto)

    def checked(request, body):
        if request.headers["X-Amz-Target"] == "AWSGlue.UpdateTable":
            update = json.loads(body)
            now = direct.get_table(DatabaseName=update["DatabaseName"], Name=update["TableInput"]["Name"])
            if now["Table"]["VersionId"] != update["VersionId"]:
                return 400, b'{"__type": "ConcurrentModificationException"}'
        try:
            with urllib.request.urlopen(urllib.request.Request(moto, body, dict(request.headers))) as reply:
                return reply.status, reply.read()
        except urllib.error.HTTPError as refusal:
            return refusal.code, refusal.read()

    command = [install.program("moto_server"), "-H", "127.0.0.1", "-p", port]
    with serving(command, lambda: accepts(port), KEYS), answering(checked) as url:
        yield client(url)


@pytest.fixture
def in_glue(lakeweir, glue, tmp_path):
    """lakeweir and pyiceberg on the same Glue, and the name of a database that it lacks."""
    env = {**KEYS, "AWS_ENDPOINT_URL_GLUE": glue.meta.endpoint_url, "LAKEWEIR_CATALOG": "glue:"}
    theirs = GlueCatalog("glue", client=glue, warehouse=f"file://{tmp_path}")
    return lakeweir.with_env({**env, "LAKEWEIR_WAREHOUSE": str(tmp_path)}), theirs, f"db_{uuid.uuid4().hex}"


def rows(ids, value):
    return pa.table({"id": pa.array(ids, pa.int64()), "v": [value] * len(ids)})


def test_glue_tables_pass_between_us_and_pyiceberg(in_glue, glue):
    lakeweir, catalog, database = in_glue
    ours, theirs = Table(f"{database}.ours", "iceberg-v2"), Table(f"{database}.theirs", "iceberg-v2")
    lakeweir.load(ours, rows([1, 2], "old"))
    catalog.create_table(str(theirs), rows([1], "old").schema).append(rows([1, 2], "old"))

    def columns(name):
        return glue.get_table(DatabaseName=database, Name=name)["Table"]["StorageDescriptor"]["Columns"]

    assert columns("ours") == columns("theirs")
    for table in ours, theirs:
        lakeweir.load(table, rows([2, 3], "new"), "--mode", "upsert", "--key", "id")
        catalog.load_table(str(table)).append(rows([4], "new"))
        lakeweir.run("compact", table)
        lakeweir.run("vacuum", table, "--retain", "0s", "--force")
        want = pa.concat_tables([rows([1], "old"), rows([2, 3, 4], "new")])
        assert_same_rows(catalog.load_table(str(table)).scan().to_arrow(), want)
        assert_same_rows(lakeweir.scan(table), want)
    assert lakeweir.json_lines("tables", database) == [{"table": str(ours)}, {"table": str(theirs)}]


def test_a_delta_table_in_glue_is_at_its_location(in_glue, glue):
    lakeweir, _, database = in_glue
    table = Table(f"{database}.t", "delta")
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: lakeweir.load(table, rows([n], "old")), range(8)))
    lakeweir.run("load", table, "-", "--mode", "upsert", "--key", "id", "--evolve", stdin="id,v,n\n0,new,1\n")
    known = glue.get_table(DatabaseName=database, Name="t")["Table"]["StorageDescriptor"]
    assert [column["Name"] for column in known["Columns"]] == ["id", "v", "n"]
    got = read_peer(Table(known["Location"].removeprefix("file:"), "delta")).select(["id", "v"])
    assert_same_rows(got, pa.concat_tables([rows([0], "new"), rows(range(1, 8), "old")]))


def test_a_catalog_signs_for_a_bucket_that_checks(lakeweir, s3):
    """The signer is botocore, and lakeweir has no key."""
    signer = S3SigV4Auth(Credentials(s3.key, s3.secret), "s3", s3.region)
    bucket = f"tables-{uuid.uuid4().hex[:8]}"
    s3.create_table_bucket(bucket)
    config = {"s3.endpoint": s3.endpoint, "s3.region": s3.region, "s3.remote-signing-enabled": "true"}

    def answer(request, body):
        if request.path.endswith("/sign"):
            asked = json.loads(body)
            headers = {name: values[0] for name, values in asked["headers"].items()}
            same = AWSRequest(asked["method"], asked["uri"], headers)
            signer.payload = lambda _: headers["X-Amz-Content-Sha256"]
            signer.add_auth(same)
            signed = {name: [value] for name, value in same.headers.items()}
            return 200, json.dumps({"uri": asked["uri"], "headers": signed}).encode()
        try:
            with urllib.request.urlopen(s3.catalog + request.path, body or None) as reply:
                return 200, json.dumps({**json.load(reply), "config": config}).encode()
        except urllib.error.HTTPError as refusal:
            return refusal.code, refusal.read()

    table = Table("a.t", "iceberg-v2")
    with answering(answer) as url:
        keyless = lakeweir.with_env({"LAKEWEIR_CATALOG": url, "LAKEWEIR_CATALOG_PREFIX": bucket})
        keyless.load(table, rows([1, 2], "a b+ü"), "--key", "id", "--partition-by", "v")
        keyless.load(table, rows([2], "new"))
        keyless.run("vacuum", table, "--retain", "0s", "--force")
        assert_same_rows(keyless.scan(table), pa.concat_tables([rows([1], "a b+ü"), rows([2], "new")]))
        signer = S3SigV4Auth(Credentials(s3.key, "wrong"), "s3", s3.region)
        assert "403" in keyless.refuses("scan", table)


def test_racing_processes_lose_no_append_in_glue(in_glue):
    lakeweir, catalog, database = in_glue
    table = Table(f"{database}.t", "iceberg-v2")
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda n: lakeweir.load(table, rows([n], "v")), range(200)))
    assert_same_rows(catalog.load_table(str(table)).scan().to_arrow(), rows(range(200), "v"))


def test_our_signatures_are_botocores(lakeweir, tmp_path):
    prefix = "arn%3Aaws%3As3tables%3Aeu-west-1%3A1%3Abucket%2Flake"
    compared = []

    def compare(request, body):
        signed = request.headers["Authorization"].split("SignedHeaders=")[1].split(",")[0].split(";")
        url = f"http://{request.headers['Host']}{request.path}"
        same = AWSRequest(request.command, url, {name: request.headers[name] for name in signed}, body)
        same.context["timestamp"] = request.headers["X-Amz-Date"]
        del same.headers["X-Amz-Content-Sha256"]
        same.headers["X-Amz-Content-Sha256"] = SigV4Auth(None, "", "").payload(same)
        signer = SigV4Auth(Credentials("key", KEYS["AWS_SECRET_ACCESS_KEY"]), "glue", "eu-west-1")
        theirs = signer.signature(signer.string_to_sign(same, signer.canonical_request(same)), same)
        compared.append((request.command, request.path, request.headers["Authorization"].endswith(theirs)))
        assert {"x-amz-security-token", "original-authorization", "x-note"} <= set(signed)
        if "/config" in request.path:
            return 200, json.dumps({"overrides": {"prefix": prefix}}).encode()
        if request.path.endswith("/tables") and body:
            return 403, b'{"message": "that is far enough"}'
        return (200 if body or "pageToken" in request.path else 404), b"{}"

    (tmp_path / "in.csv").write_text("größe + 5%,naïve\n1,2\n")
    name = "a b+c.ü%2F&=~*'"
    with answering(compare) as url:
        env = {
            **KEYS,
            "AWS_SESSION_TOKEN": "a/b+c=",
            "LAKEWEIR_CATALOG": url,
            "LAKEWEIR_CATALOG_TOKEN": "bearer",
        }
        flags = [
            "--catalog-sigv4",
            "glue",
            "--warehouse",
            "1:a/b c+d",
            "--catalog-header",
            "X-Note=two  spaces",
        ]
        lakeweir.with_env(env).run("tables", name, *flags)
        assert "far enough" in lakeweir.with_env(env).refuses(
            "load", f"{name}.t ?#", tmp_path / "in.csv", *flags
        )
    assert len(compared) >= 9 and [request for request in compared if not request[2]] == []
