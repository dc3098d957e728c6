"""The simulated designs of the CRAmed paper."""

from typing import Literal

import numpy as np
import pandas as pd
import scipy
from scipy.special import expit

from cramed_prob.core.validation import check_choice, check_integer, check_number, check_seed
from cramed_prob.simulate.record import Simulated, build_numbered_index, build_truth_table

# Whether gamma1, alpha1 and beta are nonzero, for each of the first 25 taxa.
_ROLES = np.repeat(
    [(1, 1, 1), (0, 1, 1), (1, 0, 1), (0, 0, 1), (1, 1, 0), (1, 0, 0), (0, 1, 0)],
    [3, 1, 1, 5, 5, 5, 5],
    axis=0,
)
_LOG_DEPTH_RANGE = (7.1, 10.5)
_DIRECT_EFFECT = -2.0


def paper_design(
    samples: int = 200,
    taxa: int = 100,
    *,
    seed: int = 0,
    family: Literal["zinb", "hurdle-nb", "hurdle-poisson"] = "zinb",
    confounding: Literal["A1", "A2", "A3", "A4"] | None = None,
    strength: float = 1.0,
    per_cell: bool = False,
) -> Simulated:
    """Simulate a study from the design of the CRAmed paper (Liu et al. 2025).

    Taxa 1-5 are mediators, 6-10 are only outcome-associated, and 11-25 are only
    exposure-associated. The outcome is linear in the counts, with standard normal noise.

    Parameters
    ----------
    samples : int, default 200
        Number of samples, at least 4.
    taxa : int, default 100
        Number of taxa, at least 25.
    seed : int, default 0
        Seed of all random draws.
    family : {"zinb", "hurdle-nb", "hurdle-poisson"}, default "zinb"
        Distribution of the counts.
    confounding : {"A1", "A2", "A3", "A4"}, optional
        The causal assumption that three unmeasured confounders violate. They affect exposure and
        outcome (``"A1"``), taxa and outcome (``"A2"``), exposure and taxa (``"A3"``), or taxa and
        outcome while depending on the exposure (``"A4"``). The true indirect effects are then NaN.
    strength : float, default 1.0
        Mean of the confounders' coefficients, which are normal with standard deviation 1.
    per_cell : bool, default False
        Draw the depth and ``phi`` independently for every count, as the authors' code does, instead
        of per sample and per taxon, as their text does. The metadata then has no ``depth`` column.

    Returns
    -------
    Simulated
        The counts, the metadata and the true effects.

    Raises
    ------
    InputError
        If a parameter has the wrong type or is out of range.

    Examples
    --------
    >>> study = cp.simulate.paper_design(60, 25)
    >>> study.counts.shape
    (60, 25)
    >>> study.metadata.columns.tolist()
    ['exposure', 'outcome', 'depth']
    """
    check_integer("samples", samples, 4, 10**6)
    check_integer("taxa", taxa, len(_ROLES), 10**6)
    check_seed(seed)
    check_choice("family", family, ("zinb", "hurdle-nb", "hurdle-poisson"))
    check_choice("confounding", confounding, (None, "A1", "A2", "A3", "A4"))
    check_number("strength", strength, -100, 100)
    rng = np.random.default_rng(seed)
    means = (-2.0, -2.0, 2.0) if confounding is None else (-5.0, -5.0, 5.0)
    roles = np.pad(_ROLES, [(0, taxa - len(_ROLES)), (0, 0)])
    gamma1, alpha1, beta = np.where(roles, rng.normal(means, 1.0, (taxa, 3)), 0.0).T
    gamma0 = rng.uniform(-2, 2, taxa)
    phi = rng.uniform(0.1, 10, (samples if per_cell else 1, taxa))
    depth = np.exp(rng.uniform(*_LOG_DEPTH_RANGE, (samples, taxa if per_cell else 1))).round()
    confounders = rng.normal(size=(samples, 3))

    def draw_confounding(column_count: int, is_confounded: bool = True) -> np.ndarray:
        coef = rng.normal(strength, 1.0, (3, column_count))  # advances `rng` even if unused
        return confounders @ coef if is_confounded else np.zeros((samples, column_count))

    exposure = rng.binomial(1, expit(draw_confounding(1, confounding in ("A1", "A3"))))
    if confounding == "A4":
        confounders = confounders + exposure * rng.normal(strength, 1.0, 3)
    gate, log_mean = gamma0 + gamma1 * exposure, np.log(depth) - 7 + alpha1 * exposure
    if confounding in ("A2", "A3", "A4"):
        gate, log_mean = gate + draw_confounding(taxa), log_mean + draw_confounding(taxa)
    mean = np.exp(np.minimum(log_mean, np.log(1e9)), out=log_mean)
    counts = _draw_present_counts(family, mean, phi, rng)
    del mean, log_mean  # frees the memory of one table
    counts *= rng.random(counts.shape) >= expit(gate, out=gate)
    noise = rng.normal(size=samples) + draw_confounding(1, confounding in ("A1", "A2", "A4"))[:, 0]
    outcome = 1 + _DIRECT_EFFECT * exposure[:, 0] + counts @ beta + noise

    names, ids = build_numbered_index("taxon", taxa), build_numbered_index("sample", samples)
    metadata = pd.DataFrame({"exposure": exposure[:, 0], "outcome": outcome}, ids)
    if not per_cell:
        # A constant factor changes no effect, and keeps each depth at least the sample's total.
        factor = max(1, np.ceil((counts.sum(1) / depth[:, 0]).max()))
        metadata["depth"] = (depth[:, 0] * factor).astype(np.int64)
    shifts = _compute_true_shifts(family, alpha1, gamma0, gamma1, phi, depth)
    if confounding is not None:
        shifts[:] = np.nan
    truth = build_truth_table(names, roles[:, :2].any(1), beta, shifts)
    return Simulated(pd.DataFrame(counts, ids, names), metadata, truth, _DIRECT_EFFECT)


def _draw_present_counts(
    family: str, mean: np.ndarray, phi: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Draw counts conditional on presence; the hurdle families are truncated at zero."""
    if family == "zinb":
        return rng.negative_binomial(phi, phi / (phi + mean))
    distribution = _build_distribution(family, np.maximum(mean, 1e-8), phi)
    tail_probability = distribution.sf(0) * (1 - rng.random(mean.shape))
    return np.maximum(distribution.isf(np.maximum(tail_probability, 1e-14)), 1).astype(np.int64)


def _build_distribution(family: str, mean: np.ndarray, phi: np.ndarray) -> scipy.stats.rv_discrete:
    if family == "hurdle-poisson":
        return scipy.stats.poisson(mean)
    return scipy.stats.nbinom(phi, phi / (phi + mean))


def _compute_true_shifts(
    family: str,
    alpha1: np.ndarray,
    gamma0: np.ndarray,
    gamma1: np.ndarray,
    phi: np.ndarray,
    depth: np.ndarray,
) -> np.ndarray:
    """Return the `shifts` of `build_truth_table`, averaged over the samples' own depths."""
    role_count = len(_ROLES)
    log_depth, phi = np.log(depth[:, :role_count]), phi[:, :role_count]

    def compute_present_mean(exposure: int) -> np.ndarray:
        mean = np.exp(log_depth - 7 + alpha1[:role_count] * exposure)
        mean = mean if family == "zinb" else mean / _build_distribution(family, mean, phi).sf(0)
        return np.pad(mean.mean(0), (0, len(alpha1) - role_count))

    absence0, absence1 = expit(gamma0), expit(gamma0 + gamma1)
    mean0, mean1 = compute_present_mean(0), compute_present_mean(1)
    return np.column_stack([(1 - absence0) * (mean1 - mean0), mean1 * (absence0 - absence1)])
