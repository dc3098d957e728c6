"""The zero-inflated Poisson family."""

import math

from cramed_prob.models.layout import ParameterLayout
from cramed_prob.models.mediator import Design
from cramed_prob.models.mediator_families.zinb import ZINBFamily

POISSON_LOG_PHI = math.log(1e18)


class ZIPFamily(ZINBFamily):
    """The ZINB with `phi` fixed at its Poisson limit."""

    description = "zero-inflated Poisson"

    def build_layout(self, design: Design) -> ParameterLayout:
        layout = super().build_layout(design)
        layout.free[layout.dispersion] = False
        layout.fixed_values[layout.dispersion] = POISSON_LOG_PHI
        return layout
