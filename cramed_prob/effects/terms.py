"""The columns of the interaction terms.

Factors are centred, so a taxon's own coefficient stays its average slope.
"""

from collections.abc import Sequence

import numpy as np

from cramed_prob.models.effects import Scale, transform_abundance
from cramed_prob.study.interactions import Term
from cramed_prob.study.record import Study


def build_term_values(
    study: Study, scale: Scale, terms: Sequence[Term], exposure: float | None = None
) -> np.ndarray:
    """Return (terms, samples), at the observed exposures or with `exposure` for every sample."""
    counts = study.counts[[term.taxon for term in terms]]
    levels = transform_abundance(counts, np.log(study.depth), scale)
    factors = study.interactions.build_factors(study.exposure, exposure)
    return (levels - levels.mean(1, keepdims=True)) * factors[[term.factor for term in terms]]


def build_term_columns(study: Study, scale: Scale, terms: Sequence[Term]) -> np.ndarray:
    """Return (samples, terms), as the outcome model takes them."""
    return study.resampling_scheme.centre_taxa(build_term_values(study, scale, terms)).T
