"""The LASSO of the outcome on the taxa: it selects the scale and the taxa to test."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from cramed_prob.core import linear_algebra
from cramed_prob.fitting.lasso import CrossValidatedLasso, LassoFit, PathRules
from cramed_prob.fitting.robust import fit_student_t
from cramed_prob.models.effects import Scale, transform_abundance
from cramed_prob.models.outcome_families.student_t import compute_minimum_nu
from cramed_prob.parallel import map_parallel
from cramed_prob.resampling import ResamplingScheme
from cramed_prob.resampling.protocol import whiten_basis
from cramed_prob.selection.data import Mediators, WorkingResponse
from cramed_prob.selection.procedure import Procedure

_MAX_NEIGHBOUR_COUNT = 5
# Where the posterior selects, the costly end of the path and the last digits add little.
_POSTERIOR_RULES: dict[str, Any] = {"max_nonzero": 100, "tolerance": 1e-5}
_MIN_EFFECT_Z, _MIN_CORRELATION_Z = 1.5, 3.0  # in standard errors
# Both are differences in sample_count * log(cross-validated error), a chi-square scale.
_SCALE_MARGIN = 5.0  # below this, neither scale is favoured
_MAX_NULL_CONTRIBUTION = 30.0  # a taxon with beta = 0 exceeds this with probability about 1e-7
_MIN_NU, _NORMAL_NU = 2.0, 10.0  # from the second up, the residuals count as normal


class OutcomeLasso:
    """The LASSO on one scale. Columns: the taxa, then exposure and covariates if penalised."""

    def __init__(
        self,
        data: Mediators,
        scale: Scale,
        folds: np.ndarray,
        procedure: Procedure,
        restart: bool = True,
    ) -> None:
        """`restart` reproduces the published fit's convergence error, from a cold start."""
        self.scale, self.scheme, self._taxon_count = scale, data.scheme, len(data.counts)
        design_columns = [data.design.exposure, data.outcome_covariates]

        def build_rows(counts: np.ndarray) -> np.ndarray:
            abundance = transform_abundance(counts, data.design.log_depth, scale)
            abundance = data.scheme.whiten(data.scheme.centre_taxa(abundance))
            return linear_algebra.project_out(abundance, self._unpenalised)

        if procedure.penalise_exposure and not data.scheme.levels:
            self._unpenalised = np.zeros((len(folds), 0))
            abundance = transform_abundance(data.counts, data.design.log_depth, scale)
            x = np.column_stack([abundance.T, *design_columns])
            rules = PathRules(
                max_nonzero=len(abundance) // 2, stop_on_plateau=True, restart=restart
            )
        else:
            basis = linear_algebra.compute_orthonormal_basis(*design_columns)
            self._unpenalised = whiten_basis(data.scheme, basis)
            x = linear_algebra.map_row_blocks(build_rows, data.counts).T
            rules = PathRules(min_ratio=1e-3)
            if procedure.posterior:
                rules = rules._replace(**_POSTERIOR_RULES)
        self._lasso = CrossValidatedLasso(x, folds, rules)

    def fit(self, outcome: np.ndarray) -> LassoFit:
        """Fit `outcome` on all columns; select the penalty by cross-validation."""
        return self._lasso.fit(linear_algebra.residualise_on_basis(outcome, self._unpenalised))

    def fit_without(
        self, outcome: np.ndarray, columns: Sequence[int], full_fit: LassoFit | None
    ) -> list[LassoFit]:
        """Fit once without each of `columns`. Given `full_fit`, derive the penalty from it."""
        if not columns:
            return []
        if full_fit is not None and not full_fit.coef[list(columns)].any():
            return [full_fit] * len(columns)
        residual = linear_algebra.residualise_on_basis(outcome, self._unpenalised)
        return self._lasso.fit_without(residual, columns, full_fit)

    def find_neighbours(self, taxon: int, fit: LassoFit) -> np.ndarray:
        """Return the outcome-associated taxa that are most correlated with `taxon`.

        The LASSO shrinks their coefficients, and the remainder would be attributed to `taxon`.
        """
        sqrt_sample_count = len(fit.residual) ** 0.5
        effect_sizes = np.abs(fit.coef * self._lasso.scale)[: self._taxon_count] * sqrt_sample_count
        candidates = np.flatnonzero(effect_sizes > _MIN_EFFECT_Z * fit.error**0.5)
        candidates = candidates[candidates != taxon]
        correlation_z = np.abs(self._lasso.get_correlations(taxon, candidates)) * sqrt_sample_count
        nearest = np.argsort(-correlation_z.round(6), kind="stable")[:_MAX_NEIGHBOUR_COUNT]
        return candidates[nearest[correlation_z[nearest] > _MIN_CORRELATION_Z]]


class DistilledOutcome(NamedTuple):
    """An outcome adjusted for everything but the tested taxon, on one scale."""

    scale: Scale
    residual: np.ndarray
    neighbours: np.ndarray  # indices of correlated taxa to project out
    scheme: ResamplingScheme  # by which `residual` was whitened


class ScreeningResult(NamedTuple):
    """One outcome's LASSO on its best scale, and the inputs of the tests that follow it."""

    scale: Scale
    fit: LassoFit
    response: np.ndarray  # what `fit` was fitted to
    distilled_outcomes: dict[int, list[DistilledOutcome]]  # by tested taxon; one for each scale
    without_exposure: LassoFit | None


def screen_outcomes(
    data: Mediators,
    outcomes: Sequence[WorkingResponse],
    folds: np.ndarray,
    procedure: Procedure,
    is_exempt: np.ndarray,
) -> list[ScreeningResult]:
    """Screen each outcome on the scale that predicts it best. `is_exempt` taxa always pass."""
    if len(outcomes) > 1 and data.scheme.levels:  # each outcome whitens the taxa differently
        return [screen_outcomes(data, [each], folds, procedure, is_exempt)[0] for each in outcomes]
    data = data._replace(scheme=outcomes[0].scheme or data.scheme)
    scales: list[Scale] = ["counts", "log"] if procedure.scale == "auto" else [procedure.scale]
    lassos = [OutcomeLasso(data, scale, folds, procedure) for scale in scales]

    def fit_all_scales(responses: list[np.ndarray]) -> list[tuple[LassoFit, ...]]:
        by_scale = map_parallel(lambda lasso: list(map(lasso.fit, responses)), lassos, "Screening")
        return list(zip(*by_scale, strict=True))

    responses = [data.scheme.whiten(outcome.values) for outcome in outcomes]
    fits, replacements = fit_all_scales(responses), {}
    for index, outcome in enumerate(outcomes):
        if (
            outcome.is_robust
            and (robust := _limit_outliers(data, responses[index], fits[index])) is not None
        ):
            responses[index] = replacements[index] = robust
    if replacements:
        for index, refits in zip(
            replacements, fit_all_scales([*replacements.values()]), strict=True
        ):
            fits[index] = refits
    return [
        _screen_outcome(response, lassos, response_fits, procedure, is_exempt)
        for response, response_fits in zip(responses, fits, strict=True)
    ]


def _limit_outliers(
    data: Mediators, outcome: np.ndarray, fits: Sequence[LassoFit]
) -> np.ndarray | None:
    """Return `outcome` with pseudo-residuals in place of heavy-tailed ones; else None.

    The residuals are those of the LASSO, so a large value that the taxa explain is not an outlier.
    """
    basis, residual = (
        data.compute_whitened_basis(),
        fits[_select_scale_indices(fits, 0.0)[0]].residual,
    )
    fit = fit_student_t(basis, residual, max(_MIN_NU, compute_minimum_nu(outcome, basis.shape[1])))
    if fit.nu >= _NORMAL_NU:
        return None
    return outcome - residual + basis @ fit.coef + fit.pseudo_residuals


def _screen_outcome(
    outcome: np.ndarray,
    lassos: Sequence[OutcomeLasso],
    fits: Sequence[LassoFit],
    procedure: Procedure,
    is_exempt: np.ndarray,
) -> ScreeningResult:
    """Select the taxa to test and build their inputs. `fits` has one fit for each of `lassos`."""
    taxon_count = len(is_exempt)
    [best_index] = _select_scale_indices(fits, margin=0.0)
    tested_taxa = np.flatnonzero((fits[best_index].coef[:taxon_count] != 0) | is_exempt).tolist()
    # Only studentised statistics are comparable between scales.
    margin = _SCALE_MARGIN if procedure.studentise else 0.0
    if procedure.posterior:  # the tests select nothing, so a valid but weaker choice suffices
        indices = _select_scale_indices(fits, margin + _MAX_NULL_CONTRIBUTION)
        scale_indices = dict.fromkeys(tested_taxa, indices)
    else:
        scale_indices = _select_test_scales(outcome, lassos, fits, tested_taxa, margin)

    no_taxa = np.zeros(0, int)
    distilled: dict[int, list[DistilledOutcome]] = {taxon: [] for taxon in tested_taxa}
    for index, (lasso, fit) in enumerate(zip(lassos, fits, strict=True)):
        taxa = [taxon for taxon in tested_taxa if index in scale_indices[taxon]]
        full_fit = None if procedure.penalise_exposure else fit
        for taxon, reduced in zip(taxa, lasso.fit_without(outcome, taxa, full_fit), strict=True):
            neighbours = lasso.find_neighbours(taxon, fit) if procedure.studentise else no_taxa
            distilled[taxon].append(
                DistilledOutcome(lasso.scale, reduced.residual, neighbours, lasso.scheme)
            )
    without_exposure = None
    if procedure.penalise_exposure and not lassos[0].scheme.levels:
        [without_exposure] = lassos[best_index].fit_without(outcome, [taxon_count], None)
    return ScreeningResult(
        lassos[best_index].scale, fits[best_index], outcome, distilled, without_exposure
    )


def _select_test_scales(
    outcome: np.ndarray,
    lassos: Sequence[OutcomeLasso],
    fits: Sequence[LassoFit],
    taxa: Sequence[int],
    margin: float,
) -> dict[int, list[int]]:
    """Map each of `taxa` to the indices of the scales that the other taxa do not rule out.

    A scale chosen with the tested taxon in the model favours that taxon's larger statistic, which
    up to doubles the size of its test. Cross-validation is therefore repeated without the taxon,
    unless its coefficient is 0 on both scales or the difference between the scales is too large
    for a null taxon to have caused.
    """
    scale_indices = dict.fromkeys(taxa, _select_scale_indices(fits, margin))
    if len(_select_scale_indices(fits, margin + _MAX_NULL_CONTRIBUTION)) > 1:
        active_taxa = [taxon for taxon in taxa if any(fit.coef[taxon] != 0 for fit in fits)]
        by_scale = [lasso.fit_without(outcome, active_taxa, None) for lasso in lassos]
        for taxon, *reduced_fits in zip(active_taxa, *by_scale, strict=True):
            scale_indices[taxon] = _select_scale_indices(reduced_fits, margin)
    return scale_indices


def _select_scale_indices(fits: Sequence[LassoFit], margin: float) -> list[int]:
    """Return the indices of the `fits` whose `sample_count * log(error)` is near the minimum.

    With `margin=0` there is one index. Ties go to the last, which is the log scale.
    """
    ratio = np.exp(margin / len(fits[0].residual)) * (1 + 1e-9)
    max_error = min(fit.error for fit in fits) * ratio
    indices = [index for index, fit in enumerate(fits) if fit.error <= max_error]
    return indices if margin > 0 else indices[-1:]
