"""The notebooks run as tests. Those on real studies read the copies in ../shared."""

import os
from pathlib import Path

import pytest

STUDIES_DIRECTORY = Path(__file__).resolve().parents[2] / "shared/data/studies"
REAL_STUDY_NOTEBOOKS = {"3-diabimmune", "6-clusters-and-survival"}


def pytest_runtest_setup(item):
    if item.path.stem in REAL_STUDY_NOTEBOOKS:
        if not STUDIES_DIRECTORY.is_dir() and not os.environ.get("CRAMED_REQUIRE_SHARED"):
            pytest.skip("needs the outside data in ../shared/data")
        os.environ["CRAMED_DIABIMMUNE"] = str(STUDIES_DIRECTORY / "diabimmune/Infant.rda")
