"""The outcome model's standardised design matrix, and its fit in the units of the data."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from cramed_prob.core.linear_algebra import add_intercept, standardise_columns
from cramed_prob.effects.pseudo_response import PseudoResponse
from cramed_prob.effects.terms import build_term_columns
from cramed_prob.fitting.outcome import RegressionFit, fit_outcome
from cramed_prob.models.effects import Scale, transform_abundance
from cramed_prob.study.record import Study

# The columns of the outcome model. After the covariates come any products of the exposure with an
# effect modifier, any interaction terms, and the taxa.
INTERCEPT, EXPOSURE, FIRST_COVARIATE = range(3)


class OutcomeFit(NamedTuple):
    """The outcome model from which the effects are computed, in the units of the data."""

    taxa: np.ndarray  # sorted indices into `study.taxa`
    coef: np.ndarray  # intercept, exposure, covariates, any interactions, then `taxa`
    fitted_mean: np.ndarray  # per sample
    standardised: (
        RegressionFit | None
    )  # unpenalised, with errors; None for the LASSO's coefficients
    pseudo_response: PseudoResponse | None = None  # what `standardised` fits, under a robust family

    @property
    def beta(self) -> np.ndarray:
        """The coefficients of `taxa`."""
        return self.coef[len(self.coef) - len(self.taxa) :]


def standardise_response(study: Study) -> tuple[np.ndarray, float, float]:
    """Return the response to fit, and the location and scale that its family removes from it."""
    location, scale = study.outcome_family.compute_location_and_scale(study.response)
    standardised = replace(study, outcome=study.outcome / scale - location / scale)
    return standardised.response, location, scale


def compute_baseline(study: Study, fixed: np.ndarray, exposure: float) -> np.ndarray:
    """Return (draws, samples): the linear predictor at `exposure`, without the taxa's terms."""
    baseline = fixed[:, [INTERCEPT]] + fixed[:, [EXPOSURE]] * exposure
    products = study.interactions.build_modifier_columns(study.exposure, exposure)
    covariates = np.hstack([study.outcome_covariates.to_numpy(float), products])
    return baseline + fixed[:, FIRST_COVARIATE:] @ covariates.T


def build_fixed_columns(study: Study, scale: Scale) -> np.ndarray:
    """Return the columns between the intercept and the taxa, in the units of the data."""
    terms = build_term_columns(study, scale, study.interactions.terms)
    return np.column_stack([study.exposure, study.mediators.outcome_covariates, terms])


class OutcomeDesign:
    """The outcome model's standardised columns: the intercept, `build_fixed_columns`, `taxa`."""

    def __init__(self, study: Study, scale: Scale, taxa: np.ndarray) -> None:
        self.scheme = study.resampling_scheme
        levels = transform_abundance(study.counts[taxa], np.log(study.depth), scale)
        fixed = add_intercept(build_fixed_columns(study, scale))
        self.x = np.empty((len(fixed), fixed.shape[1] + len(taxa)), order="F")
        np.concatenate([fixed, self.scheme.centre_taxa(levels).T], axis=1, out=self.x)
        _, means, scales = standardise_columns(self.x[:, EXPOSURE:], overwrite=True)
        self._mean, self._scale = np.insert(means, INTERCEPT, 0), np.insert(scales, INTERCEPT, 1)
        self.taxa, self.family = taxa, study.outcome_family
        self.fixed_count = self.x.shape[1] - len(taxa)
        self.y, self.y_mean, self.y_scale = standardise_response(study)

    def convert_to_data_units(
        self, coef: np.ndarray, in_model: np.ndarray | bool = True
    ) -> np.ndarray:
        """Convert coefficients of the standardised columns to those of the columns themselves.

        The intercept is that of the model with only the columns that `in_model` marks.
        """
        coef = coef / self._scale
        coef[..., INTERCEPT] -= coef @ (self._mean * in_model)
        coef *= self.y_scale
        coef[..., INTERCEPT] += self.y_mean
        return coef

    def rescale_beta(self, beta: np.ndarray, taxon_columns: np.ndarray) -> np.ndarray:
        """Return the standardised coefficients of some of the design's taxa in data units."""
        return beta * self.y_scale / self._scale[self.fixed_count + taxon_columns]

    def fit_unpenalised(self) -> OutcomeFit:
        """Fit all the columns, with robust errors."""
        fit = fit_outcome(self.x, self.y, self.family, self.scheme)
        return self._build_fit(fit.coef, fit)

    def complete_linear_fit(self, beta: np.ndarray, exposure_coef: float | None) -> OutcomeFit:
        """Fit the remaining coefficients by least squares, given those in data units."""
        coef, free = np.zeros(self.x.shape[1]), np.arange(self.x.shape[1]) < self.fixed_count
        coef[self.fixed_count :] = beta * self._scale[self.fixed_count :] / self.y_scale
        if exposure_coef is not None:
            coef[EXPOSURE] = exposure_coef * self._scale[EXPOSURE] / self.y_scale
            free[EXPOSURE] = False
        coef[free] = np.linalg.lstsq(self.x[:, free], self.y - self.x @ coef)[0]
        return self._build_fit(coef, None)

    def _build_fit(self, coef: np.ndarray, standardised: RegressionFit | None) -> OutcomeFit:
        mean = self.family.compute_mean(self.x @ coef) * self.y_scale + self.y_mean
        return OutcomeFit(self.taxa, self.convert_to_data_units(coef), mean, standardised)
