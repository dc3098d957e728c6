"""The input and the output of every sampler of the outcome model."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from cramed_prob.models.outcome_families import OutcomeFamily
from cramed_prob.models.outcome_priors import OutcomePriors
from cramed_prob.resampling.nesting import Grouping


class OutcomeProblem(NamedTuple):
    """The arguments of `outcome_model`, in its order."""

    x: np.ndarray
    taxon_count: int
    family: OutcomeFamily
    priors: OutcomePriors
    log_bayes_factors: np.ndarray  # per taxon, for an effect of the exposure on it
    y: np.ndarray
    levels: Sequence[Grouping] = ()
    term_evidence: np.ndarray | float = 0.0  # per taxon: its interaction terms' log Bayes factor

    @property
    def fixed_count(self) -> int:
        return self.x.shape[1] - self.taxon_count


class ClassDraws(NamedTuple):
    """Whether the exposure affects each taxon, and whether that affects the outcome."""

    exposure_associated: np.ndarray  # (chains, draws, taxa)
    outcome_associated: np.ndarray
    exposure_probability: np.ndarray  # (chains, taxa): each chain's estimate
    outcome_probability: np.ndarray
    mediation_probability: np.ndarray
    hyperparameters: dict[str, np.ndarray]  # (chains, draws), by site of `outcome_model`

    @property
    def is_mediator(self) -> np.ndarray:
        return self.exposure_associated & self.outcome_associated

    @property
    def may_mediate(self) -> np.ndarray:
        """Whether the taxon is exposure-associated, in a draw that allows mediators."""
        return self.exposure_associated & (self.hyperparameters["has_mediators"][..., None] > 0)


class OutcomeDraws(NamedTuple):
    """Draws on the standardised scale, with leading axes (chain, draw)."""

    fixed: np.ndarray
    slab_beta: np.ndarray  # each taxon's coefficient, as if added where it is not in the model
    in_model: np.ndarray
    parameters: dict[str, np.ndarray]  # the family's own, such as sigma
    classes: ClassDraws
    diverging: np.ndarray
    cluster_sd: np.ndarray | None = None  # last axis: levels
    intercepts: np.ndarray | None = None  # last axis: samples; the sum over the levels

    def marginalise(self, family: OutcomeFamily) -> OutcomeDraws:
        """Return the coefficients that predict the mean over the clusters, not that of one."""
        if self.cluster_sd is None:
            return self
        factor, offset = family.compute_marginal_terms((self.cluster_sd**2).sum(-1, keepdims=True))
        fixed = self.fixed * factor + offset * (np.arange(self.fixed.shape[-1]) == 0)
        return self._replace(fixed=fixed, slab_beta=self.slab_beta * factor)

    @property
    def coef(self) -> np.ndarray:
        """The coefficients of all columns. A taxon's is 0 outside the model."""
        return np.concatenate([self.fixed, self.slab_beta * self.in_model], -1)


def join_chains(parts: Sequence[Any]) -> Any:
    """Concatenate the arrays of several `OutcomeDraws`, or of like fields of them, by chain."""
    first = parts[0]
    if len(parts) == 1 or first is None:
        return first
    if isinstance(first, dict):
        return {name: join_chains([part[name] for part in parts]) for name in first}
    if isinstance(first, tuple):
        return type(first)(*map(join_chains, zip(*parts, strict=True)))
    return np.concatenate(parts)
