"""`--interaction` and `--effect-modifier`."""

import pandas as pd
from pytest import approx

import cramed_prob as cp


def test_tables_are_written_and_printed(invoke_cli, small_study, tables, roles, tmp_path):
    small_study[1].assign(sex=["F", "F", "M", "M"] * 30).to_csv(tables[1])
    options = "--interaction", "True", "--effect-modifier", "sex", "--bootstrap", 100
    output = invoke_cli("run", *tables, *roles, *options, "--out", tmp_path / "out").output
    assert output.count("M - F") >= 6 and "Mediated interaction" in output
    result = cp.load(tmp_path / "out" / "result.nc").result
    for name in ("interactions", "subgroups"):
        table = pd.read_csv(tmp_path / "out" / f"{name}.tsv", sep="\t")
        assert table["estimate"].tolist() == approx(getattr(result, name)["estimate"].tolist())


def test_invalid_interaction_is_refused(invoke_cli, tables, roles, tmp_path):
    run = invoke_cli("run", *tables, *roles, "--interaction", "yes", "--out", tmp_path / "out")
    assert run.exit_code != 0 and "must be auto, true or false" in run.output
