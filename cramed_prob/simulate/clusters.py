"""The clustered designs of `plasmode`: cluster membership, and the assignment of the exposure."""

import math
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from cramed_prob.core.errors import InputError, format_names
from cramed_prob.core.validation import check_choice, check_integer, check_number
from cramed_prob.resampling.nesting import Grouping

_SIMILARITY_DIMENSIONS = 20


@dataclass(frozen=True, eq=False)
class ClusterDesign:
    """The ``clusters`` of ``plasmode`` and ``power``: cages, pairs, families or repeated visits.

    The metadata gains the columns ``cluster`` and ``visit``, which counts from 0 in each cluster.

    Parameters
    ----------
    size : int, default 4
        Samples per cluster. A cluster is made of samples that resemble each other, so its taxa are
        correlated.
    ids : Series, optional
        The table's real cluster of each sample, by sample id. It replaces ``size``, and whole
        clusters are drawn.
    exposure : {"between", "within"}, default "between"
        Expose half of the clusters, or a random half of the samples in each.
    correlation : float, default 0.3
        Correlation of the outcome's noise between two samples of one cluster, in [0, 1].
    trend : float, default 0.0
        Change of the outcome per visit.

    Raises
    ------
    InputError
        If a parameter is invalid.

    Examples
    --------
    >>> pilot = cp.simulate.paper_design(60, 25).counts
    >>> pairs = cp.simulate.ClusterDesign(size=2, exposure="within")
    >>> cp.simulate.plasmode(pilot, clusters=pairs).metadata["cluster"].nunique()
    30
    """

    size: int = 4
    ids: pd.Series | None = None
    exposure: Literal["between", "within"] = "between"
    correlation: float = 0.3
    trend: float = 0.0

    def __post_init__(self) -> None:
        check_integer("size", self.size, 2, 10**6)
        check_choice("exposure", self.exposure, ("between", "within"))
        check_number("correlation", self.correlation, 0, 1)
        check_number("trend", self.trend)
        if self.ids is not None and (
            not isinstance(self.ids, pd.Series) or self.ids.index.has_duplicates
        ):
            raise InputError(
                f"ids must be a Series with one value per sample id; got {self.ids!r:.60}."
            )


class ClusteredDraw(NamedTuple):
    """One value per simulated sample."""

    rows: np.ndarray  # of the real table
    cluster: np.ndarray
    visit: np.ndarray
    exposure: np.ndarray


def draw_clusters(
    design: ClusterDesign,
    sample_ids: pd.Index,
    z_scores: np.ndarray,
    sample_count: int,
    rng: np.random.Generator,
) -> ClusteredDraw:
    """Draw whole clusters, reusing them if too few. `z_scores` (samples, taxa) gives similarity."""
    if design.ids is None:
        members = _group_similar_samples(z_scores, design.size, rng)
    else:
        ids = design.ids.set_axis(design.ids.index.astype(str)).reindex(sample_ids)
        if ids.hasnans:
            raise InputError(f"ids has no cluster for {format_names(ids.index[ids.isna()])}.")
        members = Grouping(pd.factorize(ids)[0]).list_members()
    repeat_count = math.ceil(sample_count / sum(map(len, members)))
    drawn = [members[k] for _ in range(repeat_count) for k in rng.permutation(len(members))]
    cluster = np.repeat(np.arange(len(drawn)), list(map(len, drawn)))[:sample_count]
    visit, groups = np.arange(sample_count) - np.searchsorted(cluster, cluster), Grouping(cluster)
    if design.exposure == "between":
        exposure = rng.permutation(np.arange(len(groups)) % 2)[cluster]
    else:
        offsets = rng.integers(2, size=len(groups))
        pairs = zip(groups.sizes, offsets, strict=True)
        exposure = np.concatenate([(rng.permutation(size) + offset) % 2 for size, offset in pairs])
    return ClusteredDraw(np.concatenate(drawn)[:sample_count], cluster, visit, exposure)


def correlate_noise(
    design: ClusterDesign, draw: ClusteredDraw, noise: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Replace part of `noise` by an intercept per cluster, and add the trend."""
    intercepts = rng.normal(size=draw.cluster.max() + 1)[draw.cluster]
    weight = design.correlation
    return weight**0.5 * intercepts + (1 - weight) ** 0.5 * noise + design.trend * draw.visit


def _group_similar_samples(
    z_scores: np.ndarray, size: int, rng: np.random.Generator
) -> list[np.ndarray]:
    """Join a random remaining sample with its nearest neighbours, until too few remain."""
    if size > len(z_scores):
        raise InputError(f"size must be at most the table's {len(z_scores):,} samples; got {size}.")
    vectors, singular_values, _ = np.linalg.svd(z_scores, full_matrices=False)
    points = (vectors * singular_values)[:, :_SIMILARITY_DIMENSIONS]
    remaining, members = rng.permutation(len(points)), []
    while len(remaining) >= size:
        distances = np.linalg.norm(points[remaining] - points[remaining[0]], axis=1)
        nearest = np.argsort(distances, kind="stable")[:size]
        members.append(rng.permutation(remaining[nearest]))
        remaining = np.delete(remaining, nearest)
    return members
