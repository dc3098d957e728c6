"""Test both paths of every taxon, for one outcome or several."""

from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from cramed_prob.fitting.lasso import LassoFit
from cramed_prob.fitting.mediators import MediatorFits
from cramed_prob.models.effects import Scale
from cramed_prob.parallel import map_parallel, split_range
from cramed_prob.selection import collinearity, exposure_tests, zidcrt
from cramed_prob.selection.data import Mediators, TaxonTest, WorkingResponse
from cramed_prob.selection.multiplicity import STOREY_LAMBDA, compute_joint_q_values
from cramed_prob.selection.procedure import MAX_RESAMPLES, Procedure
from cramed_prob.selection.screening import ScreeningResult, screen_outcomes

MIN_DRAW_COUNT = 3200
_MIN_PARALLEL_SAMPLE_COUNT = 500
_SCREENING_EXEMPTION_LEVEL = 0.05  # a taxon with a smaller exposure p-value is always tested


class MediationTestResult(NamedTuple):
    """The tests of one outcome. The three columns are: joint, abundance, presence."""

    scale: Scale
    lasso: LassoFit  # a taxon that is not its own representative has coefficient 0
    response: np.ndarray  # the LASSO's: standardised, and robust if the family is
    tested: np.ndarray
    p_outcome: np.ndarray
    p_exposure: np.ndarray  # (taxa, 3)
    q: np.ndarray  # (taxa, 3)
    p_direct: float | None  # None where the LASSO does not estimate the direct effect
    representative: np.ndarray  # for each taxon, the index of the taxon whose tests it shares
    duplicate_groups: Sequence[np.ndarray] = ()  # also where the procedure does not merge them
    masked_groups: Sequence[np.ndarray] = ()  # correlated; significant only together

    @property
    def p_global(self) -> float:
        """The minimum q-value. Under the global null, every selection is false."""
        return float(self.q[:, 0].min())

    @property
    def p_joint(self) -> np.ndarray:
        """Each taxon's p-value for mediation: the larger of those of its two paths."""
        return np.maximum(self.p_outcome, self.p_exposure[:, 0])


def run_mediation_tests(
    data: Mediators,
    outcomes: Sequence[WorkingResponse],
    folds: np.ndarray,
    procedure: Procedure,
    fdr: float,
    seed: int,
) -> tuple[MediatorFits, list[MediationTestResult]]:
    """Return every taxon's fit, and one result per outcome that does not depend on the others.

    With `procedure.studentise`, only the representative of a group of duplicate taxa is tested,
    and the other members get its results.
    """
    first_stage = exposure_tests.run_exposure_tests(data, procedure, seed)
    duplicate_groups = collinearity.find_duplicate_groups(data, eligible=first_stage.fits.converged)
    merged_groups = duplicate_groups if procedure.studentise else []
    representative = collinearity.get_representatives(merged_groups, len(data.counts))
    distinct_taxa = np.unique(representative)
    distinct_data = data._replace(counts=data.counts[distinct_taxa]) if merged_groups else data
    tests = first_stage.select_taxa(distinct_taxa)
    results = _test_distinct_taxa(distinct_data, tests, outcomes, folds, procedure, fdr, seed)
    expanded = [_expand_result(result, representative) for result in results]
    return first_stage.fits, [each._replace(duplicate_groups=duplicate_groups) for each in expanded]


def compute_q_values(
    procedure: Procedure,
    tested: np.ndarray,
    p_outcome: np.ndarray,
    p_exposure: np.ndarray,
    representative: np.ndarray | None = None,
) -> np.ndarray:
    """Return the q-values of the joint test; 1 for a taxon outside the family of tests.

    Taxa with the same index in `representative` count as one hypothesis.
    """
    indices = np.arange(len(tested))
    representative = indices if representative is None else representative
    in_family = (tested | procedure.adjust_over_all) & (representative == indices)
    q = np.ones(len(tested))
    p_values = p_outcome[in_family], p_exposure[in_family]
    q[in_family] = compute_joint_q_values(*p_values, procedure.adjustment)
    return q[representative]


def _test_distinct_taxa(
    data: Mediators,
    first_stage: exposure_tests.ExposureTestResult,
    outcomes: Sequence[WorkingResponse],
    folds: np.ndarray,
    procedure: Procedure,
    fdr: float,
    seed: int,
) -> list[MediationTestResult]:
    """Screen, test and adjust, treating every row of `data.counts` as its own hypothesis."""
    taxon_count = len(data.counts)
    is_exempt = np.full(taxon_count, not procedure.screen)
    if procedure.permute_exposure:
        is_exempt |= first_stage.p_values[:, 0] <= _SCREENING_EXEMPTION_LEVEL
    screenings = screen_outcomes(data, outcomes, folds, procedure, is_exempt)
    taxa = sorted({taxon for screening in screenings for taxon in screening.distilled_outcomes})
    null_params = zidcrt.fit_outcome_null_models(data, procedure, first_stage.fits, taxa)
    basis = data.compute_basis(data.design.log_depth)
    has_second_stage = not procedure.posterior and not data.scheme.levels

    def test_taxon(taxon: int) -> dict[int, tuple[float, np.ndarray]]:
        """Return (p_outcome, p_exposure) by the index of each outcome that tests `taxon`."""
        indices = [i for i, each in enumerate(screenings) if taxon in each.distilled_outcomes]
        first_p_values = first_stage.p_values[taxon]
        is_selectable = first_p_values.min() <= max(exposure_tests.REFIT_THRESHOLD, fdr)
        inputs, test = [], TaxonTest(data, procedure, seed, taxon)
        for index in indices:
            max_draws = MIN_DRAW_COUNT
            if is_selectable and not procedure.posterior:
                max_draws = _compute_required_draws(taxon_count, screenings[index], procedure, fdr)
            distilled = screenings[index].distilled_outcomes[taxon]
            inputs.append(zidcrt.ConditionalTestInput(distilled, procedure.resamples or max_draws))
        p_outcome = zidcrt.compute_outcome_p_values(test, basis, null_params[taxon], inputs)
        p_exposure = np.tile(first_p_values, (len(indices), 1))
        if has_second_stage:
            rows = p_outcome <= max(STOREY_LAMBDA, fdr)
            p_exposure[rows] = exposure_tests.refine_exposure_p_values(
                test, first_stage, p_outcome[rows]
            )
        return dict(zip(indices, zip(p_outcome, p_exposure, strict=True), strict=True))

    # Short tests are mostly Python code, which two threads run more slowly than one.
    is_short = procedure.posterior and data.counts.shape[1] < _MIN_PARALLEL_SAMPLE_COUNT
    tasks = [taxa[task] for task in split_range(len(taxa), len(taxa) if is_short else 1)]
    by_task = map_parallel(lambda task: list(map(test_taxon, task)), tasks, "Testing taxa")
    p_values = dict(zip(taxa, chain(*by_task), strict=True))

    results, all_taxa = [], np.arange(taxon_count)
    for index, screening in enumerate(screenings):
        tested = np.isin(all_taxa, list(screening.distilled_outcomes))
        p_outcome, p_exposure = np.ones(taxon_count), first_stage.p_values.copy()
        for taxon in screening.distilled_outcomes:
            p_outcome[taxon], p_exposure[taxon] = p_values[taxon][index]
        q = [compute_q_values(procedure, tested, p_outcome, p) for p in p_exposure.T]
        p_direct = None
        if screening.without_exposure is not None:
            residual = screening.without_exposure.residual
            max_draws = procedure.resamples or MIN_DRAW_COUNT
            p_direct = zidcrt.compute_direct_p_value(data, residual, procedure, seed, max_draws)
        tests = screening.response, tested, p_outcome, p_exposure, np.column_stack(q), p_direct
        result = MediationTestResult(screening.scale, screening.fit, *tests, all_taxa)
        if has_second_stage:  # the posterior reports such groups as sets
            result = result._replace(masked_groups=_find_masked_groups(data, result, fdr))
        results.append(result)
    return results


def _find_masked_groups(
    data: Mediators, result: MediationTestResult, fdr: float
) -> list[np.ndarray]:
    """Find correlated taxa with evidence on both paths as a group, but not for any member."""
    taxon_count, bonferroni_level = len(data.counts), fdr / max(1, result.tested.sum())
    is_significant = (result.q[:, 0] <= fdr) | (result.p_outcome <= bonferroni_level)
    candidates = np.flatnonzero((result.lasso.coef[:taxon_count] != 0) & ~is_significant)
    model, level = (data, result.scale, result.lasso), fdr / taxon_count
    groups = collinearity.find_jointly_associated_groups(*model, candidates, level)
    has_exposure_path = result.p_exposure[:, 0] <= fdr
    return [g for g in groups if has_exposure_path[g].any() and not is_significant[g].any()]


def _expand_result(result: MediationTestResult, representative: np.ndarray) -> MediationTestResult:
    """Convert a result for the distinct taxa to one for all taxa."""
    distinct_taxa, rows = np.unique(representative, return_inverse=True)
    taxon_coef, other_coef = np.split(result.lasso.coef, [len(distinct_taxa)])
    coef = np.append(np.zeros(len(representative)), other_coef)
    coef[distinct_taxa] = taxon_coef
    return result._replace(
        lasso=result.lasso._replace(coef=coef),
        tested=result.tested[rows],
        p_outcome=result.p_outcome[rows],
        p_exposure=result.p_exposure[rows],
        q=result.q[rows],
        representative=representative,
        masked_groups=[distinct_taxa[members] for members in result.masked_groups],
    )


def _compute_required_draws(
    taxon_count: int, screening: ScreeningResult, procedure: Procedure, fdr: float
) -> int:
    """Return 1.5 times the draws whose minimum p-value survives adjustment, within bounds."""
    is_filtered = procedure.adjustment in ("adaptive", "adafilter") or not procedure.adjust_over_all
    hypothesis_count = len(screening.distilled_outcomes) if is_filtered else taxon_count
    factor = 1 + np.log(taxon_count) if procedure.adjustment == "by" else 1
    return int(np.clip(1.5 * hypothesis_count * factor / fdr + 1, MIN_DRAW_COUNT, MAX_RESAMPLES))
