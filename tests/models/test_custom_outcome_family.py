"""The example of docs/extending.md, run as a user would: from a file outside the package."""

import re
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from pytest import approx

import cramed_prob as cp

PAGE = Path(__file__).parents[2] / "docs" / "extending.md"
SAMPLE_COUNT, TAXON_COUNT = 150, 20
ROLES = {"exposure": "smoker", "outcome": "butyrate", "progress": False}


@pytest.fixture(scope="module")
def example(tmp_path_factory):
    """The page's variables, and the true effects. `taxon0` is the only mediator."""
    rng = np.random.default_rng(0)

    def draw_counts(smoker):
        means = np.full((len(smoker), TAXON_COUNT), 50.0)
        means[:, 0] *= np.where(smoker, 4, 1)
        return rng.negative_binomial(3, 3 / (3 + means))

    def compute_mean(smoker, counts):
        return np.exp(0.3 * smoker + np.log1p(counts[:, :2]) @ [0.6, -0.5])

    smoker = np.arange(SAMPLE_COUNT) % 2
    counts = np.column_stack([draw_counts(smoker), np.zeros(SAMPLE_COUNT, int)])
    counts[:, -1] = 10**5 - counts.sum(1)  # equal depths
    butyrate = rng.gamma(8, compute_mean(smoker, counts) / 8)
    variables = {
        "counts": pd.DataFrame(counts).add_prefix("taxon"),
        "metadata": pd.DataFrame({"smoker": smoker, "butyrate": butyrate}),
    }
    unexposed, exposed = (draw_counts(np.full(50_000, value)) for value in (0, 1))
    cases = (0, unexposed), (1, unexposed), (1, exposed)
    nde, nie = np.diff([compute_mean(*case).mean() for case in cases])

    family_source, usage = re.findall(r"```python\n(.*?)```", PAGE.read_text("utf-8"), re.DOTALL)
    directory = tmp_path_factory.mktemp("user")
    (directory / "gamma_family.py").write_text(family_source, "utf-8")
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(directory)
        exec(usage, variables)
        yield variables | {"truth": {"nde": nde, "nie": nie, "nie_total": nie, "total": nde + nie}}
    del sys.modules["gamma_family"]


def test_selection_and_both_intervals_recover_the_truth(example):
    assert example["result"].mediators == ["taxon0"]
    table = example["table"].query("effect in ['nie', 'nde', 'nie_total', 'total']")
    truth = table["effect"].map(example["truth"])
    assert set(table["method"]) == {"bootstrap", "posterior"}
    assert (abs(table["median"] - truth) < 0.75 * (table["upper"] - table["lower"])).all()
    assert (table.query("effect == 'nie'")["lower"] > 0).all()
    assert cp.diagnostics(example["idata"])["converged"].all()
    assert example["idata"]["posterior"]["shape"].median() == approx(8, rel=0.3)


@pytest.mark.filterwarnings("ignore:The log link|The Log link")
def test_coefficients_and_errors_match_statsmodels(example):
    result = example["result"]
    fit, study = result.outcome_fit, result.study
    levels = (
        np.log1p(study.counts[fit.taxa].T) if result.scale == "log" else study.counts[fit.taxa].T
    )
    x = sm.add_constant(np.column_stack([study.exposure, levels]))
    family = sm.families.Gamma(sm.families.links.Log())
    expected = sm.GLM(study.outcome, x, family).fit(cov_type="HC0")
    assert fit.coef == approx(expected.params, abs=0.02 * expected.bse.max())
    z = fit.standardised.coef / np.linalg.norm(fit.standardised.influence, axis=1)
    assert z[1:] == approx(expected.tvalues[1:], rel=0.08, abs=0.02)


@pytest.mark.filterwarnings("ignore:The posterior has not converged")
def test_taxon_outside_the_model_gets_draws_of_its_own(example):
    result = example["result"]
    taxon = result.table.index[~result.in_model][0]
    options = {"taxa": taxon, "progress": False}
    idata = cp.sample_posterior(result, draws=100, predictive=True, **options)
    expected = cp.bootstrap(result, 400, **options)["nie"].std().item()
    assert idata["posterior"]["nie"].std().item() == approx(expected, rel=0.4)
    assert (idata["posterior_predictive"]["outcome"] > 0).all()


def test_saved_file_needs_the_family_registered(example, tmp_path, monkeypatch):
    result = example["result"]
    cp.save(tmp_path / "result.nc", result)
    with pytest.raises(cp.InputError, match="'gamma' is not registered"):
        cp.load(tmp_path / "result.nc")
    monkeypatch.setitem(cp.OUTCOME_FAMILIES, "gamma", example["GammaFamily"]())
    assert cp.load(tmp_path / "result.nc").result.summary() == result.summary()


def test_report_says_that_sensitivity_does_not_apply(example, tmp_path):
    cp.write_report(tmp_path / "report.html", example["result"], posterior=example["idata"])
    assert "Not assessed" in (tmp_path / "report.html").read_text("utf-8")


def test_invalid_uses_are_refused(example):
    counts, metadata, family = example["counts"], example["metadata"], example["GammaFamily"]()
    with pytest.raises(cp.InputError, match="does not allow the value -1"):
        cp.mediate(
            counts, metadata.assign(butyrate=np.arange(-1, 149)), **ROLES, outcome_family=family
        )
    with pytest.raises(cp.InputError, match="'bernoulli' does not allow"):
        cp.mediate(counts, metadata, **ROLES, outcome_family="bernoulli")
    with pytest.raises(cp.InputError, match="procedure='paper'"):
        cp.mediate(counts, metadata, **ROLES, outcome_family=family, procedure="paper")
    with pytest.raises(cp.InputError, match="outcome_family is 'gama'"):
        cp.mediate(counts, metadata, **ROLES, outcome_family="gama")
    family.name = "normal"
    with pytest.raises(cp.InputError, match="its own name"):
        cp.mediate(counts, metadata, **ROLES, outcome_family=family)
