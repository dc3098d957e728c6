"""The split into presence and abundance, and effects on a risk, against known truths."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy.special import expit

import cramed_prob as cp

ABSENT_IN_EXPOSED = Path(__file__).parents[1] / "data" / "inputs" / "absent_in_exposed"
SAMPLE_COUNT = 20_000


@pytest.mark.parametrize("binary", [False, True])
def test_large_study_recovers_the_potential_outcomes(binary):
    """Most zeros of the first taxon are missed reads, and `age` confounds every path."""
    rng = np.random.default_rng(0)
    age = rng.normal(size=SAMPLE_COUNT)
    exposure = 1 * (0.5 * age + rng.logistic(size=SAMPLE_COUNT) > 0)
    uniform = rng.random((2, SAMPLE_COUNT))

    def draw_counts(for_presence, for_abundance):
        mean = np.exp(
            np.array([[0.3], [3]]) + [[0.8], [-0.5]] * np.atleast_2d(for_abundance) + age / 4
        )
        present = uniform < expit([[1], [-1]] + 1.2 * np.atleast_2d(for_presence) + age / 2)
        return rng.negative_binomial(3, 3 / (3 + mean)) * present

    def compute_mean(exposure, counts):
        linear = 0.5 * exposure + age / 2 + [0.8, 0.7] @ np.log1p(counts) - 2
        return expit(linear) if binary else linear

    counts = draw_counts(exposure, exposure)
    mean = compute_mean(exposure, counts)
    outcome = 1 * (rng.random(SAMPLE_COUNT) < mean) if binary else rng.normal(mean)
    metadata = pd.DataFrame({"t": exposure, "y": outcome, "age": age, "depth": 10**4})
    roles = {"exposure": "t", "outcome": "y", "covariates": ["age"], "depth": "depth"}
    table = pd.DataFrame(counts.T, columns=["rare", "common"])
    result = cp.mediate(table, metadata, **roles, scale="log", resamples=20, progress=False)

    unexposed = draw_counts(0, 0)
    cases = (0, unexposed), (1, unexposed), (1, draw_counts(0, 1)), (1, draw_counts(1, 1))
    expected = np.diff([compute_mean(*case).mean() for case in cases])
    actual = [result.effects["nde"], *result.table[["niea", "niep"]].sum()]
    assert actual == approx(expected, abs=0.015 if binary else 0.035)


@pytest.fixture(scope="module")
def absent_case():
    paths = ABSENT_IN_EXPOSED / "counts.tsv", ABSENT_IN_EXPOSED / "metadata.tsv"
    result = cp.mediate(*paths, exposure="smoker", outcome="bmi", progress=False)
    options = {"taxa": "Blautia", "progress": False}
    return result, cp.bootstrap(result, 100, **options), cp.sample_posterior(result, **options)


def test_no_output_splits_a_taxon_without_reads_in_one_group(absent_case):
    result, _, posterior = absent_case
    row = result.table.loc["Blautia"]
    assert row["selected"] and row["nie"] < -3
    assert row[["niea", "niep"]].isna().all()
    assert (row[["q_abundance", "q_presence"]] == 1).all()
    assert "not identified" in result.summary() and "no reads of 'Blautia'" in result.summary()
    rows = cp.intervals(*absent_case).query("taxon == 'Blautia'").set_index("effect")
    assert rows.loc[["niea", "niep"], ["estimate", "lower", "upper"]].isna().all(axis=None)
    assert (rows.loc["nie", "upper"] < 0).all()
    assert np.isnan(cp.posterior_summary(result, posterior).at["Blautia", "p_presence_larger"])


def test_report_and_saved_file_keep_an_unidentified_split(absent_case, tmp_path):
    result, bootstrap, posterior = absent_case
    cp.write_report(tmp_path / "report.html", result, bootstrap=bootstrap, posterior=posterior)
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "not identified" in page and ">nan<" not in page and "+nan" not in page
    cp.save(tmp_path / "result.nc", *absent_case)
    expected = cp.intervals(*absent_case)
    pd.testing.assert_frame_equal(cp.intervals(*cp.load(tmp_path / "result.nc")), expected)


def test_duplicate_mediator_has_its_effect_once_in_every_output(small_study, small_result):
    counts, metadata, _ = small_study
    counts = counts.assign(copy=counts["by_presence"] + (counts.index == "s1"))
    roles = {"exposure": "treated", "outcome": "weight", "depth": "reads", "progress": False}
    result = cp.mediate(counts, metadata, **roles)
    options = {"taxa": ["by_presence", "copy"], "progress": False}
    draws = cp.bootstrap(result, 200, **options), cp.sample_posterior(result, **options)
    rows = cp.intervals(result, *draws).query("effect == 'nie'").set_index("taxon")
    (copy,) = result.study.taxa[result.is_duplicate]
    original = rows.loc[result.table.at[copy, "duplicate_of"], ["estimate", "median"]]
    assert (rows.loc[copy, ["estimate", "lower", "upper"]] == 0).all(axis=None)
    expected = small_result.table.at["by_presence", "nie"]
    assert original.to_numpy() == approx(expected, rel=0.1)


def test_duplicate_mediator_has_no_effect_in_the_sensitivity_analysis(small_study):
    counts, metadata, _ = small_study
    counts = counts.assign(copy=counts["by_presence"] + (counts.index == "s1"))
    roles = {"exposure": "treated", "outcome": "weight", "depth": "reads", "progress": False}
    result = cp.mediate(counts, metadata, **roles)
    (copy,) = result.study.taxa[result.is_duplicate]
    original = result.table.at[copy, "duplicate_of"]
    nie = cp.sensitivity(result, draws=40, progress=False).table["nie"]
    assert np.isnan(nie[copy])
    assert nie[original] == approx(result.table.at[original, "nie"], rel=0.05)


def test_lasso_bootstrap_gives_no_effect_to_a_duplicate(small_study):
    counts, metadata, _ = small_study
    counts = counts.assign(copy=counts["by_presence"] + (counts.index == "s1"))
    roles = {"exposure": "treated", "outcome": "weight", "depth": "reads", "progress": False}
    procedure = cp.Procedure("calibrated", refit=False)
    result = cp.mediate(counts, metadata, procedure=procedure, **roles)
    (copy,) = result.study.taxa[result.is_duplicate]
    draws = cp.bootstrap(result, 60, taxa=copy, progress=False)
    assert (draws["nie"] == 0).all()
    assert float(draws["nde"].median()) == approx(result.effects["nde"], abs=0.3)
