"""Flags that only a server can show to be honoured. The law of flags, in cmd/lakeweir, names them."""

import ssl
import subprocess
import urllib.error
import urllib.request
from pathlib import Path

import pytest

from interop.harness.cli import Lakeweir
from interop.harness.follow import Mirror, wait_for
from interop.harness.servers import accepts, free_ports


def guarded(folder: Path) -> tuple[int, list[object]]:
    """Gives a port, and the flags that serve it over TLS to the holder of a token."""
    (port,) = free_ports(1)
    key, certificate, token = folder / "key.pem", folder / "certificate.pem", folder / "token"
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
    names = ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", str(key), "-out", str(certificate)]
    subprocess.run(["openssl", *request.split(), *names], check=True, capture_output=True)
    token.write_text("secret")
    flags: list[object] = ["--tls-cert", certificate, "--tls-key", key, "--auth-token-file", token]
    return port, [f"--listen=127.0.0.1:{port}", *flags]


def assert_guarded(folder: Path, port: int) -> None:
    trusting = urllib.request.HTTPSHandler(
        context=ssl.create_default_context(cafile=folder / "certificate.pem")
    )
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}), trusting)
    url = f"https://127.0.0.1:{port}/v1/tables/none"
    wait_for(lambda: accepts(port))
    for token, status in (("secret", "404"), ("other", "401")):
        with pytest.raises(urllib.error.HTTPError, match=status) as answer:
            opener.open(urllib.request.Request(url, headers={"Authorization": f"Bearer {token}"}))
        answer.value.close()


def test_serve_takes_tls_and_a_token(lakeweir: Lakeweir, tmp_path: Path) -> None:
    port, flags = guarded(tmp_path)
    with lakeweir.start("serve", tmp_path / "lake", *flags) as process:
        try:
            assert_guarded(tmp_path, port)
        finally:
            process.terminate()


@pytest.mark.parametrize("table_format", ["iceberg-v3"])
def test_follow_takes_tls_a_token_and_a_definition(
    lakeweir: Lakeweir, mirror: Mirror, tmp_path: Path
) -> None:
    mirror.sql("CREATE TABLE t (id int PRIMARY KEY, v text)")
    definition = ["--format", "iceberg", "--format-version", "3", "--property", "a=b", "--sort-by", "v"]
    port, flags = guarded(tmp_path)
    with mirror.following(*flags, *definition):
        assert_guarded(tmp_path, port)
    info = lakeweir.json("info", mirror.table())
    assert (info["format_version"], info["properties"]["a"], info["sort_by"]) == (3, "b", "v")


def test_worker_takes_its_settings(lakeweir: Lakeweir, temporal: str) -> None:
    assert "nowhere" in lakeweir.refuses("worker", "--temporal", temporal, "--temporal-namespace", "nowhere")
    assert "tls" in lakeweir.refuses("worker", "--temporal", temporal, "--temporal-tls").lower()
    lakeweir.run("worker", "--temporal", temporal, "--tasks", 0, status=2)
