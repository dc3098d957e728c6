"""The check behind `outcome_family="auto"`: a robust total must agree with the difference in means.

Both estimate the same effect if the exposure shifts the whole distribution. If it changes the tail,
the robust model discounts one group's values as outliers, and can even reverse the sign.
"""

from dataclasses import replace

from cramed_prob.effects.contrast import AdjustedContrast
from cramed_prob.effects.regression import estimate_total_effect
from cramed_prob.models.outcome_families import NormalFamily
from cramed_prob.results.formatting import format_number
from cramed_prob.study.record import Study

_LEVEL = 0.99  # a few gross outliers widen this interval as much as they move it


def find_normal_alternative(study: Study, robust_total: float) -> Study | None:
    """Return `study` with a normal outcome, if least squares rejects `robust_total`; else None."""
    if not study.outcome_family.is_robust:
        return None
    normal = replace(study, outcome_family=NormalFamily())
    total = estimate_total_effect(normal, AdjustedContrast(normal))
    if not total._replace(estimate=total.estimate - robust_total).excludes_zero(_LEVEL):
        return None
    note = (
        f"{study.contrast.column} appears to change the tail of {study.outcome_name}: the total "
        f"effect is {format_number(total.estimate)} on its mean, but {format_number(robust_total)} "
        "under a Student-t model, which treats that tail as outliers. The outcome was therefore "
        "modelled as normal. Consider outcome_transform='log' or 'rank'."
    )
    return replace(normal, notes=(*study.notes, note))
