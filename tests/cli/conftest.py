import os
import subprocess
import sys

import numpy as np
import pytest
from typer.testing import CliRunner

import cramed_prob as cp
from cramed_prob.cli import app

STUB_PAGE = "Content-Security-Policy\" content=\"default-src 'none' cramed-prob"


@pytest.fixture
def tables(small_study, tmp_path):
    """The paths of a count table and its metadata."""
    counts, metadata, _ = small_study
    counts.T.to_csv(tmp_path / "counts.tsv", sep="\t")
    site = np.where(metadata["treated"], np.resize(["b", "b", "c", "c"], 120), "a")
    metadata.assign(site=site, heavy=metadata["weight"] > 4).to_csv(tmp_path / "metadata.csv")
    return tmp_path / "counts.tsv", tmp_path / "metadata.csv"


@pytest.fixture
def roles():
    return ["--exposure", "treated", "--outcome", "weight", "--depth", "reads"]


@pytest.fixture
def invoke_cli():
    """Run the command in this process."""
    return lambda *arguments, charset="utf-8": CliRunner(charset).invoke(
        app, list(map(str, arguments)), catch_exceptions=False
    )


@pytest.fixture
def run_cli_process():
    """Run the command in a subprocess, after the Python statements in `setup`.

    A value of None in `environment` unsets the variable.
    """

    def run_process(*arguments, setup="pass", environment=None, **options):
        variables = os.environ | (environment or {})
        return subprocess.run(
            [sys.executable, "-c", f"{setup}\nimport cramed_prob.__main__", *arguments],
            env={name: str(value) for name, value in variables.items() if value is not None},
            encoding="cp1252",
            errors="replace",
            **{"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options,
        )

    return run_process


@pytest.fixture(scope="session")
def demo_run(tmp_path_factory):
    """The output directory and the stdout of one `cramed demo`."""
    directory = tmp_path_factory.mktemp("demo")
    arguments = ["demo", "--bootstrap=40", f"--out={directory}"]
    completed = CliRunner().invoke(app, arguments, catch_exceptions=False)
    assert completed.exit_code == 0
    return directory, completed.stdout


@pytest.fixture
def stub_report(monkeypatch):
    """Replace the report by a page that the command recognises as its own."""

    monkeypatch.setattr(cp, "write_report", lambda path, **_: path.write_text(STUB_PAGE))


@pytest.fixture
def stub_statements(small_result, tmp_path):
    """Statements that make a subprocess load `small_result` and write a stub as its report."""
    cp.save(path := tmp_path / "saved.nc", small_result)
    return (
        "import cramed_prob as cp\n"
        f"cp.mediate = lambda *_, **__: cp.load({str(path)!r}).result\n"
        f"cp.write_report = lambda path, **_: path.write_text({STUB_PAGE!r})\n"
    )
