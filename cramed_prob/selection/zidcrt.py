"""zidCRT: the distilled conditional randomisation test of a taxon's effect on the outcome."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from cramed_prob.core.linear_algebra import (
    compute_orthonormal_basis,
    residualise_on_basis,
)
from cramed_prob.core.random_streams import RandomStream
from cramed_prob.fitting.mediators import RESAMPLE_TOLERANCE, MediatorFits, MediatorFitter
from cramed_prob.models.effects import Scale, transform_abundance
from cramed_prob.models.mediator import Design
from cramed_prob.selection import cluster_tests
from cramed_prob.selection.data import Mediators, TaxonTest
from cramed_prob.selection.monte_carlo import NullSampler, compute_monte_carlo_p_values
from cramed_prob.selection.pooled_test import build_pooled_test
from cramed_prob.selection.procedure import Procedure
from cramed_prob.selection.screening import DistilledOutcome

type OutcomesByTest = Sequence[Sequence[DistilledOutcome]]


class ConditionalTestInput(NamedTuple):
    """The input of one taxon's test against one outcome."""

    distilled_outcomes: Sequence[DistilledOutcome]  # the statistic is the maximum over these
    max_draws: int


def fit_outcome_null_models(
    data: Mediators, procedure: Procedure, fits: MediatorFits, taxa: Sequence[int]
) -> dict[int, dict[Scale, np.ndarray]]:
    """Return, for each of `taxa` and each scale, the parameters that its null draws come from.

    The published test on the count scale refits them without the depth offset.
    """
    count_params = log_params = fits.params[list(taxa)]
    if taxa and not procedure.studentise and procedure.scale != "log":
        design = _remove_depth_offset(data.design)
        count_params = procedure.fitter.fit_taxa(data.counts[list(taxa)], design).params
    return {t: {"counts": count_params[i], "log": log_params[i]} for i, t in enumerate(taxa)}


def compute_outcome_p_values(
    test: TaxonTest,
    basis: np.ndarray,
    params: Mapping[Scale, np.ndarray],
    test_inputs: Sequence[ConditionalTestInput],
) -> np.ndarray:
    """Return one p-value for each of `test_inputs`, from shared draws under `params`.

    `basis` is that of the design and the log depth.
    """
    procedure, sample_count = test.procedure, test.data.counts.shape[1]
    build_test: Callable[..., tuple[NullSampler, np.ndarray]] = (
        partial(build_pooled_test, basis) if procedure.studentise else _build_published_test
    )
    if test.data.scheme.levels:
        build_test = _build_clustered_test
    # The published test has a null model for each scale. The studentised test has only one.
    indices_by_scale: dict[Scale, list[int]] = defaultdict(list)
    for index, test_input in enumerate(test_inputs):
        scale = "log" if procedure.studentise else test_input.distilled_outcomes[0].scale
        indices_by_scale[scale].append(index)

    p_values = np.empty(len(test_inputs))
    for scale, indices in indices_by_scale.items():
        outcomes = [test_inputs[index].distilled_outcomes for index in indices]
        rng = RandomStream.NULL_COUNTS.create_generator(test.seed, test.taxon)
        draw_statistics, observed = build_test(test, params[scale], outcomes, rng)
        max_draws = np.array([test_inputs[index].max_draws for index in indices])
        # A statistic that could not be computed is set to 0, which gives p = 1.
        p_values[indices] = compute_monte_carlo_p_values(
            draw_statistics, np.nan_to_num(observed), max_draws, procedure.sequential, sample_count
        )
    return p_values


def _build_clustered_test(
    test: TaxonTest, params: np.ndarray, outcomes_by_test: OutcomesByTest, rng: np.random.Generator
) -> tuple[NullSampler, np.ndarray]:
    """The count model's draws would be independent, so `params` is not used."""
    return cluster_tests.build_outcome_test(test, outcomes_by_test, rng)


def _build_published_test(
    test: TaxonTest, params: np.ndarray, outcomes_by_test: OutcomesByTest, rng: np.random.Generator
) -> tuple[NullSampler, np.ndarray]:
    """Return the null sampler and the observed slopes. All the outcomes must have one scale.

    Each null draw is new, and is centred by its own fit.
    """
    design, procedure, counts = test.data.design, test.procedure, test.data.counts[test.taxon]
    outcomes = [outcome for [outcome] in outcomes_by_test]
    if outcomes[0].scale == "counts":
        design = _remove_depth_offset(design)
        compute_residuals = _build_residual_function(procedure.fitter, design, params)
    else:
        # The log scale divides by the depth, so the draws must depend on it as the counts do.
        basis = compute_orthonormal_basis(design.exposure, design.covariates)
        compute_residuals = partial(_compute_log_residuals, design, basis)

    def compute_statistics(draws: np.ndarray) -> np.ndarray:
        rows = compute_residuals(draws)
        slopes = [_compute_absolute_slopes(rows, outcome.residual) for outcome in outcomes]
        return np.where(draws.any(1)[:, None], np.column_stack(slopes), np.nan)

    predictors = design.compute_predictors(params)
    draw_counts = partial(procedure.mediator_family.draw_values, predictors, rng)
    return lambda size: compute_statistics(draw_counts(size)), compute_statistics(counts[None])[0]


def _compute_log_residuals(design: Design, basis: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Return each row of `counts` on the log scale, minus its least-squares fit on `basis`."""
    return residualise_on_basis(transform_abundance(counts, design.log_depth, "log"), basis)


def compute_direct_p_value(
    data: Mediators, residual: np.ndarray, procedure: Procedure, seed: int, max_draws: int
) -> float:
    """Run the published test of the direct effect: `residual` against the permuted exposure."""
    exposure = data.design.exposure
    rng, strata = RandomStream.DIRECT_EFFECT.create_generator(seed), [np.arange(len(exposure))]

    def draw_statistics(draw_count: int) -> np.ndarray:
        permutations = data.scheme.permute_exposure(exposure, strata, rng, draw_count)
        return _compute_absolute_slopes(permutations, residual)[:, None]

    observed = _compute_absolute_slopes(exposure[None], residual)
    return compute_monte_carlo_p_values(
        draw_statistics, observed, np.array([max_draws]), procedure.sequential, len(exposure)
    )[0]


def _compute_absolute_slopes(rows: np.ndarray, residual: np.ndarray) -> np.ndarray:
    """Return the absolute slope of `residual` on each of `rows`."""
    return np.abs(rows @ residual) / np.maximum(np.einsum("ij,ij->i", rows, rows), 1e-12)


def _remove_depth_offset(design: Design) -> Design:
    return design._replace(log_depth=np.zeros_like(design.log_depth))


def _build_residual_function(
    fitter: MediatorFitter, design: Design, start: np.ndarray
) -> Callable[[np.ndarray], np.ndarray]:
    """Return a function that subtracts from each row of counts its own fitted mean."""
    is_two_groups = not design.covariates.size and len(np.unique(design.exposure)) == 2
    if fitter.priors is None and is_two_groups:
        # The maximum-likelihood mean is then the mean of the exposure group.
        return partial(residualise_on_basis, basis=compute_orthonormal_basis(design.exposure))
    return partial(refit_residuals, fitter, design, start)


def refit_residuals(
    fitter: MediatorFitter, design: Design, start: np.ndarray, counts: np.ndarray
) -> np.ndarray:
    """Fit each row of `counts` and subtract its fitted mean; NaN if the fit does not converge."""
    fits = fitter.fit(counts, design, start=start, tolerance=RESAMPLE_TOLERANCE)
    mean, _ = fitter.family.compute_moments(design.compute_predictors(fits.params))
    return np.where(fits.converged[:, None], counts - mean, np.nan)
