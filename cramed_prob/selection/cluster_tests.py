"""The frequentist tests of both paths for clustered samples, by random changes of sign.

A change of sign keeps the dependence within a cluster, whatever its size and the design.
"""

from collections.abc import Sequence

import numpy as np

from cramed_prob.core.linear_algebra import (
    compute_orthonormal_basis,
    find_independent_columns,
    normalise_rows,
    project_out,
    residualise_on_basis,
)
from cramed_prob.models.effects import transform_abundance
from cramed_prob.models.mediator import Design
from cramed_prob.resampling import ClusteredSamples, ResamplingScheme
from cramed_prob.resampling.clustered import MIN_UNIT_COUNT
from cramed_prob.resampling.nesting import Grouping
from cramed_prob.selection.data import Mediators, TaxonTest
from cramed_prob.selection.monte_carlo import NullSampler
from cramed_prob.selection.screening import DistilledOutcome


def count_exposure_units(design: Design, scheme: ClusteredSamples) -> float:
    """Return the effective number of independent units behind the exposure's comparison."""
    exposure = residualise_on_basis(design.exposure, compute_orthonormal_basis(design.covariates))
    return float(scheme.count_effective_units(exposure))


def has_too_few_units(design: Design, scheme: ResamplingScheme) -> bool:
    """Return whether an effect of the exposure cannot be told from differences between clusters."""
    if not isinstance(scheme, ClusteredSamples):
        return False
    return count_exposure_units(design, scheme) < MIN_UNIT_COUNT - 0.5


def draw_signs(unit_count: int, rng: np.random.Generator, draw_count: int) -> np.ndarray:
    return 2.0 * rng.integers(2, size=(draw_count, unit_count), dtype=np.uint8) - 1


def build_outcome_test(
    test: TaxonTest,
    outcomes_by_test: Sequence[Sequence[DistilledOutcome]],
    rng: np.random.Generator,
) -> tuple[NullSampler, np.ndarray]:
    """Return the null sampler and the observed statistics of zidCRT's clustered form.

    The taxon's residual is split into its cluster means at each level and the deviations from
    them. A null draw changes the sign of each part, so it has the same variance at every level.
    """
    terms = [[_compute_terms(test.data, test.taxon, o) for o in each] for each in outcomes_by_test]
    observed = np.array([max(abs(total) for total, _ in each) for each in terms])
    matrices = [np.column_stack([parts for _, parts in each]) for each in terms]

    def draw_statistics(draw_count: int) -> np.ndarray:
        signs = draw_signs(len(matrices[0]), rng, draw_count)
        return np.column_stack([np.abs(signs @ matrix).max(1) for matrix in matrices])

    return draw_statistics, observed


def _compute_terms(
    data: Mediators, taxon: int, outcome: DistilledOutcome
) -> tuple[float, np.ndarray]:
    """Return the studentised product of taxon and outcome, and the terms whose signs may change."""
    scheme, design = outcome.scheme, data.design
    counts = data.counts[np.append(taxon, outcome.neighbours)]
    levels = scheme.whiten(
        scheme.centre_taxa(transform_abundance(counts, design.log_depth, outcome.scale))
    )
    basis = data._replace(scheme=scheme).compute_whitened_basis(design.log_depth)
    basis = find_independent_columns(levels[1:].T, basis)[1]
    values, residual = project_out(levels[0], basis), residualise_on_basis(outcome.residual, basis)

    parts, inner, remainder = [], Grouping(np.arange(len(values))), values
    for level in scheme.levels:
        # Deviations from a mean of k parts have only k - 1 degrees of freedom.
        means, counts = level.expand_means(values), level.compute_sums(1 / inner.sizes[inner.codes])
        factors = np.sqrt(counts / np.maximum(counts - 1, 1))[level.codes]
        parts.append(inner.compute_sums((remainder - means) * residual * factors))
        inner, remainder = level, means
    between_factor = np.sqrt(len(inner) / max(1, len(inner) - 2))
    terms = np.concatenate([*parts, inner.compute_sums(remainder * residual) * between_factor])
    error = np.linalg.norm(terms) * np.sqrt(len(values) / max(1, len(values) - basis.shape[1] + 2))
    return (values @ residual / error if error else 0.0), normalise_rows(terms)
