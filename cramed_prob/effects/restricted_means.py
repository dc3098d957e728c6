"""Effects on the restricted mean survival time (RMST), from effects on the log time.

The model without taxa predicts each sample's RMST under the reference exposure. An effect is the
change in their average when every time is multiplied by its time ratio: first the direct effect's,
then the indirect effect's. The taxa share the latter in proportion, so all effects add up. A change
in the spread of the times belongs to the direct effect.
"""

from typing import NamedTuple

import numpy as np

from cramed_prob.effects.contrast import AdjustedContrast
from cramed_prob.effects.regression import build_total_model
from cramed_prob.fitting.outcome_modes import find_outcome_mode
from cramed_prob.models.outcome_families import SurvivalFamily
from cramed_prob.parallel import split_range
from cramed_prob.study.record import Study

_BIN_COUNT = 24  # samples with a similar prediction are averaged
_BATCH_SIZE = 1000  # draws
_MIN_STEP = 1e-6


class Conversion(NamedTuple):
    """Per draw, the factors that convert effects on the log time to differences in RMST."""

    direct: np.ndarray
    indirect: np.ndarray  # for the NIE of any taxon or set, and for its components

    def convert_overall(self, nde: np.ndarray, nie: np.ndarray) -> np.ndarray:
        """Return the NDE, the NIE and the total, on the last axis."""
        nde, nie = nde * self.direct, nie * self.indirect
        return np.stack([nde, nie, nde + nie], -1)


class RestrictedMeanModel:
    """The survival model without taxa."""

    def __init__(self, study: Study) -> None:
        assert isinstance(study.outcome_family, SurvivalFamily)
        self._family = study.outcome_family
        model = build_total_model(study, AdjustedContrast(study))
        x, (start, end), self._model = model.x, model.endpoints, model
        mode = find_outcome_mode(x, model.y, model.family)
        assert mode.parameters is not None and mode.influence is not None
        self._vector = np.append(mode.coef, mode.parameters.logs)
        influence = np.vstack([mode.influence, mode.parameters.influence])
        influence = study.resampling_scheme.aggregate_influence(influence)
        self._covariance = influence @ influence.T
        self._total_gradient = np.zeros(len(self._vector))
        self._total_gradient[len(mode.coef) - 1] = (end - start) * model.y_scale

        x[:, -1] = start
        linear = (x @ mode.coef).round(9)
        bins = np.floor((linear - linear.min()) / (np.ptp(linear) or 1.0) * _BIN_COUNT)
        members = bins == np.unique(bins)[:, None]
        self._rows, self._weights = members @ x / members.sum(1)[:, None], members.mean(1)

    def compute_conversion(
        self, nde: np.ndarray, nie: np.ndarray, rng: np.random.Generator | None = None
    ) -> Conversion:
        """With `rng`, draw the model's other parameters given each draw's total effect."""
        vectors = np.tile(self._vector, (len(nde), 1))
        if rng is not None:
            gradient, covariance = self._total_gradient, self._covariance
            vectors = rng.multivariate_normal(self._vector, covariance, len(nde), method="eigh")
            slopes = covariance @ gradient / (gradient @ covariance @ gradient)
            vectors += np.outer(nde + nie - vectors @ gradient, slopes)
        model, (coef, logs) = self._model, np.split(vectors, [self._rows.shape[1]], axis=1)
        linear = coef @ self._rows.T * model.y_scale + model.y_location
        # `logs` is that of sigma, then that of its ratio if the scales are unequal.
        powers = np.vander(model.endpoints, logs.shape[1], increasing=True)
        start_sigma, end_sigma = np.exp(powers @ logs.T)[..., None] * model.y_scale
        nde, nie = (np.where(np.abs(each) < _MIN_STEP, _MIN_STEP, each) for each in (nde, nie))
        reference, direct, exposed = (
            self._average_restricted_means(linear + shift[:, None], sigma)
            for shift, sigma in [(0 * nde, start_sigma), (nde, end_sigma), (nde + nie, end_sigma)]
        )
        return Conversion((direct - reference) / nde, (exposed - direct) / nie)

    def _average_restricted_means(self, linear: np.ndarray, sigma: np.ndarray) -> np.ndarray:
        batches = split_range(len(linear), _BATCH_SIZE)
        means = [self._family.compute_restricted_mean(linear[i], sigma[i]) for i in batches]
        return np.vstack(means) @ self._weights
