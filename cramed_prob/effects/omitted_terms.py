"""The uncertainty about two terms per taxon that the outcome model omits.

They are its product with the exposure, and its abundance on the other scale. Either can change the
NIE by its own size and still go undetected. models/outcome.md has the formulas.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import expit

from cramed_prob.effects.contrast import AdjustedContrast
from cramed_prob.effects.fitted_study import FittedStudy
from cramed_prob.effects.outcome_design import OutcomeDesign, OutcomeFit
from cramed_prob.effects.pseudo_response import substitute_response
from cramed_prob.effects.term_screening import ScoreTests
from cramed_prob.effects.terms import build_term_columns
from cramed_prob.models.effects import Scale, transform_abundance
from cramed_prob.models.outcome_priors import OutcomePriors
from cramed_prob.selection.bayes_factors import convert_log_bayes_factors
from cramed_prob.study.interactions import EXPOSURE_FACTOR, Term

_INTERACTION_PROBABILITY, _OTHER_SCALE_PROBABILITY = 0.7, 0.2  # a priori
_ENTRY_COUNT, _ENTRY_ODDS = 4, 4.0  # of the effects that bring a taxon into a draw's model
_WIDE_PROBABILITY, _WIDE_FACTOR = 0.25, 4.0  # the second component of a change's prior
_MAX_PROBABILITY = 0.9  # so that an interval holds the estimate, which is without the term


class SlopeChanges(NamedTuple):
    """Per taxon: the estimate of how one kind of term would change its NIE, as a slope."""

    z: np.ndarray
    errors: np.ndarray  # infinite where the other columns determine the term
    prior_probability: np.ndarray | float


class OmittedTerms:
    """The terms of the taxa of `fit`, of each kind that the options left to the data."""

    def __init__(self, fitted: FittedStudy, fit: OutcomeFit, contrast: AdjustedContrast) -> None:
        study = substitute_response(fitted.study, fit.pseudo_response)
        self.taxa, self._kinds = fit.taxa, []
        self._design = design = OutcomeDesign(study, fitted.scale, fit.taxa)
        slab = np.array(OutcomePriors().slab * design.family.predictor_scale)
        self._typical_slopes = design.rescale_beta(slab, np.arange(len(fit.taxa)))
        if study.interactions.mode:
            terms = [Term(taxon, EXPOSURE_FACTOR, 0, 1) for taxon in fit.taxa.tolist()]
            columns = build_term_columns(study, fitted.scale, terms)
            ratios = study.contrast.coded[1] - study.exposure.mean()
            has_term = np.isin(fit.taxa, study.interactions.exposure_taxa)
            prior = _INTERACTION_PROBABILITY * ~has_term
            self._kinds.append(SlopeChanges(*self._estimate_changes(columns, ratios), prior))
        if fitted.procedure.scale == "auto":
            scales: list[Scale] = ["log", "counts"] if fitted.scale == "log" else ["counts", "log"]
            counts, log_depth = study.counts[fit.taxa], np.log(study.depth)
            own, other = (transform_abundance(counts, log_depth, scale) for scale in scales)
            shifts = own @ contrast.weights
            ratios = other @ contrast.weights / np.where(shifts == 0, np.inf, shifts)
            changes = self._estimate_changes(design.scheme.centre_taxa(other).T, ratios)
            self._kinds.append(SlopeChanges(*changes, _OTHER_SCALE_PROBABILITY))

    def draw_slopes(
        self, beta: np.ndarray, is_candidate: np.ndarray, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """Add the changes to (draws, taxa) slopes, each of which assumes its taxon is in the model.

        Also return a mask of the candidates that enter the model with a term.
        """
        scales = np.hypot(beta, self._typical_slopes)
        beta, enters_model = beta.copy(), np.zeros(beta.shape, bool)
        prior_shares = is_candidate / np.maximum(is_candidate.sum(1, keepdims=True), 1)
        for z, errors, prior in self._kinds:
            changes, log_bayes_factors = _draw_changes(z, errors, scales, rng)
            odds = convert_log_bayes_factors(log_bayes_factors)
            odds *= prior * np.isfinite(errors)
            quantiles = rng.random(beta.shape)
            quantiles[quantiles > _MAX_PROBABILITY] = np.inf
            has_entered = quantiles < _compute_entry_probabilities(odds * prior_shares)
            beta += changes * (has_entered | (quantiles < odds / (odds + 1 - prior)))
            enters_model |= has_entered
        return beta, enters_model

    def _estimate_changes(
        self, columns: np.ndarray, ratios: np.ndarray | float
    ) -> tuple[np.ndarray, np.ndarray]:
        """`ratios` is each column's change across the contrast, over that of its taxon."""
        design, tests = self._design, ScoreTests(self._design, columns)
        coef, errors = tests.estimate_coefficients()
        # The taxon's own slope gives up the part of the term that its column explains.
        overlaps = np.diagonal(tests.regress_candidates()[design.fixed_count :])
        factors = design.y_scale * ratios - design.rescale_beta(overlaps, np.arange(len(coef)))
        z, errors = np.nan_to_num(coef / errors * np.sign(factors)), errors * np.abs(factors)
        return z, np.where(errors > 0, errors, np.inf)


def _compute_entry_probabilities(odds: np.ndarray) -> np.ndarray:
    """Return the probability that any of `_ENTRY_COUNT` single effects falls on each taxon.

    The taxa compete for each, so neither their number nor their correlation adds evidence.
    """
    odds = _ENTRY_ODDS * odds
    return 1 - (1 - odds / (1 + odds.sum(1, keepdims=True))) ** _ENTRY_COUNT


def _draw_changes(
    z: np.ndarray, errors: np.ndarray, scales: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Return draws of the changes given that they are not 0, and the log Bayes factors of that.

    The prior is a mixture of two normal distributions, of which the narrower has `scales`.
    """
    scales = np.array([scales, _WIDE_FACTOR * scales])
    shrinkage = 1 / (1 + (scales / errors) ** 2)  # posterior over prior variance
    narrow, wide = (z**2 * (1 - shrinkage) + np.log(shrinkage)) / 2
    narrow, wide = narrow + np.log1p(-_WIDE_PROBABILITY), wide + np.log(_WIDE_PROBABILITY)
    is_wide = rng.random(wide.shape) < expit(wide - narrow)
    scales, shrinkage = (np.where(is_wide, each[1], each[0]) for each in (scales, shrinkage))
    changes = z * np.sqrt(1 - shrinkage) + rng.standard_normal(wide.shape)
    return changes * scales * np.sqrt(shrinkage), np.logaddexp(narrow, wide)
