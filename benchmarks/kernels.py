"""Time the two hand-written kernels against the library code that they replace, on one thread.

    python benchmarks/kernels.py

Each pair is first checked for equal results. Times are the minimum of several warm runs.
"""

import time
import timeit
from collections.abc import Callable
from functools import partial
from typing import Annotated

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
import typer
from jax import Array
from numpyro.infer.util import log_density
from sklearn.linear_model import lasso_path
from threadpoolctl import threadpool_limits

import cramed_prob as cp
from cramed_prob.core.linear_algebra import standardise_columns
from cramed_prob.fitting.curvature import compute_loglik_derivatives
from cramed_prob.fitting.descent import PENALTY_COUNT
from cramed_prob.fitting.lasso import CrossValidatedLasso, PathRules
from cramed_prob.models.mediator import Design, mediator_model
from cramed_prob.models.mediator_families import MEDIATOR_FAMILIES
from cramed_prob.resampling.independent import IndependentSamples

_ZINB = MEDIATOR_FAMILIES["zinb"]
_FITS = 64
_MIN_RATIO = 0.01
_SKLEARN_TOLERANCE = 1e-4  # its default


def main(
    samples: int = 200,
    taxa: int = 1000,
    left_out: Annotated[int, typer.Option(help="Taxa to leave out, one at a time.")] = 10,
    repeats: int = 3,
) -> None:
    """Print a Markdown table. CPU seconds, so that JAX gains nothing from its own threads."""
    print("| task | ours, s | against | theirs, s | ratio |\n|---|---|---|---|---|")

    def time_run(run: Callable[[], object]) -> float:
        return min(timeit.repeat(run, timer=time.process_time, repeat=repeats, number=1))

    def print_rows(task: str, runs: dict[str, Callable[[], object]]) -> None:
        baseline = time_run(runs.pop("ours"))
        for name, run in runs.items():
            seconds = time_run(run)
            ratio = seconds / baseline
            print(f"| {task} | {baseline:.3g} | {name} | {seconds:.3g} | {ratio:.1f} |")

    with threadpool_limits(1), cp.computing(jobs=1), jax.enable_x64(True):
        for covariates in (0, 3):
            task = f"{_FITS} Hessians, {samples} samples, {covariates} covariates"
            print_rows(task, build_curvature_runs(samples, covariates))
        task = f"{left_out} cross-validated LASSOs, {samples} x {taxa}"
        print_rows(task, build_lasso_runs(samples, taxa, left_out))


def build_curvature_runs(samples: int, covariates: int) -> dict[str, Callable[[], object]]:
    """Value, gradient and Hessian for a block of taxa, three ways."""
    rng = np.random.default_rng(0)
    exposure, depth = np.arange(samples) % 2.0, rng.uniform(1, 4, samples)
    design = Design(exposure, rng.normal(size=(samples, covariates)), depth)
    params = rng.normal(0, 0.5, (_FITS, design.layout.size))
    counts = _ZINB.draw_values(design.compute_predictors(params), rng)

    def compute_numpyro_log_density(theta: Array, counts: Array) -> Array:
        log_mean, gate_logit, log_phi = design.compute_predictors(theta)
        present = dist.NegativeBinomialLogits(jnp.exp(log_phi), log_mean - log_phi)
        return dist.ZeroInflatedDistribution(present, gate_logits=gate_logit).log_prob(counts).sum()

    def by_model(theta: Array, counts: Array) -> Array:
        arguments = _ZINB, design, np.ones(len(theta)), True, counts
        joint = log_density(mediator_model, arguments, {}, design.layout.split_sites(theta))
        return joint[0] - jax.scipy.stats.norm.logpdf(theta).sum()

    def compute_autodiff_derivatives(
        loglik: Callable[[Array, Array], Array],
    ) -> Callable[..., object]:
        def compute_derivatives(*row: Array) -> tuple[Array, ...]:
            return *jax.value_and_grad(loglik)(*row), jax.hessian(loglik)(*row)

        return partial(jax.jit(jax.vmap(compute_derivatives)), params, counts)

    shared = design._replace(exposure=np.tile(exposure, (_FITS, 1)))
    data = params, counts, np.ones_like(counts), np.arange(_FITS)
    runs = {
        "ours": partial(compute_loglik_derivatives, _ZINB, shared, *data),
        "`jax.hessian` of NumPyro's distribution": compute_autodiff_derivatives(
            compute_numpyro_log_density
        ),
        "`jax.hessian` of our distribution": compute_autodiff_derivatives(by_model),
    }
    for run in runs.values():
        jax.tree.map(
            partial(np.testing.assert_allclose, rtol=1e-5, atol=1e-5), run(), runs["ours"]()
        )
    return {name: lambda run=run: jax.block_until_ready(run()) for name, run in runs.items()}


def build_lasso_runs(
    samples: int, taxa: int, omitted_count: int
) -> dict[str, Callable[[], object]]:
    """Return zidCRT's regressions, each without one of the first `omitted_count` taxa."""
    study = cp.simulate.paper_design(samples, taxa)
    x, y = study.counts.to_numpy(float), study.metadata["outcome"].to_numpy()
    folds, columns = IndependentSamples(samples).create_folds(0), range(omitted_count)

    def run_kernel(early_stopping: bool) -> list[float]:
        rules = PathRules(min_ratio=_MIN_RATIO, early_stopping=early_stopping)
        lasso = CrossValidatedLasso(x, folds, rules)
        return [fit.error for fit in lasso.fit_without(y, columns)]

    def run_scikit_learn() -> list[float]:
        sets = [_TrainingSet(x, y, folds != fold) for fold in (-1, *np.unique(folds))]
        return [_compute_min_error(sets[0], sets[1:], column) for column in columns]

    np.testing.assert_allclose(run_kernel(True), run_scikit_learn(), rtol=0.02)
    return {
        "ours": partial(run_kernel, True),
        "ours, following every path to its end": partial(run_kernel, False),
        "scikit-learn's Gram solver": run_scikit_learn,
    }


class _TrainingSet:
    """Standardised rows with their Gram matrix, which is reused for every omitted column."""

    def __init__(self, x: np.ndarray, y: np.ndarray, rows: np.ndarray) -> None:
        z, mean, scale = standardise_columns(x[rows])
        self.z, self.y, self.gram = np.asfortranarray(z), y[rows] - y[rows].mean(), z.T @ z
        self.test_z, self.test_y = (x[~rows] - mean) / scale, y[~rows] - y[rows].mean()

    def fit_path(self, column: int) -> tuple[np.ndarray, np.ndarray]:
        """Return penalties and coefficients, with `column` temporarily zeroed in `gram`."""
        products, row = self.y @ self.z, self.gram[column].copy()
        products[column] = self.gram[column] = self.gram[:, column] = 0.0
        grid = np.abs(products).max() / len(self.y) * np.geomspace(1, _MIN_RATIO, PENALTY_COUNT)
        options = {"precompute": self.gram, "Xy": products, "check_input": False}
        coef = lasso_path(self.z, self.y, alphas=grid, tol=_SKLEARN_TOLERANCE, **options)[1]
        self.gram[column] = self.gram[:, column] = row
        return grid, coef


def _compute_min_error(full: _TrainingSet, folds: list[_TrainingSet], column: int) -> float:
    penalties, residuals = full.fit_path(column)[0], []
    for fold in folds:
        grid, coef = fold.fit_path(column)
        for predicted, value in zip(fold.test_z @ coef, fold.test_y, strict=True):
            residuals.append(np.interp(-penalties, -grid, predicted) - value)
    return float(np.square(residuals).mean(0).min())


if __name__ == "__main__":
    typer.run(main)
