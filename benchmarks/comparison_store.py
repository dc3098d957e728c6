"""Finished replicates on disk, one file each, so that an interrupted run can resume."""

import json
import os
import shutil
from pathlib import Path
from typing import Any

import pandas as pd


class ReplicateStore:
    """One record per replicate, at `directory/scenario/method/seed.json`."""

    def __init__(self, directory: Path) -> None:
        self._directory = directory

    def is_finished(self, scenario: str, method: str, seed: int) -> bool:
        """Return whether a record without an error exists; a failed replicate is retried."""
        path = self._get_path(scenario, method, seed)
        return path.is_file() and "error" not in json.loads(path.read_text())

    def save_record(self, record: dict[str, Any]) -> None:
        path = self._get_path(record["scenario"], record["method"], record["seed"])
        path.parent.mkdir(parents=True, exist_ok=True)
        temporary = path.with_suffix(f".{os.getpid()}.draft")
        temporary.write_text(json.dumps(record))
        temporary.replace(path)

    def delete_records(self, scenario: str, method: str) -> None:
        if (directory := self._directory / scenario / method).is_dir():
            shutil.rmtree(directory)

    def load_records(self) -> pd.DataFrame:
        paths = sorted(self._directory.glob("*/*/*.json"))
        return pd.DataFrame([json.loads(path.read_text()) for path in paths])

    def _get_path(self, scenario: str, method: str, seed: int) -> Path:
        return self._directory / scenario / method / f"{seed}.json"
