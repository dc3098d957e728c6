"""The paper's designs: stated distributions and effects against large-sample estimates."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import optimize, stats

import cramed_prob as cp
from cramed_prob.simulate import paper_design

FAMILIES = ["zinb", "hurdle-nb", "hurdle-poisson"]


def test_taxon_roles_match_paper():
    study = paper_design(200, 400, seed=1)
    truth = study.truth
    assert study.mediators == [f"taxon{j}" for j in range(1, 6)]
    assert list(np.flatnonzero(truth["beta"])) == list(range(10))
    assert list(np.flatnonzero(truth["moved"])) == [*range(5), *range(10, 25)]
    assert truth.loc["taxon4", "niep"] == 0 == truth.loc["taxon5", "niea"]
    assert (study.counts == 0).to_numpy().mean() == pytest.approx(0.55, abs=0.04)
    assert (study.metadata["depth"] >= study.counts.sum(axis=1)).all()


def test_seed_determines_study():
    first, repeated, other = (paper_design(20, 30, seed=seed) for seed in (1, 1, 2))
    pd.testing.assert_frame_equal(first.counts, repeated.counts)
    pd.testing.assert_frame_equal(first.metadata, repeated.metadata)
    assert not first.counts.equals(other.counts)


@pytest.mark.parametrize("family", FAMILIES)
def test_true_effects_match_large_sample_estimates(family):
    study = paper_design(6000, 25, seed=2, family=family)
    exposure, beta = study.metadata["exposure"] == 1, study.truth["beta"]
    noise = study.metadata["outcome"] - 1 - study.nde * exposure - study.counts @ beta
    assert stats.kstest(noise, "norm").pvalue > 0.001
    contributions = (study.counts * beta).iloc[:, :10].groupby(exposure)
    estimate = contributions.mean().diff().iloc[1]
    standard_error = np.sqrt((contributions.sem() ** 2).sum())
    assert ((estimate - study.truth["nie"][:10]).abs() < 4 * standard_error).all()


@pytest.mark.parametrize("family", FAMILIES)
def test_counts_follow_family_distribution(family):
    study = paper_design(4000, 26, seed=3, family=family)
    depth = study.metadata["depth"].to_numpy()
    mean = depth / round(depth.min() / np.exp(7.1)) * np.exp(-7)  # undo the rescaling
    counts = study.counts.iloc[:, 5:10].to_numpy().T  # taxa that are not exposure-associated
    is_shallow = mean < 2
    zero_excess = (counts[:, is_shallow] == 0).mean() - (counts[:, ~is_shallow] == 0).mean()
    assert zero_excess > 0.05 if family == "zinb" else abs(zero_excess) < 0.03

    rng, phi_estimates = np.random.default_rng(0), []
    for taxon in counts:
        k, mu = taxon[taxon > 0], mean[taxon > 0]

        def compute_truncated_loss(log_phi, k=k, mu=mu):
            parameters = np.exp(log_phi), 1 / (1 + mu / np.exp(log_phi))
            return np.sum(stats.nbinom.logsf(0, *parameters) - stats.nbinom.logpmf(k, *parameters))

        phi = np.exp(optimize.minimize_scalar(compute_truncated_loss, bounds=(-4, 8)).x)
        distribution = stats.nbinom(phi, phi / (phi + mu))
        tail = distribution.sf(k) + rng.random(len(k)) * distribution.pmf(k)
        assert stats.kstest(tail / distribution.sf(0), "uniform").pvalue > 0.001
        phi_estimates.append(phi)
    assert min(phi_estimates) > 50 if family == "hurdle-poisson" else max(phi_estimates) < 15


def test_depth_per_cell_removes_correlation_between_taxa():
    per_sample, per_cell = (paper_design(1000, 50, per_cell=flag) for flag in (False, True))
    pairs = np.triu_indices(25, 1)
    assert per_sample.counts.iloc[:, 25:].corr().to_numpy()[pairs].mean() > 0.1
    assert abs(per_cell.counts.iloc[:, 25:].corr().to_numpy()[pairs].mean()) < 0.01
    assert "depth" not in per_cell.metadata


@pytest.mark.parametrize(
    ("confounding", "expected"),
    [
        (None, set()),
        ("A1", {"exposure-outcome"}),
        ("A2", {"taxa-outcome"}),
        ("A3", {"exposure-taxa"}),
        ("A4", {"exposure-outcome", "taxa-outcome", "exposure-taxa"}),
    ],
)
def test_confounding_induces_expected_associations(confounding, expected):
    study = paper_design(3000, 60, seed=4, confounding=confounding, strength=2)
    exposure = study.metadata["exposure"]
    noise = study.metadata["outcome"] - study.nde * exposure - study.counts @ study.truth["beta"]
    zero_proportion = (study.counts.iloc[:, 25:] == 0).mean(axis=1)  # among the null taxa
    adjusted_fit = sm.OLS(noise, sm.add_constant(np.c_[zero_proportion, exposure])).fit()
    p_values = {
        "exposure-outcome": stats.pearsonr(exposure, noise).pvalue,
        "exposure-taxa": stats.pearsonr(exposure, zero_proportion).pvalue,
        "taxa-outcome": adjusted_fit.pvalues.iloc[1],
    }
    assert {name for name, p in p_values.items() if p < 1e-4} == expected
    assert study.truth["nie"].isna().all() == (confounding is not None)


def test_score_computes_recall_precision_f1_and_fdr():
    study = paper_design(20, 25)
    scores = study.score(["taxon1", "taxon2", "taxon3", "taxon9"])
    assert_allclose(
        [scores[k] for k in ("recall", "precision", "f1", "fdr")], [0.6, 0.75, 2 / 3, 0.25]
    )
    assert study.score([]) == {"recall": 0, "precision": 1, "f1": 0, "fdr": 0}


@pytest.mark.parametrize(
    "options",
    [
        {"samples": 2},
        {"samples": 50.5},
        {"taxa": 24},
        {"seed": -1},
        {"family": "normal"},
        {"confounding": "A5"},
        {"strength": float("nan")},
    ],
    ids=str,
)
def test_invalid_parameter_raises(options):
    with pytest.raises(cp.InputError, match=next(iter(options))):
        paper_design(**options)
