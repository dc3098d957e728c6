"""The subsets of taxa on which the Gibbs sampler's updates operate."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit

from cramed_prob.posterior.outcome_draws import OutcomeProblem

_BLOCK_SIZE = 32
_TAXA_PER_BLOCK_COLUMN = 50  # among more taxa, more are correlated with each member
_TAXA_PER_STEP, _MAX_BATCH_COUNT = 128, 4  # outside the block, a step updates one batch of taxa
_MAX_LEADER_COUNT, _MIN_LEADER_INCLUSION = 48, 0.1
_MIN_GROUP_CORRELATION = 0.5


class Batch(NamedTuple):
    """The columns that one step updates besides the block."""

    singles: np.ndarray
    grouped: np.ndarray  # groups of correlated taxa, concatenated
    group_bounds: np.ndarray  # indices into `grouped`


class Partition(NamedTuple):
    block: np.ndarray
    batches: list[Batch]


def choose_partition(
    problem: OutcomeProblem, columns: np.ndarray, inclusion: np.ndarray
) -> Partition:
    """Put in the block the taxa with a high `inclusion`, and those correlated with them."""
    fixed_count, taxon_columns = problem.fixed_count, columns[problem.fixed_count :]
    probable_count, block_leader_count = (inclusion > _MIN_LEADER_INCLUSION).sum(), _BLOCK_SIZE // 2
    leader_count = min(max(probable_count, block_leader_count), _MAX_LEADER_COUNT)
    leaders = np.argsort(-inclusion, kind="stable")[:leader_count]
    squared_correlations = (taxon_columns[leaders] @ taxon_columns.T / columns.shape[1]) ** 2
    sixth_powers = squared_correlations * np.square(squared_correlations)
    similarity = (inclusion[leaders, None] * sixth_powers)[:block_leader_count].max(0)
    exposure_probability = expit(problem.log_bayes_factors - np.log(problem.taxon_count))
    priority = np.maximum(inclusion, similarity) + 0.05 * exposure_probability
    order = fixed_count + np.argsort(-priority.round(9), kind="stable")
    size = max(_BLOCK_SIZE, min(2 * _BLOCK_SIZE, 2 * int(inclusion.sum())))
    size = max(size, min(3 * _BLOCK_SIZE, problem.taxon_count // _TAXA_PER_BLOCK_COLUMN))
    block, others = np.append(np.arange(fixed_count), np.sort(order[:size])), np.sort(order[size:])

    groups = _find_correlated_groups(leaders, squared_correlations)
    groups = [fixed_count + group for group in groups]
    groups = [group for group in groups if not np.isin(group, block).all()]
    batch_count = np.clip(len(others) // _TAXA_PER_STEP, 1, _MAX_BATCH_COUNT)
    batches = [
        _build_batch(singles, groups[index::batch_count])
        for index, singles in enumerate(np.array_split(others, batch_count))
    ]
    return Partition(block, batches)


def _find_correlated_groups(
    leaders: np.ndarray, squared_correlations: np.ndarray
) -> list[np.ndarray]:
    """For each leader that is in no earlier group, return the taxa correlated with it."""
    groups, is_grouped = [], np.zeros(squared_correlations.shape[1], bool)
    for leader, row in zip(leaders, squared_correlations, strict=True):
        if (
            not is_grouped[leader]
            and len(group := np.flatnonzero(row > _MIN_GROUP_CORRELATION**2)) > 1
        ):
            groups.append(group)
            is_grouped[group] = True
    return groups


def _build_batch(singles: np.ndarray, groups: list[np.ndarray]) -> Batch:
    grouped = np.concatenate([singles[:0], *groups])
    return Batch(singles, grouped, np.cumsum([0, *map(len, groups)]))
