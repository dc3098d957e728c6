"""The priors of both models, as one record to print and change."""

import json
import math
from dataclasses import dataclass, field
from typing import Any

from cramed_prob.core.errors import InputError
from cramed_prob.core.field_mapping import FieldMapping
from cramed_prob.core.validation import check_open_interval
from cramed_prob.models.mediator import MediatorPriors
from cramed_prob.models.outcome_priors import OutcomePriors

MEDIATOR_PRIOR_FIELDS = FieldMapping("alpha_intercept alpha_slopes gamma log_phi centre_intercepts")
OUTCOME_PRIOR_FIELDS = FieldMapping("fixed slab expected_taxa moved_inclusion sigma any_mediation")


@dataclass(frozen=True, repr=False)
class Priors:
    """The priors of both models. Print it for a table; the cards in ``models/`` give reasons.

    Parameters
    ----------
    mediator : MediatorPriors, optional
        Priors of each taxon's count model.
    outcome : OutcomePriors, optional
        Priors of the outcome model.

    Examples
    --------
    >>> cp.Priors(outcome=cp.OutcomePriors(slab=1.0)).outcome.slab
    1.0
    """

    mediator: MediatorPriors = field(default_factory=MediatorPriors)
    outcome: OutcomePriors = field(default_factory=OutcomePriors)

    def __post_init__(self) -> None:
        for name, kind in {"mediator": MediatorPriors, "outcome": OutcomePriors}.items():
            if not isinstance(value := getattr(self, name), kind):
                raise InputError(f"{name} must be an instance of {kind.__name__}; got {value!r}.")
        for name, value in vars(self.outcome).items():
            check_open_interval(
                name, value, 1 if name in ("moved_inclusion", "any_mediation") else math.inf
            )

    def __repr__(self) -> str:
        taxa, outcome = self.mediator, self.outcome
        centre = "mean log proportion" if taxa.centre_intercepts else "0"
        origin = "the mean exposure" if taxa.centre_intercepts else "an exposure of 0"
        rows = {
            "Each taxon (MediatorPriors)": "",
            "  alpha_intercept": f"alpha0 ~ Normal({centre}, {taxa.alpha_intercept:g})",
            "  alpha_slopes": f"alpha1, alphax ~ Normal(0, {taxa.alpha_slopes:g})",
            "  gamma": f"gamma0, gamma1, gammax ~ Normal(0, {taxa.gamma:g})",
            "  log_phi": f"log phi ~ Normal(0, {taxa.log_phi:g})",
            "  centre_intercepts": f"alpha0 and gamma0 are at {origin}",
            "The outcome, on standardised columns (OutcomePriors)": "",
            "  fixed": f"beta0, beta1, betax ~ Normal(0, {outcome.fixed:g})",
            "  slab": f"beta is about ±{outcome.slab:g} for an outcome-associated taxon, else 0",
            "  expected_taxa": f"about {outcome.expected_taxa:g} are outcome-associated only",
            "  any_mediation": f"mediators are possible with probability {outcome.any_mediation:g}",
            "  moved_inclusion": (
                f"then about {outcome.moved_inclusion:g} of the exposure-associated taxa mediate"
            ),
            "  sigma": f"sigma ~ HalfNormal({outcome.sigma:g})",
        }
        return "\n".join(f"{name:<21}{text}".rstrip() for name, text in rows.items())


def serialize_priors(priors: Priors) -> str:
    """Return the JSON of a posterior's `priors` attribute, which is part of the file format."""
    mediator = MEDIATOR_PRIOR_FIELDS.encode_record(priors.mediator)
    outcome = OUTCOME_PRIOR_FIELDS.encode_record(priors.outcome)
    return json.dumps({"mediator": mediator, "outcome": outcome}, default=float)


def deserialize_priors(text: str) -> Priors:
    """Return the priors of a posterior of any release."""
    stored = json.loads(text)
    outcome = stored["outcome"]
    if "spike" in outcome:  # `slab` was then a standard deviation: the present `wide_scale`
        outcome |= {"slab": outcome["slab"] / 2, "any_mediation": OutcomePriors.any_mediation}
    outcome_priors = OutcomePriors(**OUTCOME_PRIOR_FIELDS.decode_values(outcome))
    return Priors(decode_mediator_priors(stored["mediator"]), outcome_priors)


def decode_mediator_priors(stored: dict[str, Any]) -> MediatorPriors:
    """Return the stored priors. Without the key `centre_intercepts`, every mean was 0."""
    values = MEDIATOR_PRIOR_FIELDS.decode_values({"centre_intercepts": False} | stored)
    return MediatorPriors(**values)
