"""Emulators of Google Cloud Storage and Azure Blob Storage. Each has a bucket named lake."""

import base64
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pyarrow import fs

from interop import install
from interop.harness.servers import accepts, free_ports, serving


@contextmanager
def gcs() -> Iterator[dict[str, str]]:
    """Yields the environment variables that lead to fake-gcs-server."""
    (port,) = free_ports(1)
    url = f"http://127.0.0.1:{port}"
    with tempfile.TemporaryDirectory() as seed:
        Path(seed, "lake").mkdir()
        command = [install.program("fake-gcs-server"), "-backend=memory", f"-data={seed}", "-scheme=http"]
        with serving(
            [*command, "-host=127.0.0.1", f"-port={port}", f"-external-url={url}"], lambda: accepts(port)
        ):
            yield {"STORAGE_EMULATOR_HOST": url}


@contextmanager
def azure() -> Iterator[dict[str, str]]:
    """Yields the environment variables that lead to Azurite."""
    (port,) = free_ports(1)
    account, key, address = "test", base64.b64encode(b"not a real key").decode(), f"127.0.0.1:{port}"
    command = [
        *(install.program("azurite-blob"), "--blobHost", "127.0.0.1", "--blobPort", port),
        *("--inMemoryPersistence", "--disableTelemetry", "--skipApiVersionCheck", "--silent"),
    ]
    with serving(command, lambda: accepts(port), {"AZURITE_ACCOUNTS": f"{account}:{key}"}):
        hosts = {f"{service}_storage_authority": address for service in ("blob", "dfs")}
        schemes = {f"{service}_storage_scheme": "http" for service in ("blob", "dfs")}
        fs.AzureFileSystem(account, account_key=key, **hosts, **schemes).create_dir("lake")
        yield {
            "AZURE_STORAGE_ACCOUNT": account,
            "AZURE_STORAGE_KEY": key,
            "AZURE_STORAGE_SERVICE_ENDPOINT": f"http://{address}/{account}",
            "AZURE_STORAGE_CONNECTION_STRING": "",
        }
