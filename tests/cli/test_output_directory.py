"""Inputs are never replaced, finished stages are kept, and files of two runs never coexist."""

import os
import shutil
import signal
import warnings
from pathlib import Path

import pandas as pd
import pytest
import xarray as xr

import cramed_prob as cp
from cramed_prob.cli.output_files import ALL_NAMES, is_generated_file

SELECTION_FILES = {"result.nc", "taxa.tsv", "supplement.tsv", "mediator_sets.tsv"}


def read_files(directory):
    return {path.name: path.read_bytes() for path in directory.iterdir()}


def list_names(directory):
    return {path.name for path in directory.iterdir()}


def make_failing_function(error):
    def raise_error(*_, **__):
        raise error

    return raise_error


@pytest.fixture
def forbid_analysis(monkeypatch):
    for name in ("mediate", "compare"):
        monkeypatch.setattr(cp, name, make_failing_function(AssertionError("analysis started")))


@pytest.fixture(scope="module")
def small_draws(small_result):
    options = {"taxa": "by_presence", "progress": False}
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        posterior = cp.sample_posterior(small_result, draws=20, chains=2, **options)
    return cp.bootstrap(small_result, 40, **options), posterior


@pytest.fixture(autouse=True)
def reuse_analysis(monkeypatch, small_result, small_draws, demo_run, stub_report):
    """These tests concern the files, so every run gets the same result and draws."""
    monkeypatch.setattr(cp, "mediate", lambda *_, **__: small_result)
    monkeypatch.setattr(cp, "bootstrap", lambda *_, **__: small_draws[0])
    monkeypatch.setattr(cp, "sample_posterior", lambda *_, **__: small_draws[1])


@pytest.fixture
def demo_directory(demo_run):
    return demo_run[0]


@pytest.fixture
def previous_run(demo_directory, tmp_path):
    """An output directory with every file that `cramed` writes."""
    directory = shutil.copytree(demo_directory, tmp_path / "out")
    (directory / "comparison.tsv").write_text("method\ttaxon\tq\tselected\n")
    (directory / "interactions.tsv").write_text("taxon\teffect\testimate\tp_interaction\n")
    (directory / "subgroups.tsv").write_text("taxon\teffect\tsubgroup\testimate\tlower\tupper\n")
    with (directory / "mediator_sets.tsv").open("a") as file:
        file.write('["a", "b"]\t1\t1\t1\t1\n')
    assert list_names(directory) == set(ALL_NAMES)
    return directory


def test_outcome_table_is_never_overwritten(invoke_cli, tables, roles, previous_run):
    options = ["--outcome-table", previous_run / "taxa.tsv", "--out", previous_run]
    assert "would overwrite the input" in invoke_cli("run", *tables, *roles, *options).stderr


@pytest.mark.parametrize("role", ["counts", "metadata", "taxonomy"])
@pytest.mark.parametrize(
    ("command", "name"),
    [
        ("run", "taxa.tsv"),
        ("run", "intervals.tsv"),
        ("run", "result.nc"),
        ("run", "report.html"),
        ("compare", "comparison.tsv"),
    ],
)
def test_input_is_never_overwritten(
    invoke_cli, tables, roles, previous_run, forbid_analysis, command, name, role
):
    before = read_files(previous_run)
    paths = {"counts": tables[0], "metadata": tables[1], "taxonomy": tables[0]}
    paths[role] = previous_run / name
    options = ["--taxonomy", paths["taxonomy"], "--out", previous_run]
    if command == "run":
        options.append("--posterior")
    completed = invoke_cli(command, paths["counts"], paths["metadata"], *roles, *options)
    assert completed.exit_code == 2
    assert "would overwrite the input" in completed.stderr
    assert read_files(previous_run) == before


@pytest.mark.parametrize(
    "alias",
    ["relative", "home", "hard_link", "input_symlink", "output_symlink", "directory", "case"],
)
def test_input_is_recognised_under_another_path(
    invoke_cli, tables, roles, tmp_path, monkeypatch, forbid_analysis, alias
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    Path("data").mkdir()
    counts, output_path, target = tables[0], "data", tmp_path / "data" / "taxa.tsv"
    if alias == "hard_link":
        target.hardlink_to(counts)
    elif alias == "output_symlink":
        target.symlink_to(counts)
    else:
        counts = counts.rename(target)
    if alias == "relative":
        counts, output_path = "data/taxa.tsv", "missing/../data"
    elif alias == "home":
        counts = "~/data/taxa.tsv"
    elif alias == "input_symlink":
        (counts := Path("link.tsv")).symlink_to(target)
    elif alias == "directory":
        (output_path := Path("link")).symlink_to("data")
    elif alias == "case" and not (counts := Path("DATA/Taxa.tsv")).exists():
        pytest.skip("requires a case-insensitive file system")
    completed = invoke_cli("run", counts, tables[1], *roles, "--out", output_path)
    assert completed.exit_code == 2
    assert "would overwrite the input" in completed.stderr


@pytest.mark.parametrize("name", ALL_NAMES)
def test_user_file_with_an_output_name_is_rejected_before_the_analysis(
    invoke_cli, tables, roles, tmp_path, forbid_analysis, name
):
    (tmp_path / name).write_text("taxon\tnotes\n")
    command = ["compare", *tables, *roles] if name == "comparison.tsv" else ["demo"]
    completed = invoke_cli(*command, "--out", tmp_path)
    assert completed.exit_code == 2
    assert f"{name}' exists and is not an output of cramed" in completed.stderr
    assert (tmp_path / name).read_text() == "taxon\tnotes\n"


def test_other_netcdf_file_is_not_an_output(tmp_path):
    xr.Dataset({"temperature": ("day", [1.0])}).to_netcdf(tmp_path / "result.nc", engine="h5netcdf")
    assert not is_generated_file(tmp_path / "result.nc")


def test_user_files_that_the_command_does_not_write_are_kept(invoke_cli, tables, roles, tmp_path):
    names = ["intervals.tsv", "comparison.tsv", "demo_counts.tsv", "demo_metadata.tsv"]
    for name in names:
        (tmp_path / name).write_text("sample\ttaxon\n")
    assert invoke_cli("run", *tables, *roles, "--out", tmp_path).exit_code == 0
    assert {(tmp_path / name).read_text() for name in names} == {"sample\ttaxon\n"}


def test_user_file_created_during_the_run_is_kept(invoke_cli, tables, roles, tmp_path, monkeypatch):
    def write_report(path, result):
        path.write_text("report")
        (tmp_path / "report.html").write_text("notes")

    monkeypatch.setattr(cp, "write_report", write_report)
    assert invoke_cli("run", *tables, *roles, "--out", tmp_path).exit_code == 2
    assert (tmp_path / "report.html").read_text() == "notes"


def test_demo_tables_are_kept_when_they_are_the_inputs(invoke_cli, previous_run):
    inputs = [previous_run / "demo_counts.tsv", previous_run / "demo_metadata.tsv"]
    options = ["--exposure=exposure", "--outcome=outcome", "--depth=depth", "--out", previous_run]
    completed = invoke_cli("run", *inputs, *options)
    assert completed.exit_code == 0
    removed = ["intervals.tsv", "interactions.tsv", "subgroups.tsv", "comparison.tsv"]
    assert f"Removed the previous run's {', '.join(removed)}\n" in completed.stdout
    assert list_names(previous_run) == set(ALL_NAMES) - set(removed)


def test_compare_does_not_remove_an_analysis(invoke_cli, tables, roles, previous_run):
    before = read_files(previous_run)
    completed = invoke_cli("compare", *tables, *roles, "--method=ikt", "--out", previous_run)
    assert completed.exit_code == 2
    assert "result.nc of another analysis" in completed.stderr
    assert read_files(previous_run) == before


@pytest.mark.parametrize(
    ("error", "exit_code", "function", "expected_stages", "expected_files"),
    [
        (KeyboardInterrupt, 130, "bootstrap", "selection", SELECTION_FILES),
        (cp.InputError, 2, "intervals", "selection, bootstrap", SELECTION_FILES),
        (
            MemoryError,
            2,
            "sample_posterior",
            "selection, bootstrap",
            {*SELECTION_FILES, "intervals.tsv"},
        ),
    ],
)
def test_failure_keeps_the_finished_stages(
    invoke_cli,
    tables,
    roles,
    previous_run,
    monkeypatch,
    error,
    exit_code,
    function,
    expected_stages,
    expected_files,
):
    monkeypatch.setattr(cp, function, make_failing_function(error()))
    options = ["--bootstrap=40", "--posterior", "--quiet", "--out", previous_run]
    completed = invoke_cli("run", *tables, *roles, *options)
    assert completed.exit_code == exit_code
    assert f"Saved in {str(previous_run)!r}: {expected_stages} (" in completed.stderr
    assert list_names(previous_run) == expected_files
    saved = cp.load(previous_run / "result.nc")
    assert "by_presence" in saved.result.table.index
    assert (saved.bootstrap is not None) == ("bootstrap" in expected_stages)


def test_report_failure_keeps_all_draws_and_removes_the_previous_report(
    invoke_cli, tables, roles, previous_run, monkeypatch
):
    monkeypatch.setattr(cp, "write_report", make_failing_function(RuntimeError()))
    options = ["--bootstrap=40", "--posterior", "--out", previous_run]
    with pytest.raises(RuntimeError, match=r"Saved in .*: selection, bootstrap, posterior \("):
        invoke_cli("run", *tables, *roles, *options)
    assert list_names(previous_run) == {*SELECTION_FILES, "intervals.tsv"}
    intervals = pd.read_csv(previous_run / "intervals.tsv", sep="\t")
    pd.testing.assert_frame_equal(intervals, cp.intervals(*cp.load(previous_run / "result.nc")))


@pytest.mark.parametrize("target", ["cramed_prob.mediate", "pandas.DataFrame.to_csv"])
def test_failure_before_the_selection_is_saved_keeps_the_previous_run(
    invoke_cli, tables, roles, previous_run, monkeypatch, target
):
    before = read_files(previous_run)
    monkeypatch.setattr(target, make_failing_function(KeyboardInterrupt()))
    completed = invoke_cli("run", *tables, *roles, "--quiet", "--out", previous_run)
    assert (completed.exit_code, completed.stderr) == (130, "Interrupted. Nothing was saved.\n")
    assert read_files(previous_run) == before


def test_directory_holds_one_run_at_every_rename(
    invoke_cli, tables, roles, previous_run, monkeypatch
):
    """A process can be killed between any two file operations."""
    previous_files, states, replace = read_files(previous_run), [], Path.replace

    def record_state(source, target):
        replace(source, target)
        paths = [path for path in previous_run.iterdir() if path.is_file()]
        states.append({path.read_bytes() == previous_files[path.name] for path in paths})

    monkeypatch.setattr(Path, "replace", record_state)
    completed = invoke_cli("run", *tables, *roles, "--bootstrap=40", "--out", previous_run)
    assert completed.exit_code == 0
    assert {frozenset(state) for state in states} == {frozenset([True]), frozenset([False])}


def test_interrupt_during_the_replacement_is_deferred(
    invoke_cli, tables, roles, previous_run, monkeypatch
):
    unlink = Path.unlink

    def interrupt_removal(path, **options):
        unlink(path, **options)
        if path == previous_run / "report.html":
            signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr(Path, "unlink", interrupt_removal)
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        completed = invoke_cli("run", *tables, *roles, "--out", previous_run)
    finally:
        signal.signal(signal.SIGINT, handler)
    assert completed.exit_code == 130
    assert list_names(previous_run) == SELECTION_FILES
    assert "by_presence" in (previous_run / "taxa.tsv").read_text()


def test_files_of_a_concurrent_run_are_not_mixed_in(
    invoke_cli, tables, roles, demo_directory, tmp_path, monkeypatch
):
    output_path, bootstrap = tmp_path / "out", cp.bootstrap

    def replace_outputs(*arguments, **options):
        shutil.copytree(demo_directory, output_path, dirs_exist_ok=True)
        return bootstrap(*arguments, **options)

    monkeypatch.setattr(cp, "bootstrap", replace_outputs)
    completed = invoke_cli("run", *tables, *roles, "--bootstrap=40", "--out", output_path)
    assert completed.exit_code == 2
    assert "Another process replaced" in completed.stderr
    assert "Saved in" not in completed.stderr
    assert read_files(output_path) == read_files(demo_directory)


def test_tilde_in_out_is_expanded(invoke_cli, tables, roles, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    assert invoke_cli("run", *tables, *roles, "--out=~/x").exit_code == 0
    assert list_names(tmp_path / "home" / "x") == {*SELECTION_FILES, "report.html"}
    assert not os.path.lexists("~")


@pytest.mark.parametrize(
    "output_path",
    ["counts.tsv", "counts.tsv/out", "new/" + "x" * 300, "loop", "~no-such-user/x"],
    ids=lambda path: path[:20],
)
def test_unusable_out_is_rejected_before_the_analysis(
    invoke_cli, tables, roles, tmp_path, monkeypatch, forbid_analysis, output_path
):
    monkeypatch.chdir(tmp_path)
    Path("loop").symlink_to("loop")
    before = list_names(tmp_path)
    completed = invoke_cli("run", *tables, *roles, "--out", output_path)
    assert (completed.exit_code, completed.stderr.count("\n")) == (2, 1)
    assert output_path in completed.stderr
    assert list_names(tmp_path) == before
