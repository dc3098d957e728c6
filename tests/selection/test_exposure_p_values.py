"""Every taxon's exposure p-values must be valid, whether or not it gets permutation refits."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import cramed_prob as cp
from cramed_prob.models.mediator import Design
from cramed_prob.resampling.independent import IndependentSamples
from cramed_prob.selection import exposure_tests
from cramed_prob.selection.data import Mediators, TaxonTest
from cramed_prob.selection.exposure_tests import refine_exposure_p_values, run_exposure_tests

SAMPLE_COUNT = 100


def build_mediators(counts, exposure, covariates=None):
    covariates = np.empty((SAMPLE_COUNT, 0)) if covariates is None else covariates
    design = Design(exposure.astype(float), covariates, np.full(SAMPLE_COUNT, 10.0))
    return Mediators(counts.astype(float), design, covariates, IndependentSamples(counts.shape[1]))


def simulate_heavy_tailed_counts(taxon_count, rng, log_mean=0.0):
    shape = taxon_count, SAMPLE_COUNT
    rates = np.exp(np.minimum(rng.exponential(1.5, shape), 10) + log_mean)
    return rng.poisson(rates) * (rng.random(shape) < 0.8)


def test_table_has_valid_exposure_p_values_for_untested_taxa():
    rng = np.random.default_rng(1)
    counts = pd.DataFrame(simulate_heavy_tailed_counts(600, rng).T).add_prefix("taxon")
    metadata = pd.DataFrame(
        {"exposure": np.arange(SAMPLE_COUNT) % 2, "outcome": rng.normal(size=SAMPLE_COUNT)}
    ).assign(depth=10**6)
    counts.index = metadata.index = [f"sample{index}" for index in range(SAMPLE_COUNT)]
    roles = {"exposure": "exposure", "outcome": "outcome", "depth": "depth"}
    p_values = cp.mediate(counts, metadata, **roles, progress=False).table["p_exposure"]
    assert 0.02 < (p_values <= 0.05).mean() < 0.075
    assert (p_values <= 0.01).mean() < 0.022


@pytest.mark.parametrize("design", ["20% exposed", "confounded"])
def test_score_test_holds_its_size_in_every_column(design):
    rng, p_values = np.random.default_rng(2), []
    for seed in range(4):
        covariate = rng.normal(size=SAMPLE_COUNT)
        if design == "confounded":
            exposure = rng.random(SAMPLE_COUNT) < expit(1.5 * covariate)
            counts = simulate_heavy_tailed_counts(250, rng, log_mean=covariate)
            data = build_mediators(counts, exposure, covariate[:, None])
        else:
            exposure = np.arange(SAMPLE_COUNT) % 5 == 0
            data = build_mediators(simulate_heavy_tailed_counts(250, rng), exposure)
        p_values.append(run_exposure_tests(data, cp.CALIBRATED, seed).p_values)
    rejection_rates = (np.vstack(p_values) <= 0.05).mean(0)
    assert rejection_rates[0] > 0.02
    assert (rejection_rates < 0.07).all()


@pytest.mark.parametrize(("component", "column"), [("abundance", 1), ("absence", 2)])
def test_score_test_attributes_an_effect_to_its_component(component, column):
    rng, exposure = np.random.default_rng(3), np.arange(SAMPLE_COUNT) % 2
    params = np.tile([-8.0, 0.0, -1.0, 0.0, 1.0], (400, 1))
    design = build_mediators(params, exposure).design
    params[:150, getattr(design.layout, component).exposure] = 1.7
    counts = cp.CALIBRATED.mediator_family.draw_values(design.compute_predictors(params), rng)
    data = build_mediators(counts, exposure)
    rejection_rates = (run_exposure_tests(data, cp.CALIBRATED, 0).p_values[:150] <= 0.05).mean(0)
    assert rejection_rates[column] > 0.8
    assert rejection_rates[3 - column] < 0.09


def test_refit_p_value_replaces_a_small_score_p_value_even_if_larger(monkeypatch):
    counts = simulate_heavy_tailed_counts(1, np.random.default_rng(4))
    data = build_mediators(counts, np.arange(SAMPLE_COUNT) % 2)
    tests = run_exposure_tests(data, cp.CALIBRATED, 0)
    tests = tests._replace(p_values=np.array([[0.01, 0.1, 0.6]]))
    monkeypatch.setattr(
        exposure_tests, "compute_refit_p_values", lambda *_: np.array([[0.3, 0.001, 0.001]])
    )
    p_values = refine_exposure_p_values(TaxonTest(data, cp.CALIBRATED, 0, 0), tests, np.zeros(1))
    assert p_values.tolist() == [[0.3, 0.001, 0.6]]
