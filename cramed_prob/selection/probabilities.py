"""Selection from posterior probabilities: q-values, sets of taxa, and several outcomes."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

_MIN_PROBABILITY = 0.5
_MIN_MEMBER_PROBABILITY, _MIN_SET_PROBABILITY = 0.01, 0.9
_MIN_CORRELATION, _MIN_RELATIVE_CORRELATION = 0.5, 0.25
_MAX_SET_SIZE, _MAX_CANDIDATE_COUNT = 10, 200
_PROPORTION_GRID = (np.arange(500) + 0.5) / 500


class MediatorSet(NamedTuple):
    """Taxa of which at least one mediates, with `probability`."""

    taxa: np.ndarray
    probability: float


def compute_posterior_q_values(probabilities: np.ndarray) -> np.ndarray:
    """Return the mean probability of error among the taxa that are at least as probable.

    A taxon that is more likely false than true gets its own probability of error, so that it
    cannot be selected on the strength of the others.
    """
    errors = 1 - probabilities
    ordered = np.sort(errors)
    counts = np.searchsorted(ordered, errors, side="right")
    return np.where(
        probabilities > _MIN_PROBABILITY, np.cumsum(ordered)[counts - 1] / counts, errors
    )


def estimate_any_probability(is_mediator: np.ndarray, probabilities: np.ndarray) -> float:
    """Return P(at least one mediates), from (draws, taxa) indicators and their probabilities."""
    frequency = min(is_mediator.any(1).mean(), 1 - 0.5 / len(is_mediator))
    return float(np.clip(frequency, probabilities.max(), min(1.0, probabilities.sum())))


def find_mediator_sets(
    is_mediator: np.ndarray,
    probabilities: np.ndarray,
    columns: np.ndarray,
    clades: np.ndarray,
    fdr: float,
) -> list[MediatorSet]:
    """Return disjoint sets of unselected taxa that share one probability, most probable first.

    `columns` (samples, taxa) is standardised. Every pair of members is correlated; less so if they
    have the same non-negative code in `clades`. The sets and the selected taxa together keep `fdr`.
    """
    is_selected = compute_posterior_q_values(probabilities) <= fdr
    is_candidate = ~is_selected & (probabilities >= _MIN_MEMBER_PROBABILITY)
    taxa = np.argsort(-probabilities * is_candidate, kind="stable")
    taxa = taxa[: min(is_candidate.sum(), _MAX_CANDIDATE_COUNT)]
    correlations = np.abs(columns[:, taxa].T @ columns[:, taxa]) / len(columns)
    is_relative = (clades[taxa, None] == clades[taxa]) & (clades[taxa] >= 0)
    is_similar = correlations >= np.where(is_relative, _MIN_RELATIVE_CORRELATION, _MIN_CORRELATION)
    indicators, is_free, sets = is_mediator[:, taxa], np.ones(len(taxa), bool), []
    for first in np.flatnonzero(probabilities[taxa] >= 1 / _MAX_SET_SIZE).tolist():
        if not is_free[first]:
            continue
        members = _build_set(first, indicators, is_similar & is_free, 1 - fdr)
        probability = estimate_any_probability(indicators[:, members], probabilities[taxa[members]])
        if len(members) > 1 and probability >= min(_MIN_SET_PROBABILITY, 1 - fdr):
            is_free[members] = False
            sets.append(MediatorSet(taxa[members], probability))
    sets.sort(key=lambda each: -each.probability)
    errors = (
        np.cumsum([1 - each.probability for each in sets]) + (1 - probabilities[is_selected]).sum()
    )
    is_within_rate = errors <= fdr * (is_selected.sum() + np.arange(1, len(sets) + 1))
    return sets[: np.flatnonzero(is_within_rate).max(initial=-1) + 1]


def _build_set(
    first: int, indicators: np.ndarray, is_similar: np.ndarray, level: float
) -> list[int]:
    """Add the taxon that covers the most further draws, until `level` of them are covered."""
    members, is_covered, is_allowed = [first], indicators[:, first], is_similar[first]
    while len(members) < _MAX_SET_SIZE and (len(members) < 2 or is_covered.mean() < level):
        gains = indicators[~is_covered].sum(0) * is_allowed / len(indicators)
        if gains.max() < _MIN_MEMBER_PROBABILITY:
            break
        members.append(best := int(gains.argmax()))
        is_covered, is_allowed = is_covered | indicators[:, best], is_allowed & is_similar[best]
    return members


def compute_multiplicity_factors(any_probabilities: Sequence[float]) -> np.ndarray:
    """Return the factor on each analysis's probabilities, when several are read together.

    Alone, an analysis has mediators with prior probability about 1/2. Together, that proportion is
    learned from them all, under a Beta(1, analyses) prior that expects about one to have any.
    """
    own = np.clip(any_probabilities, 1e-12, 1.0)
    proportion = _PROPORTION_GRID[:, None] ** 2  # finer near 0
    marginal = proportion * own + (1 - proportion) * (1 - own)
    log_prior = (len(own) - 1) * np.log1p(-proportion[:, 0]) + np.log(_PROPORTION_GRID)
    weights = softmax(log_prior + np.log(marginal).sum(1))
    return np.minimum(weights @ (proportion / marginal), 1.0)
