"""Forward selection of the interaction terms, by robust score tests."""

from dataclasses import replace

import numpy as np
from scipy.special import ndtr

from cramed_prob.core.linear_algebra import find_independent_columns, residualise_on_basis
from cramed_prob.effects.fitted_study import FittedStudy
from cramed_prob.effects.outcome_design import OutcomeDesign, OutcomeFit
from cramed_prob.effects.pseudo_response import substitute_response
from cramed_prob.effects.terms import build_term_columns
from cramed_prob.fitting.outcome_modes import find_outcome_mode
from cramed_prob.models.outcome_families import NormalFamily
from cramed_prob.resampling.leverage import compute_leverage_factors
from cramed_prob.study.interactions import EXPOSURE_FACTOR, SCREENING_LEVEL, Interactions, Term

_MIN_PRIMARY_Z = 2.5  # of a taxon's average slope
_MIN_RESIDUAL_NORM = 1e-4  # of a unit column; below it, the term is not identified
_MAX_COLUMNS_PER_SAMPLE = 0.75  # per effective sample


class ScoreTests:
    """The score statistics of further columns, given a design that grows by one at a time."""

    def __init__(self, design: OutcomeDesign, candidates: np.ndarray) -> None:
        self._scheme, rows = design.scheme, np.vstack([design.x.T, candidates.T])
        if type(design.family) is NormalFamily:
            rows, self._response = self._scheme.whiten(rows), self._scheme.whiten(design.y)
        else:
            mode = find_outcome_mode(design.x, design.y, design.family)
            root = np.sqrt(np.maximum(mode.information, 1e-8))
            rows, self._response = rows * root, mode.scores / root
        self._columns, self._candidates = np.split(rows, [design.x.shape[1]])
        self.basis = find_independent_columns(self._columns.T)[1]

    def estimate_coefficients(self) -> tuple[np.ndarray, np.ndarray]:
        """Return each candidate's coefficient and its HC2 or CR2 error; NaN if not identified."""
        weights = residualise_on_basis(self._candidates, self.basis)
        residuals = residualise_on_basis(self._response, self.basis)
        if self._scheme.levels:
            adjusted = self._scheme.adjust_for_leverage(weights, self.basis)[0]
        else:
            adjusted = weights * compute_leverage_factors(np.vecdot(self.basis, self.basis))
        errors = np.linalg.norm(self._scheme.aggregate_influence(adjusted * residuals), axis=1)
        squares, totals = np.vecdot(weights, weights), np.vecdot(self._candidates, self._candidates)
        squares = np.where(squares > _MIN_RESIDUAL_NORM**2 * totals, squares, np.nan)
        return weights @ residuals / squares, np.maximum(errors, 1e-12 * squares**0.5) / squares

    def regress_candidates(self) -> np.ndarray:
        """Return (columns, candidates): the coefficients of each on the initial design."""
        gram = self._columns @ self._columns.T
        return np.linalg.pinv(gram, hermitian=True) @ (self._columns @ self._candidates.T)

    def add_candidate(self, index: int) -> None:
        self.basis = find_independent_columns(self._candidates[[index]].T, self.basis)[1]


def extend_interactions(
    fitted: FittedStudy, fit: OutcomeFit, reported: np.ndarray
) -> Interactions | None:
    """Return the study's interactions with further terms for the taxa of `fit`; None if none.

    A term is added if it is significant. The `reported` taxa get terms with the modifier in any
    case. Under `interaction=True` they get one with the exposure too, as do all the taxa of a
    `fit` without terms.
    """
    study, current = (
        substitute_response(fitted.study, fit.pseudo_response),
        fitted.study.interactions,
    )
    factors = [EXPOSURE_FACTOR] if current.mode else []
    factors += range(1, len(current.levels))
    if not factors or not len(fit.taxa):
        return None
    candidates = [Term(taxon, factor, 0, 1) for factor in factors for taxon in fit.taxa.tolist()]
    taxa, candidate_factors = np.array([each[:2] for each in candidates]).T
    is_modifier = candidate_factors != EXPOSURE_FACTOR
    test_counts = np.tile(_count_tests(fitted, fit), len(factors))
    test_counts = test_counts * np.where(is_modifier, len(current.levels) - 1, 1)
    design = OutcomeDesign(study, fitted.scale, fit.taxa)
    tests = ScoreTests(design, build_term_columns(study, fitted.scale, candidates))
    sample_count = fitted.study.outcome_family.count_effective_samples(fitted.study.response)

    terms, reported = list(current.terms), np.intersect1d(reported, fit.taxa)
    subgroup_taxa = {*current.subgroup_taxa, *reported.tolist()} if current.levels else set()
    is_reported = np.isin(taxa, reported)
    while tests.basis.shape[1] < _MAX_COLUMNS_PER_SAMPLE * sample_count:
        z = np.divide(*tests.estimate_coefficients())
        p = np.minimum(2 * ndtr(-np.abs(z)) * test_counts, 1.0)
        is_requested = np.where(
            is_modifier,
            np.isin(taxa, list(subgroup_taxa)),
            (is_reported | (not current.terms)) & (current.mode is True),
        )
        eligible = np.flatnonzero(np.isfinite(z) & ((p <= SCREENING_LEVEL) | is_requested))
        if not len(eligible):
            break
        sort_keys = np.array(
            [-np.abs(z), p, ~is_reported & (p > SCREENING_LEVEL), p > SCREENING_LEVEL]
        )
        best = eligible[np.lexsort(sort_keys[:, eligible])[0]]
        terms.append(candidates[best]._replace(z=float(z[best]), p=float(p[best])))
        tests.add_candidate(best)
        if is_modifier[best]:
            subgroup_taxa.add(candidates[best].taxon)
    if len(terms) == len(current.terms) and len(subgroup_taxa) == len(current.subgroup_taxa):
        return None
    return replace(current, terms=tuple(terms), subgroup_taxa=tuple(sorted(subgroup_taxa)))


def _count_tests(fitted: FittedStudy, fit: OutcomeFit) -> np.ndarray:
    """Return each taxon's Bonferroni factor. Those with a clear slope share half of the level."""
    assert fit.standardised is not None
    coef, influence, _ = fit.standardised
    errors = np.linalg.norm(fitted.study.resampling_scheme.aggregate_influence(influence), axis=1)
    is_primary = (np.abs(coef) > _MIN_PRIMARY_Z * errors)[-len(fit.taxa) :]
    return 2 * np.where(is_primary, is_primary.sum(), np.sum(~is_primary))
