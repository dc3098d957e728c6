"""Effects that add up to the adjusted regression's total, from any draw of the coefficients.

A taxon's NIE is its coefficient times its observed covariate-adjusted difference. The NDE is
the remainder of the total. models/mediator.md gives the formulas.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from cramed_prob.effects.contrast import AdjustedContrast, Perturbation
from cramed_prob.effects.fitted_study import FittedStudy
from cramed_prob.effects.omitted_terms import OmittedTerms
from cramed_prob.effects.outcome_design import INTERCEPT, OutcomeFit
from cramed_prob.effects.population import Population, divide_safely
from cramed_prob.effects.presence import compute_presence_shift, find_unidentified_splits
from cramed_prob.effects.pseudo_response import substitute_response
from cramed_prob.effects.regression import TotalEffect, estimate_total_effect

TAXON_EFFECTS = ["nie", "niea", "niep"]
OVERALL_EFFECTS = ["nde", "nie_total", "total"]


class Effects(NamedTuple):
    """Effects with leading axes for draws. A component that is not identified is NaN."""

    nie: np.ndarray  # (..., reported taxa)
    niea: np.ndarray
    niep: np.ndarray
    nde: np.ndarray  # (...)
    nie_total: np.ndarray
    taxon_nie: np.ndarray  # (..., all the decomposer's taxa)
    in_model: np.ndarray  # a mask of the elements of `taxon_nie` that `nie_total` includes
    conditional: np.ndarray  # (..., labels): given an exposure or a subgroup; see `effect_labels`


class Decomposer:
    """Decompose the total effect over `taxa`, and split the NIE of the `reported` ones.

    Given the result's `fit`, draws allow for the terms that it omits. A robust family's
    total in each subgroup comes from it too.
    """

    def __init__(
        self,
        fitted: FittedStudy,
        total: TotalEffect,
        taxa: np.ndarray,
        reported: np.ndarray,
        fit: OutcomeFit | None = None,
    ) -> None:
        study, self._mediator_family = fitted.study, fitted.procedure.mediator_family
        self.study, self._taxa = study, pd.Index(taxa)
        self._population = Population(fitted, total, taxa)
        self.contrast = self._population.contrast
        self.reported, self.reported_columns = reported, self._taxa.get_indexer(reported)
        self._unidentified = find_unidentified_splits(study, fitted.fits)[reported]
        self._fitted, self._fit = fitted, fit
        self._subgroups, response = [], None if fit is None else fit.pseudo_response
        for rows in study.interactions.list_level_rows():
            subset = substitute_response(study, response).select_samples(rows)
            subgroup_total = estimate_total_effect(subset, AdjustedContrast(subset))
            self._subgroups.append(Population(fitted, subgroup_total, taxa, rows))

    @cached_property
    def _omitted(self) -> OmittedTerms | None:
        if self._fit is None or not len(self._fit.taxa):
            return None
        return OmittedTerms(self._fitted, self._fit, self.contrast)

    def compute_effects(
        self,
        coef: np.ndarray,
        params: np.ndarray,
        perturbation: Perturbation | None = None,
        own_beta: np.ndarray | None = None,
        imputation_rng: np.random.Generator | None = None,
        may_mediate: np.ndarray | bool = False,
    ) -> Effects:
        """Return the effects for each draw of `coef` and of the reported taxa's `params`.

        `coef` is (draws, columns) in data units, for an `OutcomeDesign` of `taxa`.
        `params` is (draws, reported taxa, parameters). Without `perturbation` the samples keep
        their weights. `own_beta` replaces the coefficients in the taxa's own
        effects, so that one outside the model has an interval too. With `imputation_rng` each
        zero's absence is drawn, not averaged over. `may_mediate` (draws, taxa) marks the taxa that
        an omitted term can bring into the model.
        """
        population, columns = self._population, self.reported_columns
        contrast_weights, total = population.reweight_samples(perturbation, len(coef))

        presence_shifts, design = np.zeros(params.shape[:2]), self.study.design
        for index, (taxon, column) in enumerate(zip(self.reported, columns, strict=True)):
            taxon_params = params[:, index]
            counts, predictors = self.study.counts[taxon], design.compute_predictors(taxon_params)
            absence = self._mediator_family.compute_absence_posterior(counts, predictors)
            if imputation_rng is not None:
                absence = 1.0 * (imputation_rng.random(absence.shape) < absence)
            taxon_data = self.study, population.levels[column], taxon_params, absence
            shift = compute_presence_shift(*taxon_data, contrast_weights, perturbation)
            presence_shifts[:, index] = shift

        own_beta = coef[:, coef.shape[1] - len(self._taxa) :] if own_beta is None else own_beta
        if perturbation is not None and self._omitted is not None:
            slopes = coef, own_beta, np.broadcast_to(may_mediate, own_beta.shape)
            coef, own_beta = self._perturb_slopes(self._omitted, *slopes, perturbation.rng)
        model, (start, end) = (coef, own_beta, contrast_weights), self.study.contrast.coded
        nie, nie_total, slope, remainders = population.compute_indirect_effects(*model, end)
        reported_nie, remainders = nie[:, columns], remainders[:, columns]
        niep = slope * self._compute_exposed_slopes(coef, own_beta)[:, columns] * presence_shifts
        sizes = np.abs(niep) + np.abs(reported_nie - remainders - niep)
        niep += remainders * divide_safely(np.abs(niep), sizes)
        niep[:, self._unidentified] = np.nan

        conditional = [nie[:, :0]]
        if interacting := self.study.interactions.exposure_taxa:
            indices = self._taxa.get_indexer(interacting)
            pure = population.compute_indirect_effects(*model, start).by_taxon[:, indices]
            conditional += [pure, nie[:, indices] - pure]
        by_level = [
            self._compute_subgroup_effects(subgroup, coef, own_beta, perturbation)
            for subgroup in self._subgroups
        ]
        conditional += [*by_level, *(each - by_level[0] for each in by_level[1:])]
        overall = total - nie_total, nie_total
        by_taxon = nie, coef[:, coef.shape[1] - len(self._taxa) :] != 0
        reported = reported_nie, reported_nie - niep, niep
        return Effects(*reported, *overall, *by_taxon, np.hstack(conditional))

    def _perturb_slopes(
        self,
        omitted: OmittedTerms,
        coef: np.ndarray,
        own_beta: np.ndarray,
        may_mediate: np.ndarray,
        rng: np.random.Generator,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return copies with perturbed slopes, which keep the mean linear predictor."""
        coef, own_beta, columns = coef.copy(), own_beta.copy(), self._taxa.get_indexer(omitted.taxa)
        beta = coef[:, columns - len(self._taxa)]
        is_candidate = may_mediate[:, columns] & (beta == 0)
        own_beta[:, columns], has_entered = omitted.draw_slopes(
            own_beta[:, columns], is_candidate, rng
        )
        coef[:, columns - len(self._taxa)] = slopes = own_beta[:, columns] * (
            has_entered | (beta != 0)
        )
        coef[:, INTERCEPT] -= (slopes - beta) @ self._population.levels[columns].mean(1)
        return coef, own_beta

    def _compute_exposed_slopes(self, coef: np.ndarray, beta: np.ndarray) -> np.ndarray:
        """Return each taxon's slope under exposure, averaged over the subgroups."""
        study, slopes, terms = self.study, beta.copy(), self.study.interactions.terms
        factors = study.interactions.build_factors(study.exposure, study.contrast.coded[1]).mean(1)
        for column, term in enumerate(terms, coef.shape[1] - len(self._taxa) - len(terms)):
            slopes[:, self._taxa.get_loc(term.taxon)] += coef[:, column] * factors[term.factor]
        return slopes

    def _compute_subgroup_effects(
        self,
        subgroup: Population,
        coef: np.ndarray,
        own_beta: np.ndarray,
        perturbation: Perturbation | None,
    ) -> np.ndarray:
        """Return the columns NDE, NIE and total, then the NIE of each of the `subgroup_taxa`."""
        weights, total = subgroup.reweight_samples(perturbation, len(coef))
        exposed = self.study.contrast.coded[1]
        nie, nie_total, *_ = subgroup.compute_indirect_effects(coef, own_beta, weights, exposed)
        columns = self._taxa.get_indexer(self.study.interactions.subgroup_taxa)
        return np.column_stack([total - nie_total, nie_total, total, nie[:, columns]])
