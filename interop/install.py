#!/usr/bin/env python3
"""Installs what the tests, benchmarks and linters need into a cache folder.

    interop/install.py python      prints the folder of the Python environment's programs
    interop/install.py jars        prints the folder of Spark's Iceberg and Delta Lake jars
    interop/install.py kafka       prints the folder of a Kafka broker's jars
    interop/install.py unity       prints the folder of a Unity Catalog server's jars
    interop/install.py PROGRAM     prints the path of weed, temporal, initdb, golangci-lint, ...

The folder is $LAKEWEIR_CACHE, or else lakeweir in the user's cache folder. What is
there already, or on PATH, is not installed again. Needs only the standard library.
"""

import fcntl
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
CACHE = Path(
    os.environ.get("LAKEWEIR_CACHE")
    or Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "lakeweir")
).resolve()

PROGRAMS = {
    "azurite-blob": ("npm", "azurite@3.37.0"),
    "chdb": ("pip", "chdb==4.6.0"),
    "fake-gcs-server": ("go", "github.com/fsouza/fake-gcs-server@v1.56.1"),
    "golangci-lint": ("micromamba", "golangci-lint=2.12.2"),
    "initdb": ("micromamba", "postgresql=18"),
    "moto_server": ("pip", "moto[server,glue]==5.2.7"),
    "temporal": ("micromamba", "temporalio-cli=1.7.0"),
    "weed": ("micromamba", "seaweedfs=4.18"),
}


class MissingToolError(Exception):
    """Something cannot be installed without a tool that this machine lacks."""


def python() -> Path:
    """Returns the folder of the programs of a Python environment with requirements.txt."""
    requirements = ROOT / "interop/requirements.txt"

    def install(folder: Path) -> None:
        if not (folder / "bin/pip").exists():
            _run(sys.executable, "-m", "venv", folder)
        _run(folder / "bin/pip", "install", "--quiet", "--disable-pip-version-check", "-r", requirements)

    return once(CACHE / "python", requirements.read_text(), install) / "bin"


def jars() -> Path:
    """Returns a folder with the jars of pom.xml."""
    # Spark ships its own Scala, Hadoop and Parquet.
    return _maven("jars", "pom.xml", "-DincludeGroupIds=io.delta,io.unitycatalog,org.apache.iceberg")


def kafka() -> Path:
    """Returns a folder with the jars of a Kafka broker."""
    return _maven("kafka", "kafka.pom.xml")


def unity() -> Path:
    """Returns a folder with the jars of a Unity Catalog server."""
    return _maven("unity", "unity.pom.xml")


def spark_kafka() -> Path:
    """Returns a folder with the jars that Spark lacks for reading Kafka."""
    names = "spark-sql-kafka-0-10_2.13,spark-token-provider-kafka-0-10_2.13,kafka-clients,commons-pool2"
    return _maven("spark-kafka", "spark-kafka.pom.xml", f"-DincludeArtifactIds={names}")


def _maven(name: str, file: str, *flags: str) -> Path:
    pom = ROOT / "interop" / file

    def install(folder: Path) -> None:
        maven = _need("mvn", "install Maven and Java 17 or later, which the tests of Spark and Kafka need")
        shutil.rmtree(folder, ignore_errors=True)
        goal = "dependency:copy-dependencies"
        _run(maven, "-q", "-B", "-f", pom, goal, *flags, f"-DoutputDirectory={folder}")

    return once(CACHE / name, pom.read_text(), install)


def program(name: str) -> Path:
    """Returns a program from PATH, or else from the cache."""
    if found := shutil.which(name):
        return Path(found)
    return pinned(name)


def pinned(name: str) -> Path:
    """Returns a program in the version that PROGRAMS names."""
    installer, package = PROGRAMS[name]

    def install(folder: Path) -> None:
        if installer == "pip":
            _run(sys.executable, "-m", "venv", "--clear", folder)
            _run(folder / "bin/pip", "install", "--quiet", "--disable-pip-version-check", package)
            return
        tool = _need(installer, f"install it so that {package} can be fetched, or put {name} on PATH")
        shutil.rmtree(folder, ignore_errors=True)
        if installer == "micromamba":
            _run(tool, "create", "--yes", "--quiet", "--prefix", folder, "--channel", "conda-forge", package)
        elif installer == "npm":
            _run(tool, "install", "--global", "--silent", "--ignore-scripts", "--prefix", folder, package)
        else:
            _run("env", f"GOBIN={folder}/bin", tool, "install", package)

    # PostgreSQL will not run as root, and no other user can enter root's home.
    cache = Path("/var/cache/lakeweir") if name == "initdb" and os.geteuid() == 0 else CACHE
    return once(cache / re.split(r"[=@\[]", package)[0].rpartition("/")[2], package, install) / "bin" / name


def once(folder: Path, recipe: str, install: Callable[[Path], None]) -> Path:
    """Fills a folder, unless the same recipe has finished there."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    done = folder / ".installed"
    with Path(f"{folder}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not done.exists() or done.read_text() != recipe:
            print(f"preparing {folder}", file=sys.stderr)
            install(folder)
            done.write_text(recipe)
    return folder


def _need(tool: str, remedy: str) -> str:
    if found := shutil.which(tool):
        return found
    raise MissingToolError(f"{tool} is not on PATH; {remedy}")


def _run(*command: str | Path) -> None:
    subprocess.run(command, check=True, stdout=2)  # standard output is for the path alone


def main(names: list[str]) -> None:
    folders = {"python": python, "jars": jars, "kafka": kafka, "unity": unity}
    if not names or not set(names) <= folders.keys() | PROGRAMS.keys():
        sys.exit(__doc__)
    try:
        for name in names:
            print(folders[name]() if name in folders else program(name))
    except (MissingToolError, subprocess.CalledProcessError) as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main(sys.argv[1:])
