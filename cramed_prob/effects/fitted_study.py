"""The inputs that all estimates and draws of the effects share."""

from dataclasses import dataclass

from cramed_prob.fitting.mediators import MediatorFits
from cramed_prob.models.effects import Scale
from cramed_prob.selection.procedure import Procedure
from cramed_prob.study.record import Study


@dataclass(frozen=True, eq=False, repr=False)
class FittedStudy:
    """A study with its count models and its selected scale. `Result` extends it."""

    study: Study
    scale: Scale
    fits: MediatorFits
    procedure: Procedure
