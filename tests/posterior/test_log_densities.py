"""`log_prior`, `log_likelihood` and `lp` against SciPy, from the reported draws alone."""

import logging

import jax
import numpy as np
import pytest
from pytest import approx
from scipy import stats
from scipy.special import expit

import cramed_prob as cp
from cramed_prob.models.outcome_priors import SLAB_SPREAD
from cramed_prob.posterior.joint_design import JointDesign
from cramed_prob.selection.bayes_factors import compute_exposure_evidence


@pytest.fixture(params=[(0, 0), (3, 499)], ids=str)
def draw(request, idata):
    groups = "posterior", "log_likelihood", "log_prior", "sample_stats"
    chain, draw = request.param
    return {name: idata[name].to_dataset().isel(chain=chain, draw=draw) for name in groups}


def test_densities_match_scipy(draw, small_result):
    study, design = small_result.study, JointDesign(small_result.study, small_result.scale)
    values = draw["posterior"].sel(taxon=study.taxa.tolist())
    value = {name: variable.values for name, variable in values.items()}
    assert small_result.scale == "counts"
    is_included, is_changed = value["outcome_associated"], value["exposure_associated"]
    linear = value["beta0"] + value["beta1"] * study.exposure
    linear += (value["beta"] * is_included) @ study.counts
    outcome = stats.t.logpdf(study.outcome, value["nu"], linear, value["sigma"])
    assert draw["log_likelihood"]["outcome"].values == approx(outcome, abs=1e-5)

    coef = np.linalg.lstsq(design.x, (linear - design.y_mean) / design.y_scale)[0]
    distributions = {
        "nu": stats.loguniform(1, 100),
        "slab_size": stats.truncnorm(-2, np.inf, 0.25, 0.125),
        "slab_variance": stats.invgamma(2, scale=2 * (SLAB_SPREAD * 0.25) ** 2),
        "exposure_proportion": stats.beta(1, 10),
        "background_inclusion": stats.beta(1, 4),
        "mediator_inclusion": stats.beta(0.8, 1.2),
    }
    expected = {name: each.logpdf(value[name]) for name, each in distributions.items()}
    expected["has_mediators"] = np.log(0.5)
    expected["fixed"] = stats.norm.logpdf(coef[:2], 0, 2.5).sum()
    expected["sigma"] = stats.halfnorm.logpdf(value["sigma"] / design.y_scale)
    centres = [np.log((row / study.depth)[row > 0]).mean() for row in study.counts]
    for name, centre, slope_sd in [("alpha", centres, 5), ("gamma", 0, 2.5)]:
        intercept = value[f"{name}0"] + value[f"{name}1"] * study.exposure.mean()
        density = stats.norm.logpdf(intercept, centre, 2.5)
        expected[name] = np.nan_to_num(density + stats.norm.logpdf(value[f"{name}1"], 0, slope_sd))
    expected["log_phi"] = stats.norm.logpdf(np.log(value["phi"]), 0, 2)
    log_prior = draw["log_prior"].sel(taxon=study.taxa.tolist())
    assert set(log_prior) == set(expected)
    for name, density in expected.items():
        assert log_prior[name].values == approx(density, abs=1e-5), name

    exposure, depth = study.exposure[:, None], study.depth[:, None]
    mean = np.exp(value["alpha0"] + value["alpha1"] * exposure) * depth
    absence = np.nan_to_num(expit(value["gamma0"] + value["gamma1"] * exposure))
    present = stats.nbinom.pmf(study.counts.T, value["phi"], value["phi"] / (value["phi"] + mean))
    mediator_inclusion = value["has_mediators"] * value["mediator_inclusion"]
    inclusion = np.where(is_changed, mediator_inclusion, value["background_inclusion"])
    components = np.array([[-1], [1]]) * value["slab_size"], value["slab_variance"] ** 0.5
    evidence = compute_exposure_evidence(
        study.mediators, small_result.procedure.mediator_family, small_result.fits
    )
    terms = [
        *expected.values(),
        outcome + np.log(design.y_scale),
        np.log(absence * (study.counts.T == 0) + (1 - absence) * present),
        stats.bernoulli.logpmf(is_changed, value["exposure_proportion"]),
        stats.bernoulli.logpmf(is_included, inclusion),
        is_changed * evidence.log_bayes_factors,
        is_included * np.log(stats.norm.pdf(coef[2:], *components).mean(0)),
    ]
    assert draw["sample_stats"]["lp"].item() == approx(sum(map(np.sum, terms)), abs=1e-3)


@pytest.mark.filterwarnings("ignore:The posterior has not converged")
def test_log_likelihood_is_conditional_on_the_clusters(small_study, analyse_small):
    cage = np.arange(120) // 6
    weight = small_study[1]["weight"] + np.random.default_rng(0).normal(0, 4, 20)[cage]
    result = analyse_small(small_study[1].assign(cage=cage, weight=weight), cluster="cage")
    idata = cp.sample_posterior(result, taxa="by_presence", draws=50, predictive=True)
    cluster_sd = idata["posterior"]["cluster_sd"].values[..., 0]
    assert 2.5 < np.median(cluster_sd) < 6
    scale = JointDesign(result.study, result.scale).y_scale
    assert idata["log_prior"]["cluster_sd_0"].values == approx(
        stats.halfnorm.logpdf(cluster_sd / scale)
    )
    assert idata["log_likelihood"]["outcome"].mean() == approx(-stats.norm.entropy(), abs=0.2)
    predicted = idata["posterior_predictive"]["outcome"].mean(["chain", "draw"])
    assert (predicted - idata["observed_data"]["outcome"]).std() < 1.2


def test_table_of_a_similar_size_compiles_nothing(idata, small_study, caplog):
    counts, metadata, _ = small_study
    roles = {"exposure": "treated", "outcome": "weight", "depth": "reads", "progress": False}
    result = cp.mediate(counts.iloc[:116, :4], metadata[:116], **roles)
    priors = cp.Priors(outcome=cp.OutcomePriors(slab=0.3))
    with jax.log_compiles(True), caplog.at_level(logging.WARNING), cp.computing(jobs=1):
        cp.sample_posterior(result, taxa="by_presence", priors=priors, progress=False)
    assert not [message for message in caplog.messages if message.startswith("Compiling")]
