"""Mixed models against lme4, and their linear algebra against dense matrices."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy.linalg import fractional_matrix_power

import cramed_prob as cp
from cramed_prob.models.outcome_families import NormalFamily
from cramed_prob.models.outcome_priors import OutcomePriors
from cramed_prob.posterior.gibbs import sample_by_gibbs
from cramed_prob.posterior.outcome_draws import OutcomeProblem
from cramed_prob.resampling import ClusteredSamples
from cramed_prob.resampling.nesting import Grouping, Whitening

DIRECTORY = Path(__file__).parents[1] / "data" / "clusters"
TABLE = pd.read_table(DIRECTORY / "nested.tsv", index_col="sample")
REFERENCES = pd.read_table(DIRECTORY / "lme4.tsv", index_col=["model", "term"])["value"]
LEVELS = [Grouping(TABLE[name].to_numpy()) for name in ("mouse", "cage")]
SAME_CLUSTER = [level.codes[:, None] == level.codes for level in LEVELS]


def analyse_table(**options):
    fixed = {"outcome_family": "normal", "procedure": "calibrated", "scale": "counts"}
    roles = {"outcome": "weight", "covariates": ["age"], "depth": "reads", "progress": False}
    metadata = TABLE.drop(columns="taxon").assign(reads=1000)
    return cp.mediate(TABLE[["taxon"]], metadata, **fixed | roles | options)


@pytest.mark.parametrize(
    ("model", "exposure", "cluster"),
    [
        ("cage", "treated", "cage"),
        ("nested", "treated", ["cage", "mouse"]),
        ("within", "dosed", "cage"),
    ],
)
def test_total_and_variance_components_equal_lme4(model, exposure, cluster):
    result, expected = analyse_table(exposure=exposure, cluster=cluster), REFERENCES[model]
    assert result.effects["total"] == approx(expected[exposure], rel=1e-4)
    variances = result.variance_components["variance"]
    assert variances.to_numpy() == approx(expected[variances.index].to_numpy(), rel=2e-3)
    if model == "nested":
        assert result.table.at["taxon", "beta"] == approx(REFERENCES["taxon", "taxon"], rel=1e-3)
        assert result.outcome_fit.coef[1] == approx(REFERENCES["taxon", "treated"], rel=1e-3)


def test_whitening_inverts_the_weighted_covariance():
    root, variances = np.random.default_rng(0).uniform(0.5, 2, len(TABLE)), [0.7, 1.9]
    covariance = np.eye(len(root)) + np.outer(root, root) * np.tensordot(variances, SAME_CLUSTER, 1)
    whitening = Whitening(LEVELS, variances, root)
    matrix = whitening.apply(np.eye(len(root))).T
    assert matrix @ covariance @ matrix.T == approx(np.eye(len(root)), abs=1e-9)
    assert whitening.apply(np.eye(len(root)), transpose=True) == approx(matrix)
    assert whitening.log_determinant == approx(np.linalg.slogdet(covariance)[1])


def test_leverage_adjustment_equals_the_definition_of_cr2():
    codes = np.array([level.codes for level in LEVELS])
    scheme = ClusteredSamples(("mouse", "cage"), codes, "between", 1, 1, (0.0, 0.0, 1.0), False)
    x = TABLE[["treated", "age"]].assign(intercept=1.0).to_numpy()
    weights, residual_maker = np.linalg.pinv(x)[:1], np.eye(len(x)) - x @ np.linalg.pinv(x)
    expected = weights @ fractional_matrix_power(residual_maker * SAME_CLUSTER[1], -0.5).real
    by_cage = residual_maker @ (expected.T * np.eye(len(LEVELS[1]))[codes[1]])
    eigenvalues = np.linalg.eigvalsh(by_cage.T @ by_cage)
    adjusted, degrees_of_freedom = scheme.adjust_for_leverage(weights, np.linalg.qr(x)[0])
    assert adjusted == approx(expected, abs=1e-8)
    assert degrees_of_freedom == approx(eigenvalues.sum() ** 2 / (eigenvalues**2).sum())


def test_gibbs_sampler_matches_quadrature_over_the_variances():
    """The taxon's column is zero, so the posterior is that of a linear mixed model."""
    y, priors = (TABLE["weight"] - TABLE["weight"].mean()).to_numpy(), OutcomePriors()
    x = np.column_stack([np.ones(len(y)), TABLE["treated"] - 0.5])
    eigenvalues, vectors = np.linalg.eigh(SAME_CLUSTER[1])
    sigma, sd = (
        v.ravel() for v in np.meshgrid(np.linspace(0.6, 1.8, 50), np.linspace(0.01, 2.5, 80))
    )
    precision = 1 / (sigma[:, None] ** 2 + sd[:, None] ** 2 * eigenvalues)
    rotated_x, rotated_y = vectors.T @ x, vectors.T @ y
    gram = np.einsum("ij,gi,ik->gjk", rotated_x, precision, rotated_x) + np.eye(2) / priors.fixed**2
    score = precision * rotated_y @ rotated_x
    mean = np.linalg.solve(gram, score[..., None])[..., 0]
    log_density = np.log(precision).sum(1) - np.linalg.slogdet(gram)[1] - precision @ rotated_y**2
    log_density += np.vecdot(mean, score) - (sigma**2 + sd**2) / priors.sigma**2
    weights = np.exp((log_density - log_density.max()) / 2)
    weights /= weights.sum()
    variance = (
        weights @ (np.linalg.inv(gram)[:, 1, 1] + mean[:, 1] ** 2) - (weights @ mean[:, 1]) ** 2
    )

    columns = np.column_stack([x, np.zeros(len(y))])
    problem = OutcomeProblem(columns, 1, NormalFamily(), priors, np.zeros(1), y, LEVELS[1:])
    draws = sample_by_gibbs(problem, np.zeros(1), (16, 400), 1, np.random.default_rng(0))
    assert draws.cluster_sd.mean() == approx(weights @ sd, rel=0.03)
    assert draws.parameters["sigma"].mean() == approx(weights @ sigma, rel=0.01)
    assert draws.fixed[..., 1].mean() == approx(weights @ mean[:, 1], abs=0.03)
    assert draws.fixed[..., 1].std() == approx(variance**0.5, rel=0.05)
