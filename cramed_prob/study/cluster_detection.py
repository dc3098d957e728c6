"""Find metadata columns whose groups of samples are dependent enough to distort the tests."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from cramed_prob.core.linear_algebra import (
    find_independent_columns,
    normalise_rows,
    project_out,
    residualise_on_basis,
)
from cramed_prob.models.effects import transform_abundance
from cramed_prob.resampling.nesting import Grouping
from cramed_prob.study.columns import is_numeric
from cramed_prob.study.record import Study

_MAX_TAXON_COUNT, _MAX_SIMILARITY_SAMPLES = 200, 500
_MIN_GROUP_COUNT, _MAX_MEDIAN_SIZE = 8, 15  # for groups in which the exposure varies
_MIN_TAXON_Z, _MIN_OUTCOME_Z, _MIN_SUPPORTING_Z = 4.0, 4.0, 1.5
_MIN_INFLATION = 0.02  # relative, of a test statistic's variance
_MAX_TREND_DEGREE = 5
_MAX_OUTCOME_CORRELATION = 0.98  # above this, a column is the outcome in other units


class Dependence(NamedTuple):
    """A column's groups, and the mean correlation between two samples of one."""

    name: str
    groups: Grouping
    taxon_correlation: float
    outcome_correlation: float
    inflation: float


def find_dependent_columns(study: Study, columns: pd.DataFrame) -> list[Dependence]:
    """Return the column that distorts the tests most and those nested with it, innermost first."""
    # Text first, so that an id precedes a measurement that is constant within its groups.
    ordered = sorted(columns.items(), key=lambda item: (is_numeric(item[1]), str(item[0])))
    candidates = [(column, _group_samples(column)) for _, column in ordered]
    candidates = [pair for pair in candidates if _resembles_units(study, pair[1])]
    if not candidates:
        return []
    taxa = np.argsort(-(study.counts > 0).sum(1), kind="stable")[:_MAX_TAXON_COUNT]
    levels = transform_abundance(study.counts[taxa], np.log(study.depth), "log")
    found = list(filter(None, (_measure_dependence(study, levels, *pair) for pair in candidates)))
    kept: list[Dependence] = []
    for each in sorted(found, key=lambda each: (is_numeric(columns[each.name]), -each.inflation)):
        is_nested = [each.groups.contains(k.groups) != k.groups.contains(each.groups) for k in kept]
        if all(is_nested) and not (kept and is_numeric(columns[each.name]) and len(kept) > 1):
            kept.append(each)
    return sorted(kept, key=lambda each: -len(each.groups))


def _group_samples(column: pd.Series) -> Grouping:
    """Give each missing value a group of its own."""
    codes = pd.factorize(column)[0]
    return Grouping(np.where(codes < 0, len(codes) + np.arange(len(codes)), codes))


def _resembles_units(study: Study, groups: Grouping) -> bool:
    """Sampling units are many and small, or several share each level of the exposure."""
    sizes = groups.sizes[groups.sizes > 1]
    if len(sizes) < 4 or sizes.max() > len(groups.codes) / 2.5:
        return False
    exposures = Grouping(study.exposure)
    if exposures.contains(groups):
        smallest_count = exposures.compute_sums(1 / groups.sizes[groups.codes]).min()
        return smallest_count > 1.5 or (study.contrast.numeric and len(sizes) >= _MIN_GROUP_COUNT)
    return len(sizes) >= _MIN_GROUP_COUNT and float(np.median(sizes)) <= _MAX_MEDIAN_SIZE


def _measure_dependence(
    study: Study, levels: np.ndarray, column: pd.Series, groups: Grouping
) -> Dependence | None:
    """Return the correlations if they are beyond chance and inflate a test's variance.

    A statistic that multiplies two variables has its variance inflated by the product of their
    correlations, times the number of other samples in a sample's group.
    """
    design, sample_count = study.design, len(study.samples)
    basis = study.mediators.compute_basis(design.log_depth)
    if is_numeric(column):  # a smooth dependence on a measurement, such as age, is not clustering
        ranks = 2 * column.rank(pct=True).fillna(0.5).to_numpy(float) - 1
        outcome_ranks = pd.Series(study.outcome).rank()
        if abs(np.corrcoef(ranks, outcome_ranks)[0, 1]) > _MAX_OUTCOME_CORRELATION:
            return None
        degree = min(_MAX_TREND_DEGREE, len(groups) // 4)
        basis = find_independent_columns(np.polynomial.legendre.legvander(ranks, degree), basis)[1]
    response = study.outcome_family.compute_working_response(study.response)
    response = pd.Series(residualise_on_basis(response, basis)).rank().to_numpy()
    taxa = normalise_rows(project_out(levels, basis))
    outcome = normalise_rows(project_out(response, basis))
    exposure = normalise_rows(study.exposure - study.exposure.mean())
    pair_count = (groups.sizes * (groups.sizes - 1)).sum() / 2
    neighbour_count = 2 * pair_count / sample_count

    def compute_correlation(values: np.ndarray) -> float:
        sums = groups.compute_sums(values)
        return float(np.mean(np.vecdot(sums, sums) - np.vecdot(values, values)) / neighbour_count)

    taxon_rho, outcome_rho, exposure_rho = map(compute_correlation, [taxa, outcome, exposure])
    subset = taxa[:, :: -(-sample_count // _MAX_SIMILARITY_SAMPLES)]
    similarity = (subset.T @ subset)[np.triu_indices(subset.shape[1], 1)] * sample_count / len(taxa)
    taxon_z = taxon_rho * np.sqrt(pair_count) / max(similarity.std(), 1e-12)
    outcome_z = outcome_rho * np.sqrt(pair_count)
    products = [0.0]
    if taxon_z > _MIN_TAXON_Z:
        products += [
            taxon_rho * exposure_rho,
            taxon_rho * outcome_rho * (outcome_z > _MIN_SUPPORTING_Z),
        ]
    if outcome_z > _MIN_OUTCOME_Z:
        products.append(outcome_rho * exposure_rho)
    if (inflation := neighbour_count * max(products)) < _MIN_INFLATION:
        return None
    return Dependence(str(column.name), groups, taxon_rho, outcome_rho, inflation)


def describe_dependence(found: list[Dependence], unit: str) -> str:
    """State the strongest of the `found` dependences."""
    worst = max(found, key=lambda each: each.inflation)
    taxa, outcome = max(0.0, worst.taxon_correlation), max(0.0, worst.outcome_correlation)
    return (
        f"The {len(worst.groups.codes):,} {unit} fall into {len(worst.groups):,} groups by "
        f"{worst.name!r}, within which they are correlated (taxa "
        f"{taxa:.2f}, outcome {outcome:.2f})"
    )


def format_cluster_option(names: list[str]) -> str:
    """Return the option that declares the clusters `names`, for Python and the command."""
    flags = " ".join(f"--cluster {name if name.isidentifier() else repr(name)}" for name in names)
    return f"cluster={names if len(names) > 1 else names[0]!r} ({flags})"
