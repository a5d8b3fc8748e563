"""Tables and inputs in buckets: S3 on SeaweedFS, and emulators of the other two clouds."""

import os
import subprocess

import pytest

from interop.harness import emulators
from interop.install import ROOT


@pytest.fixture(scope="module", params=["s3", "gs", "azblob"])
def cloud(request):
    """The URL of a bucket, and the environment that leads to it."""
    if request.param == "s3":
        yield "s3://lake", request.getfixturevalue("s3").env
    else:
        with emulators.gcs() if request.param == "gs" else emulators.azure() as env:
            yield f"{request.param}://lake", env


def test_the_store_keeps_its_contract(cloud):
    bucket, env = cloud
    env = {**os.environ, **env, "LAKEWEIR_TEST_BUCKET": bucket}
    command = ["go", "test", "-count=1", "-v", "./internal/store/objects", "-run=TestARealBucket"]
    result = subprocess.run(command, cwd=ROOT, env=env, capture_output=True, text=True)
    assert "--- PASS: TestARealBucket" in result.stdout, result.stdout + result.stderr
