import inspect
import json
import re
import signal
import subprocess
import sys
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from studies import STUDY_OPTIONS, get_paths

import cramed_prob as cp
from cramed_prob.cli import commands
from cramed_prob.cli.output_files import is_generated_file
from cramed_prob.results.mediator_sets import build_mediator_sets


def read_taxa_table(directory):
    return pd.read_csv(directory / "taxa.tsv", sep="\t")


def test_run_writes_what_the_library_finds(
    invoke_cli, roles, tables, small_result, tmp_path, stub_report
):
    output_path = tmp_path / "new" / "out"
    completed = invoke_cli(
        "run", *tables, *roles, "--posterior", "--bootstrap", 40, "--out", output_path
    )
    assert completed.exit_code == 0
    table = read_taxa_table(output_path)
    assert list(table) == ["taxon", *small_result.table]
    np.testing.assert_allclose(table[["q", "nie"]], small_result.table[["q", "nie"]])
    saved = cp.load(output_path / "result.nc")
    written = pd.read_csv(output_path / "intervals.tsv", sep="\t")
    pd.testing.assert_frame_equal(written, cp.intervals(*saved))
    supplement = pd.read_csv(output_path / "supplement.tsv", sep="\t")
    pd.testing.assert_frame_equal(supplement, cp.build_supplement(*saved), rtol=1e-5)
    assert "by_presence" in completed.stdout


def test_several_outcomes_and_levels_replace_a_previous_run(
    invoke_cli, tables, tmp_path, stub_report
):
    stale = tmp_path / "intervals.tsv"
    stale.write_text("taxon\teffect\tmethod\testimate\tlower\tupper\tdraws\tfailed\n")
    question = ["--exposure", "site", "--reference", "a", "--outcome", "weight"]
    completed = invoke_cli(
        "run", *tables, *question, "--outcome", "heavy", "--quiet", "--out", tmp_path
    )
    assert (completed.exit_code, completed.stdout) == (0, "")
    assert read_taxa_table(tmp_path).groupby(["outcome", "contrast"]).ngroups == 4
    assert len(cp.load(tmp_path / "result.nc").result) == 4
    assert not stale.exists()


def test_demo_finds_true_mediators_and_prints_both_intervals(demo_run):
    directory, stdout = demo_run
    selected = set(read_taxa_table(directory).query("selected")["taxon"])
    assert len(selected & {f"taxon{number}" for number in range(1, 6)}) >= 3
    assert cp.read_counts(directory / "demo_counts.tsv").shape == (200, 100)
    assert "40 resamples used" in (directory / "report.html").read_text(encoding="utf-8")
    assert re.search(r"95% bootstrap +95% posterior\ntaxon\d +\S+( +\S+ to \S+){2}\n", stdout)


def test_run_writes_mediator_sets(
    invoke_cli, roles, tables, small_result, tmp_path, monkeypatch, stub_report
):
    sets = build_mediator_sets([["never_zero", "exposure_associated"]], [0.97], [1], [0.5], [2])
    monkeypatch.setattr(cp, "mediate", lambda *_, **__: replace(small_result, mediator_sets=sets))
    invoke_cli("run", *tables, *roles, "--out", tmp_path)
    written = pd.read_csv(tmp_path / "mediator_sets.tsv", sep="\t", converters={"taxa": json.loads})
    pd.testing.assert_frame_equal(written, sets)


def test_names_are_escaped_for_terminal_and_spreadsheet(
    invoke_cli, small_study, tables, roles, tmp_path, stub_report
):
    names = {"by_presence": "乳酸菌", "effect_on_outcome": "=SUM(A1)"}
    small_study[0].rename(columns=names).to_csv(tables[0], sep="\t")
    completed = invoke_cli("run", *tables, *roles, "--out", tmp_path, charset="cp1252")
    assert completed.exit_code == 0
    assert r"\u4e73\u9178\u83cc" in completed.stdout
    assert {"乳酸菌", "'=SUM(A1)"} <= set(read_taxa_table(tmp_path)["taxon"])


def test_outcome_table_skips_constant_column(
    invoke_cli, small_study, tables, tmp_path, stub_report
):
    table = np.exp(small_study[1][["weight"]]).assign(constant=0)
    table.to_csv(path := tmp_path / "metabolites.csv")
    options = ["--exposure=treated", "--outcome-table", path, "--outcome-transform=log"]
    with warnings.catch_warnings(action="always"):
        completed = invoke_cli("run", *tables, *options, "--out", tmp_path)
    assert completed.exit_code == 0 and "Warning: Skipped 'constant'" in completed.stderr
    study = cp.load(tmp_path / "result.nc").result["weight"].study
    np.testing.assert_allclose(study.outcome, small_study[1]["weight"])
    completed = invoke_cli("run", *tables, "--exposure=treated", "--out", tmp_path)
    assert completed.exit_code == 2 and "--outcome-table" in completed.stderr


def test_compare_writes_a_row_per_method_and_taxon(invoke_cli, roles, tables, tmp_path):
    completed = invoke_cli(
        "compare", *tables, *roles, "--method", "ikt", "--method", "cramed", "--out", tmp_path
    )
    table = pd.read_csv(tmp_path / "comparison.tsv", sep="\t")
    assert completed.exit_code == 0
    assert table["method"].value_counts().to_dict() == {"ikt": 5, "cramed": 5}
    assert is_generated_file(tmp_path / "comparison.tsv")


@pytest.mark.parametrize(
    ("options", "expected_text"),
    [
        (["--covariate", "height"], "height"),
        (["--procedure", "best"], "best"),
        (["--fdr", "5"], "fdr"),
        (["--jobs", "2", "--scheduler", "invalid://"], "jobs=2"),
        (["--bootstrap", "10"], "at least 40"),
    ],
)
def test_bad_input_gives_one_message_and_no_directory(
    invoke_cli, roles, tables, tmp_path, options, expected_text
):
    completed = invoke_cli("run", *tables, *roles, *options, "--out", tmp_path / "out")
    assert (completed.exit_code, completed.stdout) == (2, "")
    assert expected_text in completed.stderr
    assert completed.stderr.count("\n") == 1
    assert not (tmp_path / "out").exists()


def test_repeated_samples_stop_the_run_until_the_subject_is_named(
    invoke_cli, shared, tmp_path, stub_report
):
    question = STUDY_OPTIONS["diabimmune"]
    options = ["--exposure", question["exposure"], "--outcome", question["outcome"]]
    options.append("--min-prevalence=0.9")
    completed = invoke_cli("run", *get_paths("diabimmune"), *options, "--out", tmp_path)
    assert completed.exit_code == 2
    assert "infant" in completed.stderr
    completed = invoke_cli(
        "run", *get_paths("diabimmune"), *options, "--subject", "infant", "--out", tmp_path
    )
    assert completed.exit_code == 0
    assert len(cp.load(tmp_path / "result.nc").result.study.samples) == 40


@pytest.mark.parametrize(("command", "function"), [("run", "mediate"), ("compare", "compare")])
def test_missing_values_are_passed_as_text(
    invoke_cli, roles, tables, tmp_path, monkeypatch, command, function
):
    received_values = []

    def record_options(*_, **options):
        received_values.append(options.get("missing_values"))
        raise cp.InputError("recorded")

    monkeypatch.setattr(cp, function, record_options)
    for options in ([], ["--missing-values", "-999", "--missing-values", "unknown"]):
        invoke_cli(command, *tables, *roles, *options, "--out", tmp_path)
    per_column = [f"--missing-values={value}" for value in ("smoker=9", "dose=", "=<=0")]
    invoke_cli(command, *tables, *roles, *per_column, "--out", tmp_path)
    assert received_values == [None, ["-999", "unknown"], [{"smoker": "9"}, {"dose": ""}, "<=0"]]


def test_every_flag_that_an_input_error_advises_exists():
    package = Path(cp.__file__).parent
    paths = [*package.glob("io/**/*.py"), *package.glob("study/*.py")]
    text = "".join(path.read_text(encoding="utf-8") for path in paths)
    advised = {flag.replace("-", "_") for flag in re.findall(r"\(--([a-z-]+)", text)}
    assert {"label", "orientation"} <= advised
    for function in (cp.mediate, cp.mediate_many, cp.compare, commands.run, commands.compare):
        assert advised <= set(inspect.signature(function).parameters)


@pytest.mark.parametrize(
    ("command", "function", "documented_function"),
    [("run", "mediate", "mediate_many"), ("compare", "compare", "compare")],
)
def test_every_library_option_of_the_command_is_forwarded(
    invoke_cli, roles, tables, tmp_path, monkeypatch, command, function, documented_function
):
    library_names = set(inspect.signature(getattr(cp, documented_function)).parameters)
    command_names = set(inspect.signature(getattr(commands, command)).parameters)
    command_names |= {f"{name}s" for name in command_names}
    received_names = {"counts", "metadata", "outcomes", "outcome_table"}

    def record_options(*_, **options):
        received_names.update(options)
        raise cp.InputError("recorded")

    monkeypatch.setattr(cp, function, record_options)
    invoke_cli(command, *tables, *roles, "--missing-values=9", "--out", tmp_path)
    assert library_names & command_names <= received_names


def test_sigint_during_the_bootstrap_keeps_the_selection(stub_statements, roles, tables, tmp_path):
    # A test runner may pass an ignored SIGINT to its subprocesses.
    start = "from signal import *; signal(SIGINT, default_int_handler); import cramed_prob.__main__"
    command = [sys.executable, "-c", stub_statements + start, "run", *tables, *roles]
    command += ["--out", tmp_path / "out", "--bootstrap=100000"]
    with subprocess.Popen(
        command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
    ) as process:
        assert any("Bootstrap" in line for line in process.stderr)
        process.send_signal(signal.SIGINT)
        stderr = process.stderr.read()
    assert process.returncode == 130
    assert stderr.endswith(
        ": selection (result.nc, taxa.tsv, supplement.tsv, mediator_sets.tsv).\n"
    )
    assert {path.name for path in (tmp_path / "out").iterdir()} == {
        "result.nc",
        "taxa.tsv",
        "supplement.tsv",
        "mediator_sets.tsv",
    }
