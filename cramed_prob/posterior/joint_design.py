"""The columns of the joint model, and its draws in the units of the data."""

import numpy as np

from cramed_prob.core.linear_algebra import map_row_blocks, project_out, standardise_columns
from cramed_prob.effects.outcome_design import OutcomeDesign
from cramed_prob.models.effects import Scale
from cramed_prob.study.record import Study


class JointDesign(OutcomeDesign):
    """An `OutcomeDesign` of all taxa, each residualised on the fixed columns and rescaled.

    The slab's scale then refers to the variation that identifies a taxon's coefficient, and a
    taxon can enter the model without a change of the exposure's coefficient.
    """

    def __init__(self, study: Study, scale: Scale) -> None:
        super().__init__(study, scale, np.arange(len(study.taxa)))
        fixed, levels = np.split(self.x, [self.fixed_count], axis=1)
        basis, triangle = np.linalg.qr(fixed)
        self._slopes = np.linalg.lstsq(triangle, basis.T @ levels)[0]
        levels[:] = map_row_blocks(lambda rows: project_out(rows, basis), levels.T).T
        self._residual_scale = standardise_columns(levels, overwrite=True)[2]

    def convert_to_data_units(
        self, coef: np.ndarray, in_model: np.ndarray | bool = True
    ) -> np.ndarray:
        fixed, beta = np.split(coef, [self.fixed_count], axis=-1)
        beta = beta / self._residual_scale
        coef = np.concatenate([fixed - beta @ self._slopes.T, beta], axis=-1)
        return super().convert_to_data_units(coef, in_model)

    def rescale_beta(self, beta: np.ndarray, taxon_columns: np.ndarray) -> np.ndarray:
        return super().rescale_beta(beta / self._residual_scale[taxon_columns], taxon_columns)
