"""A taxon's NIE as a function of rho, the strength of an unmeasured taxon-outcome confounder.

rho is the correlation that the confounder induces between the outcome's error and the taxon's
residual on the outcome model's other columns (Imai, Keele and Yamamoto 2010). It biases the taxon's
coefficient by `rho / sqrt(1 - rho^2)` times the ratio of their residual standard deviations. A
binary outcome's error is that of its latent logistic variable.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.optimize import brentq

from cramed_prob.core.errors import InputError
from cramed_prob.core.linear_algebra import find_independent_columns
from cramed_prob.core.random_streams import RandomStream
from cramed_prob.effects.contrast import Perturbation, draw_perturbation
from cramed_prob.effects.decomposition import Decomposer
from cramed_prob.effects.outcome_design import FIRST_COVARIATE, OutcomeDesign
from cramed_prob.effects.pseudo_response import substitute_response
from cramed_prob.effects.taxon_sets import compute_limits
from cramed_prob.fitting.outcome import fit_outcome
from cramed_prob.parallel import split_range
from cramed_prob.results.result import Result

_BATCH_CELLS = 2**18


class EffectCurve(NamedTuple):
    """NIE(rho) = nie - bias * rho / sqrt(1 - rho^2). Index 0 is the estimate; others are draws."""

    nie: np.ndarray
    bias: np.ndarray
    max_effect: float  # 1 for a risk difference
    level: float  # confidence level

    def compute_interval(self, rho: float) -> tuple[float, float, float]:
        """Return the estimate and its lower and upper confidence limits at `rho`."""
        values = self.nie - self.bias * np.tan(np.arcsin(rho))
        values = np.clip(values, -self.max_effect, self.max_effect)
        return values[0], *compute_limits(values[1:], self.level)

    @property
    def rho_zero(self) -> float:
        """The rho at which the estimate is zero."""
        return float(np.sin(np.arctan(self.nie[0] / self.bias[0]))) if self.bias[0] else 0.0

    def find_rho_limit(self) -> float:
        """Return the rho of smallest magnitude at which the interval contains zero."""

        def compute_margin(rho: float) -> float:
            return min(np.sign(self.nie[0]) * np.array(self.compute_interval(rho)[1:]))

        if compute_margin(0.0) <= 0:
            return 0.0
        bound = self.rho_zero
        return bound if compute_margin(bound) >= 0 else brentq(compute_margin, 0.0, bound)


class OutcomeRegression:
    """The unpenalised outcome model on the linearly independent subset of `taxa`."""

    def __init__(self, result: Result, taxa: np.ndarray) -> None:
        study = substitute_response(result.study, result.outcome_fit.pseudo_response)
        if not study.outcome_family.is_linear and study.outcome_family.latent_noise_sd is None:
            raise InputError(
                "The sensitivity analysis needs a binary outcome, or a continuous one that is "
                f"linear and not censored; got outcome_family {study.outcome_family.name!r}."
            )
        if study.interactions.terms or study.interactions.levels:
            raise InputError(
                "The sensitivity analysis assumes that each taxon has one slope, and this result "
                "has interaction terms or an effect_modifier. To analyse the model without them, "
                "call mediate with interaction=False and no effect_modifier."
            )
        design = OutcomeDesign(study, result.scale, taxa)
        is_independent = find_independent_columns(design.x)[0][design.fixed_count :]
        self.result, self.taxa = result, taxa[is_independent]
        self.design = design = OutcomeDesign(study, result.scale, self.taxa)
        family, fit = design.family, result.outcome_fit.standardised
        if fit is None or not np.array_equal(self.taxa, result.outcome_fit.taxa):
            fit = fit_outcome(design.x, design.y, family, design.scheme)
        self.fit, self.residuals = fit, design.scheme.whiten(design.y - design.x @ fit.coef)
        self.x = design.scheme.whiten(design.x.T).T if family.is_linear else design.x
        self.precision = np.linalg.pinv(self.x.T @ self.x / len(design.y), hermitian=True)
        if family.latent_noise_sd is not None:
            self.residuals = np.full(len(design.y), family.latent_noise_sd)

    def draw_curve(self, taxon: int, draw_count: int, level: float, seed: int) -> EffectCurve:
        """Draw the NIE as `bootstrap` does, and the bias under the same sample weights."""
        result, study, design = self.result, self.result.study, self.design
        rng = RandomStream.SENSITIVITY.create_generator(seed, taxon)
        column, scheme = self._get_column(taxon), study.resampling_scheme
        decomposer = Decomposer(result, result.regression, self.taxa, np.array([taxon]))
        taxon_residuals = self.x @ self.precision[column] / self.precision[column, column]

        def compute_terms(coef: np.ndarray, perturbation: Perturbation | None) -> np.ndarray:
            params = np.tile(result.fits.params[taxon], (len(coef), 1, 1))
            data_coef = design.convert_to_data_units(coef)
            nie = decomposer.compute_effects(data_coef, params, perturbation).nie[:, 0]
            weights = np.ones((1, len(design.y))) if perturbation is None else perturbation.weights
            sd_ratio = np.sqrt((weights @ self.residuals**2) / (weights @ taxon_residuals**2))
            return np.stack([nie, sd_ratio * nie / np.where(nie == 0, 1.0, coef[:, column])])

        terms = [compute_terms(self.fit.coef[None], None)]
        for batch in split_range(draw_count, _BATCH_CELLS // len(design.y)):
            coef = self.fit.draw_coefficients(scheme, batch.stop - batch.start, rng)
            terms.append(compute_terms(coef, draw_perturbation(study, len(coef), rng)))
        nie, bias = np.hstack(terms)
        return EffectCurve(nie, bias, design.family.max_effect, level)

    def compute_covariate_benchmarks(self, taxon: int) -> pd.DataFrame:
        """Return the rho that each outcome covariate would induce if it were omitted."""
        names, rows = self.result.study.outcome_covariates.columns, []
        for covariate in range(FIRST_COVARIATE, self.design.fixed_count):
            pair = [covariate, self._get_column(taxon)]
            partial_covariance = np.linalg.pinv(self.precision[np.ix_(pair, pair)])
            partial_sd = np.sqrt(np.diag(partial_covariance))
            effect = self.fit.coef[covariate] * partial_sd[0]
            r_outcome = effect / np.sqrt(effect**2 + np.mean(self.residuals**2))
            rows.append((partial_covariance[0, 1] / partial_sd.prod(), r_outcome))
        table = pd.DataFrame(rows, names, ["r_taxon", "r_outcome"], dtype=float)
        return table.assign(rho=table.prod(axis=1)).reset_index(names="covariate")

    def _get_column(self, taxon: int) -> int:
        return self.design.fixed_count + self.taxa.tolist().index(taxon)
