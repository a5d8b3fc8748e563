"""The corpus of files and tables that other software wrote. It is not part of the project."""

import os
from pathlib import Path

import pytest

from interop.install import ROOT

_PLACES = [folder / "shared/corpus" for folder in ROOT.parents]
CORPUS = Path(os.environ.get("LAKEWEIR_CORPUS") or next(filter(Path.is_dir, _PLACES), _PLACES[0]))


def corpus_cases(pattern: str) -> list[object]:
    """Returns a test parameter for each match, or one that skips if there is no corpus."""
    if not CORPUS.is_dir():
        return [
            pytest.param(None, marks=pytest.mark.skip(reason=f"no corpus at {CORPUS}; set LAKEWEIR_CORPUS"))
        ]
    matches = sorted(CORPUS.glob(pattern))
    if not matches:
        raise FileNotFoundError(f"nothing in {CORPUS} matches {pattern}")
    return [pytest.param(match, id=match.name) for match in matches]
