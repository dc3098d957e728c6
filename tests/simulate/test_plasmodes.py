"""Plasmodes: stated effects against large-sample estimates."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import stats

import cramed_prob as cp
from cramed_prob.simulate import plasmode

SAMPLE_COUNT = 20_000


def compute_abundance(study, scale="log"):
    depth = study.metadata["depth"]
    if scale == "counts":
        return study.counts
    return np.log1p(study.counts.mul(depth.median() / depth, axis=0))


def compute_noise(study, scale="log"):
    indirect = compute_abundance(study, scale) @ study.truth["beta"]
    return study.metadata["outcome"] - study.nde * study.metadata["exposure"] - indirect


def compute_proportion_ratios(study):
    """Return the ratio of each taxon's mean proportion, exposed to unexposed."""
    proportions = study.counts.div(study.metadata["depth"], axis=0)
    means = proportions.groupby(study.metadata["exposure"]).mean()
    return means.loc[1] / means.loc[0]


@pytest.mark.parametrize("scale", ["log", "counts"])
@pytest.mark.parametrize("loss", [0, 0.4])
def test_true_effects_match_large_sample_estimates(pilot, scale, loss):
    study = plasmode(pilot, SAMPLE_COUNT, seed=1, scale=scale, loss=loss)
    truth = study.truth
    assert stats.kstest(compute_noise(study, scale), "norm").pvalue > 0.001
    contributions = compute_abundance(study, scale) * truth["beta"]
    groups = contributions.groupby(study.metadata["exposure"])
    estimate, standard_error = groups.mean().diff().iloc[1], np.sqrt((groups.sem() ** 2).sum())
    assert ((estimate - truth["nie"]).abs() <= 4 * standard_error).all()
    assert truth.index[estimate.abs() > 4 * standard_error].tolist() == study.mediators
    assert (truth.loc[study.mediators, "niep"] != 0).all() == (loss > 0)


def test_role_counts_and_effect_sizes_match_parameters(pilot):
    design = {"mediators": 2, "moved_only": 3, "drivers_only": 4, "fold": 4, "effect": (0.3, 0.4)}
    study = plasmode(pilot, SAMPLE_COUNT, taxa=20, **design)
    truth = study.truth
    assert (len(truth), truth["mediator"].sum(), truth["moved"].sum()) == (20, 2, 5)
    expected = np.where(truth["moved"], np.log(4), 0)
    assert_allclose(np.abs(np.log(compute_proportion_ratios(study))), expected, atol=0.1)
    sizes = (truth["beta"].abs() * compute_abundance(study).std(ddof=0))[truth["beta"] != 0]
    assert len(sizes) == 6 and sizes.between(0.3, 0.4).all()


def test_pilot_and_counts_of_exposure_null_taxa_are_unchanged(pilot):
    original = pilot.copy()
    study = plasmode(pilot, seed=2)
    null_taxa = study.truth.index[~study.truth["moved"]]
    expected = sorted(pilot[null_taxa].to_numpy().tolist())
    assert sorted(study.counts[null_taxa].to_numpy().tolist()) == expected
    pd.testing.assert_frame_equal(pilot, original)
    pd.testing.assert_frame_equal(plasmode(pilot, seed=2).metadata, study.metadata)


@pytest.mark.parametrize("design", [{"fold": 1}, {"effect": (0, 0)}, {"mediators": 0}], ids=str)
def test_null_design_has_no_mediator(pilot, design):
    study = plasmode(pilot, **design)
    assert study.mediators == []
    assert_allclose(study.truth["nie"], 0, atol=1e-12)
    assert np.isnan(study.score(["t1"])["recall"]) and study.score(["t1"])["fdr"] == 1


def test_depth_ratio_preserves_proportions(pilot):
    study = plasmode(pilot, SAMPLE_COUNT, fold=1, depth_ratio=3)
    depth = study.metadata.groupby("exposure")["depth"].mean()
    assert depth[0] / depth[1] == pytest.approx(3, rel=0.03)
    assert_allclose(compute_proportion_ratios(study), 1, atol=0.1)


def test_bloom_reduces_other_proportions_and_preserves_depth(pilot):
    study = plasmode(pilot, SAMPLE_COUNT, mediators=0, moved_only=0, bloom=5)
    ratios, is_bloom = compute_proportion_ratios(study), study.truth["moved"]
    assert is_bloom.sum() == 1 and ratios[is_bloom].item() > 2
    assert (ratios[~is_bloom] < 0.9).all()
    depth = study.metadata.groupby("exposure")["depth"].mean()
    assert depth[0] == pytest.approx(depth[1], rel=0.03)


def test_adjusting_for_confounder_removes_exposure_association(pilot):
    study = plasmode(pilot, SAMPLE_COUNT, fold=1, confounding=1)
    exposure, confounder = study.metadata["exposure"], study.metadata["confounder"]
    assert stats.linregress(confounder, compute_noise(study)).slope == pytest.approx(1, abs=0.03)

    def compute_max_z_score(*covariates):
        x = sm.add_constant(np.column_stack([exposure, *covariates]))
        abundance = compute_abundance(study).to_numpy().T
        return max(abs(sm.OLS(taxon, x).fit().tvalues[1]) for taxon in abundance)

    assert compute_max_z_score() > 10 and compute_max_z_score(confounder) < 4


def test_correlated_selects_taxon_most_correlated_with_outcome_taxon(pilot):
    truth = plasmode(pilot, mediators=0, moved_only=1, drivers_only=1, correlated=True).truth
    exposure_taxon, outcome_taxon = truth["moved"].argmax(), truth["beta"].abs().argmax()
    assert exposure_taxon != outcome_taxon and exposure_taxon // 2 == outcome_taxon // 2


def test_noise_has_requested_distribution(pilot):
    skewed = plasmode(pilot, SAMPLE_COUNT, noise="skewed")
    heteroscedastic = plasmode(pilot, SAMPLE_COUNT, noise="heteroscedastic")
    assert_allclose([compute_noise(skewed).std(), compute_noise(heteroscedastic).std()], 1, 0.01)
    assert compute_noise(skewed).skew() > 3
    group_sd = compute_noise(heteroscedastic).groupby(heteroscedastic.metadata["exposure"]).std()
    assert group_sd[1] / group_sd[0] == pytest.approx(np.exp(0.5), rel=0.1)


@pytest.mark.parametrize(
    "options",
    [
        {"samples": 3},
        {"taxa": 0},
        {"seed": 1.5},
        {"mediators": -1},
        {"fold": 0.2},
        {"loss": 2},
        {"effect": 0.5},
        {"effect": (0.5, 0.2)},
        {"direct": "large"},
        {"scale": "clr"},
        {"confounding": float("inf")},
        {"bloom": float("nan")},
        {"noise": "cauchy"},
        {"min_prevalence": 20},
    ],
    ids=str,
)
def test_invalid_parameter_raises(pilot, options):
    with pytest.raises(cp.InputError, match=next(iter(options))):
        plasmode(pilot, **options)


def test_too_few_taxa_or_samples_raises(pilot):
    with pytest.raises(cp.InputError, match=r"drivers_only must be at most 10, .* got 15"):
        plasmode(pilot.iloc[:, :10])
    with pytest.raises(cp.InputError, match="at least 4 samples"):
        plasmode(pilot.iloc[:3], 50)
