"""The position of the Gibbs sampler's chains, and the draws recorded from it."""

from typing import NamedTuple

import numpy as np

from cramed_prob.models.outcome_families.protocol import Parameters
from cramed_prob.posterior.class_kernels import HYPERPARAMETER_SITES
from cramed_prob.posterior.outcome_draws import ClassDraws, OutcomeDraws, OutcomeProblem


class Chains(NamedTuple):
    """The arrays that a step changes in place."""

    coef: np.ndarray  # (chains, columns); exactly 0 for a taxon outside the model
    signs: np.ndarray  # see `gibbs_kernels`
    conditional: np.ndarray  # (3, chains, columns)
    log_odds: np.ndarray  # (chains, columns); see `class_kernels`
    shared: np.ndarray  # (chains, hyperparameters)
    exposure_associated: np.ndarray  # (chains, taxa)
    probability_sums: np.ndarray  # (3, chains, taxa)
    linear: np.ndarray  # (chains, samples)
    intercepts: np.ndarray  # the clusters' part of `linear`
    residual: np.ndarray  # of the working regression
    cluster_sd: np.ndarray  # (levels, chains, 1)


class Records(NamedTuple):
    """The draws that `step_kernels` stores, with leading axes (chain, draw)."""

    fixed: np.ndarray
    slab_beta: np.ndarray
    in_model: np.ndarray
    exposure_associated: np.ndarray
    shared: np.ndarray
    added_precision: float  # of the prior of a taxon that is added to the model


class DrawRecorder:
    """Stores the draws of chains that need not reach the same draw in the same step."""

    def __init__(
        self, problem: OutcomeProblem, parameters: Parameters, shape: tuple[int, int]
    ) -> None:
        by_taxon = *shape, problem.taxon_count
        self.records = Records(
            fixed=np.empty((*shape, problem.fixed_count)),
            slab_beta=np.empty(by_taxon, np.float32),
            in_model=np.empty(by_taxon, bool),
            exposure_associated=np.empty(by_taxon, bool),
            shared=np.empty((*shape, len(HYPERPARAMETER_SITES))),
            added_precision=(problem.priors.wide_scale * problem.family.predictor_scale) ** -2.0,
        )
        self._parameters = {
            name: np.empty(shape + values.shape[1:]) for name, values in parameters.items()
        }
        sizes = {"cluster_sd": len(problem.levels), "intercepts": len(problem.x)}
        self._clusters = {
            name: np.empty((*shape, size)) for name, size in sizes.items() if problem.levels
        }

    def record_parameters(self, parameters: Parameters, chains: Chains, draws: np.ndarray) -> None:
        """Store what `Records` omits, for each chain whose index in `draws` is not negative."""
        for chain, draw in enumerate(draws.tolist()):
            if draw < 0:
                continue
            for name, values in parameters.items():
                self._parameters[name][chain, draw] = values[chain]
            if self._clusters:
                self._clusters["cluster_sd"][chain, draw] = chains.cluster_sd[:, chain, 0]
                self._clusters["intercepts"][chain, draw] = chains.intercepts[chain]

    def build_draws(self, probabilities: np.ndarray) -> OutcomeDraws:
        """`probabilities` is laid out as `Chains.probability_sums`."""
        fixed, slab_beta, in_model, exposure_associated, shared, _ = self.records
        hyperparameters: Parameters = dict(
            zip(HYPERPARAMETER_SITES, np.moveaxis(shared, -1, 0), strict=True)
        )
        hyperparameters["has_mediators"] = hyperparameters["has_mediators"] > 0
        exposure, outcome, mediation = probabilities
        classes = ClassDraws(
            exposure_associated, in_model, exposure, outcome, mediation, hyperparameters
        )
        diverging = np.zeros(fixed.shape[:2], bool)
        return OutcomeDraws(
            fixed, slab_beta, in_model, self._parameters, classes, diverging, **self._clusters
        )
