"""The negative binomial family."""

from cramed_prob.models.layout import ParameterLayout
from cramed_prob.models.mediator import Design
from cramed_prob.models.mediator_families.zinb import ZINBFamily


class NBFamily(ZINBFamily):
    """The ZINB with the probability of absence fixed at 0."""

    description = "negative binomial"

    def build_layout(self, design: Design) -> ParameterLayout:
        layout = super().build_layout(design)
        layout.free[layout.absence.all] = False
        return layout
