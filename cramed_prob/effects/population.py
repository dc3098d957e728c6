"""The indirect and total effects in all the samples of a study, or in one subgroup."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from cramed_prob.core.linear_algebra import compute_orthonormal_basis, residualise_on_basis
from cramed_prob.effects.contrast import AdjustedContrast, Perturbation
from cramed_prob.effects.fitted_study import FittedStudy
from cramed_prob.effects.outcome_design import compute_baseline
from cramed_prob.effects.regression import TotalEffect
from cramed_prob.effects.terms import build_term_values
from cramed_prob.models.effects import transform_abundance


class Reweighting(NamedTuple):
    """One row per draw."""

    contrast_weights: np.ndarray  # per sample of the population
    total: np.ndarray


class IndirectEffects(NamedTuple):
    """One row per draw. A taxon's effect is `slope` times its linear one, plus its remainder."""

    by_taxon: np.ndarray
    total: np.ndarray
    slope: np.ndarray | float
    remainders: np.ndarray


class Population:
    """The samples `rows`, by default all, under the whole study's outcome model of `taxa`."""

    def __init__(
        self,
        fitted: FittedStudy,
        total: TotalEffect,
        taxa: np.ndarray,
        rows: np.ndarray | None = None,
    ) -> None:
        self._fitted, self._total, study = fitted, total, fitted.study
        self._rows = slice(None) if rows is None else rows
        self._subset = study if rows is None else study.select_samples(rows)
        self.contrast = AdjustedContrast(self._subset)
        levels = transform_abundance(study.counts[taxa], np.log(study.depth), fitted.scale)
        self.levels = levels[:, self._rows]
        self._term_taxa = pd.Index(taxa).get_indexer([t.taxon for t in study.interactions.terms])

    def reweight_samples(self, perturbation: Perturbation | None, draw_count: int) -> Reweighting:
        """Apply `perturbation`, which covers the whole study. None keeps the samples' weights."""
        multipliers = np.zeros((draw_count, len(self._subset.samples)))
        if perturbation is not None:
            perturbation = perturbation._replace(weights=perturbation.weights[:, self._rows])
            multipliers = self.contrast.compute_multipliers(perturbation)
        total = self._total.estimate + multipliers @ self._total.influence
        return Reweighting(self.contrast.perturb_weights(multipliers), total)

    def compute_indirect_effects(
        self, coef: np.ndarray, own_beta: np.ndarray, weights: np.ndarray, exposure: float
    ) -> IndirectEffects:
        """Return the effects of the taxa's changes with the exposure held at `exposure`.

        `coef` and `own_beta` are as for `Decomposer.compute_effects`.
        """
        study, terms = self._fitted.study, self._fitted.study.interactions.terms
        first_taxon = coef.shape[1] - len(self.levels)
        fixed, term_coef, beta = np.split(coef, [first_taxon - len(terms), first_taxon], axis=1)
        values = build_term_values(study, self._fitted.scale, terms, exposure)[:, self._rows]
        shifts, term_effects = weights @ self.levels.T, term_coef * (weights @ values.T)
        own = self._add_terms(own_beta * shifts, term_effects)
        linear_total = np.vecdot(beta, shifts) + term_effects.sum(1)
        if study.outcome_family.is_linear:
            return IndirectEffects(own, linear_total, 1.0, np.zeros(own.shape))
        # Each effect is scaled by the link's mean slope. The remainder of the total NIE is divided
        # among the taxa in proportion to their sizes.
        baseline = compute_baseline(study, fixed, exposure)[:, self._rows]
        taxon_terms = beta @ self.levels + term_coef @ values
        total, slope = self._compute_mean_change(baseline, taxon_terms, weights)
        sizes = np.abs(self._add_terms(beta * shifts, term_effects))
        remainders = divide_safely(sizes, sizes.sum(1, keepdims=True))
        remainders *= total[:, None] - slope * linear_total[:, None]
        return IndirectEffects(slope * own + remainders, total, slope, remainders)

    def _add_terms(self, taxon_effects: np.ndarray, term_effects: np.ndarray) -> np.ndarray:
        """Add each interaction term's effect to that of its taxon, in place."""
        for column, effects in zip(self._term_taxa, term_effects.T, strict=True):
            taxon_effects[:, column] += effects
        return taxon_effects

    def _compute_mean_change(
        self, baseline: np.ndarray, taxon_terms: np.ndarray, weights: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the total NIE under a nonlinear link, and the link's mean slope (draws, 1).

        It is the adjusted difference in the mean that the observed taxa predict.
        """
        family, basis = self._subset.outcome_family, self.contrast.covariate_basis
        # Subtracting a function of the covariates alone keeps the link's curvature out of the
        # linear adjustment.
        change = family.compute_mean(baseline + taxon_terms)
        change -= family.compute_mean(baseline + taxon_terms @ basis @ basis.T)
        slope = family.compute_slope(baseline + taxon_terms)
        fixed_basis = compute_orthonormal_basis(basis, self._subset.exposure)
        factor = family.compute_attenuation(residualise_on_basis(taxon_terms, fixed_basis).var(1))
        return factor * (weights * change).sum(1), (factor * slope.mean(1))[:, None]


def divide_safely(numerator: np.ndarray, denominator: np.ndarray) -> np.ndarray:
    return numerator / np.where(denominator > 0, denominator, 1.0)
