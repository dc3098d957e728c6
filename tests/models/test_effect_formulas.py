"""The effects against enumeration of the counts."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import expit

from cramed_prob.models.effects import compute_model_shifts, transform_abundance
from cramed_prob.models.mediator import Design
from cramed_prob.models.mediator_families import MEDIATOR_FAMILIES
from cramed_prob.models.mediator_families.zip import POISSON_LOG_PHI
from cramed_prob.models.risk import simulate_risk_effects

ZINB = MEDIATOR_FAMILIES["zinb"]
COUNTS = np.arange(4000)[:, None]


def transform_counts(design, scale, counts=COUNTS):
    depth = np.exp(design.log_depth)
    return counts if scale == "counts" else np.log(1 + counts * np.median(depth) / depth)


@pytest.mark.parametrize("scale", ["counts", "log"])
@pytest.mark.parametrize("contrast", [(0, 1), (0.4, -0.3)])
def test_shifts_match_enumeration(design, params, build_reference, scale, contrast):
    weights = np.random.default_rng(0).poisson(1, (len(params), 30))
    expected = []
    for theta, weight in zip(params, weights, strict=True):
        (absent0, present0), (absent1, present1) = (
            build_reference(theta, exposure) for exposure in contrast
        )
        mean0, mean1 = (
            (transform_counts(design, scale) * f.pmf(COUNTS)).sum(0) for f in (present0, present1)
        )
        components = (1 - absent0) * (mean1 - mean0), mean1 * (absent0 - absent1)
        expected.append(np.average(components, 1, weight))
    assert_allclose(
        compute_model_shifts(ZINB, params, design, contrast, scale, weights), expected, 1e-4
    )


@pytest.mark.parametrize("depth", [50, 1e4, 1e8])
@pytest.mark.parametrize("log_phi", [-3.0, 1.0, POISSON_LOG_PHI])
def test_log_scale_quadrature_is_accurate_from_rare_to_dominant_taxa(depth, log_phi):
    design = Design(None, np.empty((3, 0)), np.log(depth * np.array([0.1, 1, 5])))
    proportions = np.array([1e-3, 1, 30, min(depth / 2, 300)]) / depth
    # Always present if unexposed and never if exposed: the shift by presence is minus the mean.
    params = np.array([[np.log(proportion), 0, -50, 100, log_phi] for proportion in proportions])
    counts, phi, expected = (
        np.arange(250_000 if log_phi < 0 else 20_000)[:, None],
        np.exp(log_phi),
        [],
    )
    for mean in np.outer(proportions, np.exp(design.log_depth)):
        distribution = (
            stats.poisson(mean)
            if log_phi == POISSON_LOG_PHI
            else stats.nbinom(phi, phi / (phi + mean))
        )
        expected.append(
            (transform_counts(design, "log", counts) * distribution.pmf(counts)).sum(0).mean()
        )
    assert_allclose(
        -compute_model_shifts(ZINB, params, design, (0, 1), "log")[:, 1], expected, 1e-3
    )


def test_taxon_that_is_never_absent_has_no_effect_through_presence(design, params):
    layout = MEDIATOR_FAMILIES["nb"].build_layout(design)
    nb_params = np.where(layout.free, params, layout.fixed_values)
    abundance, presence = compute_model_shifts(ZINB, nb_params, design, (0, 1), "log").T
    assert abundance.all() and not presence.any()


def test_log_scale_converts_to_the_median_depth():
    scaled = transform_abundance(
        np.array([[1, 10, 0, 100, 30]]), np.log([10, 100, 5, 1000, 300]), "log"
    )
    assert_allclose(scaled, np.log([[11, 11, 1, 11, 11]]))


@pytest.fixture
def simulate_risks(design):
    """`simulate_risk_effects` with a direct effect of 0.6 in log-odds."""

    def simulate_with_direct_effect(params, beta, baseline, scale, weights, draw_count=4000):
        model = ZINB, params, np.array(beta), np.ones(len(beta), bool), baseline, 0.6
        rng = np.random.default_rng(0)
        return simulate_risk_effects(*model, design, (0, 1), scale, weights, draw_count, rng)

    return simulate_with_direct_effect


@pytest.mark.parametrize(("scale", "beta"), [("counts", [0.08, -1.0]), ("log", [0.9, -1.5])])
def test_risk_differences_match_enumeration(
    design, params, build_reference, simulate_risks, scale, beta
):
    rng, taxa = np.random.default_rng(1), params[[0, 2]]
    baseline, weights = rng.normal(-1, 0.5, 30), rng.uniform(0, 2, 30)
    first, second = np.arange(600)[:, None, None], np.arange(20)[:, None]

    def compute_risk(exposure, mediator_exposure):
        probability, linear = 1.0, baseline + 0.6 * exposure
        for theta, weight, counts in zip(taxa, beta, (first, second), strict=True):
            absent, present = build_reference(theta, mediator_exposure)
            probability = probability * (
                absent * (counts == 0) + (1 - absent) * present.pmf(counts)
            )
            linear = linear + weight * transform_counts(design, scale, counts)
        return np.average((probability * expit(linear)).sum((0, 1)), weights=weights)

    nde, components = simulate_risks(taxa, beta, baseline, scale, weights)
    assert nde == pytest.approx(compute_risk(1, 0) - compute_risk(0, 0), abs=0.001)
    assert components.sum() == pytest.approx(compute_risk(1, 1) - compute_risk(1, 0), abs=0.003)
    assert abs(components.sum()) > 0.05


def test_small_risk_differences_are_the_linear_effects_times_the_slope(
    design, params, simulate_risks
):
    beta = np.array([1, -2, 3]) * 1e-5
    components = simulate_risks(params, beta, np.zeros(30), "log", np.ones(30))[1]
    linear = beta[:, None] * compute_model_shifts(ZINB, params, design, (0, 1), "log")
    assert_allclose(components, linear * expit(0.6) * expit(-0.6), 0.04)


def test_component_with_a_zero_exposure_slope_changes_no_risk(design, params, simulate_risks):
    has_slope = np.array([[True, False], [False, True], [False, False]])
    taxa = params.copy()
    taxa[:, design.layout.exposure_slopes] *= has_slope
    components = simulate_risks(taxa, [1.0, 1.0, 1.0], np.zeros(30), "log", np.ones(30), 50)[1]
    assert ((components != 0) == has_slope).all()
