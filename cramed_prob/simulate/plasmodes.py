"""Plasmodes: a real count table, with a simulated exposure and outcome whose effects are known."""

import math
from dataclasses import replace
from typing import Literal

import numpy as np
import pandas as pd
from scipy.special import expit, ndtr

from cramed_prob.core.errors import InputError
from cramed_prob.core.linear_algebra import standardise_columns
from cramed_prob.core.validation import check_choice, check_integer, check_number, check_seed
from cramed_prob.io import read_counts
from cramed_prob.models.effects import Scale, transform_abundance
from cramed_prob.simulate.clusters import ClusterDesign, correlate_noise, draw_clusters
from cramed_prob.simulate.interactions import ActiveGroup, SlopeModifiers
from cramed_prob.simulate.outcomes import OutcomeSimulator, Predictors
from cramed_prob.simulate.record import Simulated, build_numbered_index, build_truth_table

_MONTE_CARLO_DRAWS = 20_000  # minimum number of thinned counts behind each true effect


def plasmode(
    counts: object,
    samples: int | None = None,
    taxa: int | None = None,
    *,
    seed: int = 0,
    mediators: int = 5,
    moved_only: int = 5,
    drivers_only: int = 5,
    fold: float = 5.0,
    loss: float = 0.0,
    effect: tuple[float, float] = (0.2, 0.5),
    direct: float = 0.5,
    scale: Scale | Literal["mixed"] = "log",
    confounding: float = 0.0,
    depth_ratio: float = 1.0,
    bloom: float = 1.0,
    correlated: bool = False,
    gradient: bool = False,
    noise: Literal["normal", "skewed", "heteroscedastic", "t"] = "normal",
    min_prevalence: float = 0.2,
    clusters: ClusterDesign | None = None,
    outcome_family: str = "continuous",
    censoring: float = 0.3,
    hazard: Literal["log_logistic", "weibull", "gompertz"] = "log_logistic",
    mean_count: float = 10.0,
    active_in: ActiveGroup = "both",
    subgroup_ratio: float | None = None,
) -> Simulated:
    """Simulate a study from a real count table, preserving its zeros, skewness and correlations.

    Samples are drawn from the table and assigned a binary exposure. Exposure-associated taxa are
    thinned binomially in one exposure group. The outcome is linear in the outcome-associated taxa.

    Parameters
    ----------
    counts : str, os.PathLike, pandas.DataFrame, anndata.AnnData, biom.Table or CountTable
        The real count table, or the path of a file that contains one.
    samples : int, optional
        Number of samples to draw, with replacement if it exceeds the number in ``counts``. By
        default, all samples with reads.
    taxa : int, optional
        Maximum number of taxa, drawn at random from those present in at least 10% of the samples.
        By default, all of those.
    seed : int, default 0
        Seed of all random draws.
    mediators : int, default 5
        Number of taxa that are both exposure-associated and outcome-associated.
    moved_only : int, default 5
        Number of taxa that are only exposure-associated.
    drivers_only : int, default 5
        Number of taxa that are only outcome-associated.
    fold : float, default 5.0
        Factor, at least 1, by which each exposure-associated taxon is thinned in one exposure
        group. The group is drawn at random for each taxon.
    loss : float, default 0.0
        Probability that such a taxon's count is also set to zero in a sample of that group.
    effect : tuple of (float, float), default (0.2, 0.5)
        Range of an outcome-associated taxon's absolute effect per standard deviation of its
        abundance. The sign is random, and the noise has standard deviation 1.
    direct : float, default 0.5
        Direct effect of the exposure on the outcome.
    scale : {"log", "counts", "mixed"}, default "log"
        Scale on which the outcome is linear in the taxa. ``"mixed"`` alternates between the two.
    confounding : float, default 0.0
        Coefficient of a measured confounder in the exposure's log odds and in the outcome. The
        confounder is the table's first principal component plus noise. Unless this is 0, it is
        the metadata column ``confounder``.
    depth_ratio : float, default 1.0
        Ratio, at least 1, of the unexposed samples' sequencing depth to the exposed samples'.
    bloom : float, default 1.0
        Factor, at least 1, by which the exposure multiplies the most abundant taxon. This reduces
        the proportions of all other taxa.
    correlated : bool, default False
        Choose each ``moved_only`` taxon as the one most correlated with an outcome-associated
        taxon, instead of at random.
    gradient : bool, default False
        Let the exposure shift the community along the table's first principal component: the
        exposure-associated taxa are those with the largest loadings, whose signs set the group.
    noise : {"normal", "skewed", "heteroscedastic", "t"}, default "normal"
        Distribution of the outcome's noise. Skewed noise is log-normal. Heteroscedastic noise
        increases with the exposure and with the abundance of the ``moved_only`` taxa. ``"t"`` has
        2 degrees of freedom and scale 1, so its variance is infinite.
    min_prevalence : float, default 0.2
        Minimum proportion of samples in which an exposure- or outcome-associated taxon is present.
    clusters : ClusterDesign, optional
        Draw the samples in clusters, and assign the exposure by its design.
    outcome_family : str, default "continuous"
        Or ``"survival"``, ``"left_censored"``, ``"negative_binomial"`` or ``"ordinal"``. The true
        effects are then in the units in which ``mediate`` reports that family's. Of these, only
        ``"left_censored"`` takes ``noise``.
    censoring : float, default 0.3
        Proportion of the times, or of the left-censored outcome's values, that is censored.
    hazard : {"log_logistic", "weibull", "gompertz"}, default "log_logistic"
        Distribution of the times. Gompertz times have proportional hazards, and no constant ratio.
    mean_count : float, default 10.0
        Mean of a count outcome, at the average linear predictor.
    active_in : {"both", "exposed", "unexposed"}, default "both"
        The exposure group in which the mediators affect the outcome. Unless it is ``"both"``, the
        true effects include ``pure_indirect`` and ``mediated_interaction``.
    subgroup_ratio : float, optional
        Add the metadata column ``subgroup``, with the equally large levels ``"a"`` and ``"b"``, and
        multiply the mediators' slopes in ``"b"`` by this. The true effects include ``nie_a`` and
        ``nie_b``. Like ``active_in``, it needs a continuous or left-censored outcome, or times
        whose ``hazard`` is not ``"gompertz"``.

    Returns
    -------
    Simulated
        The counts, the metadata and the true effects.

    Raises
    ------
    InputError
        If a parameter is invalid, or ``counts`` has too few samples or eligible taxa.

    Examples
    --------
    >>> pilot = cp.simulate.paper_design(60, 25).counts
    >>> study = cp.simulate.plasmode(pilot, 40, 10, mediators=2, moved_only=1, drivers_only=1)
    >>> study.counts.shape, len(study.mediators)
    ((40, 10), 2)
    """
    check_seed(seed)
    role_sizes = {"mediators": mediators, "moved_only": moved_only, "drivers_only": drivers_only}
    for name, size in role_sizes.items():
        check_integer(name, size, 0, 10**6)
    for name, ratio in {"fold": fold, "depth_ratio": depth_ratio, "bloom": bloom}.items():
        check_number(name, ratio, 1, 10**6)
    check_number("loss", loss, 0, 1)
    check_number("min_prevalence", min_prevalence, 0, 1)
    check_number("direct", direct)
    check_number("confounding", confounding)
    check_choice("scale", scale, ("log", "counts", "mixed"))
    check_choice("noise", noise, ("normal", "skewed", "heteroscedastic", "t"))
    if not isinstance(effect, tuple | list) or len(effect) != 2:
        raise InputError(f"effect must be a pair (minimum, maximum); got {effect!r}.")
    check_number("effect[0]", effect[0], 0)
    check_number("effect[1]", effect[1], effect[0])
    if not isinstance(clusters, ClusterDesign | None):
        raise InputError(f"clusters must be a ClusterDesign or None; got {clusters!r:.60}.")

    simulator = OutcomeSimulator(outcome_family, censoring, hazard, mean_count)
    if noise != "normal" and outcome_family not in ("continuous", "left_censored"):
        raise InputError(f"outcome_family={outcome_family!r} has its own noise; got {noise=}.")
    modifiers = SlopeModifiers(active_in, subgroup_ratio)
    is_modified = active_in != "both" or subgroup_ratio is not None
    if is_modified and not simulator.is_linear:
        raise InputError(
            "active_in and subgroup_ratio need effects that are linear in the taxa; got "
            f"{outcome_family=} and {hazard=}."
        )

    rng = np.random.default_rng(seed)
    frame, source_depth = _filter_table(read_counts(counts), taxa, rng)
    samples = len(frame) if samples is None else samples
    check_integer("samples", samples, 4, 10**6)
    source = frame.to_numpy().T
    z_scores = standardise_columns(transform_abundance(source, np.log(source_depth), "log").T)[0]
    dominant = int((source / source_depth).mean(1).argmax())
    is_eligible = (source > 0).mean(1) >= min_prevalence
    if bloom > 1:
        is_eligible[dominant] = False
    if (requested_count := mediators + moved_only + drivers_only) > is_eligible.sum():
        raise InputError(
            f"mediators + moved_only + drivers_only must be at most {is_eligible.sum()}, the "
            f"number of eligible taxa at min_prevalence={min_prevalence}; got {requested_count}."
        )
    loadings = np.linalg.svd(z_scores, full_matrices=False)[2][0]
    candidates = rng.permutation(np.flatnonzero(is_eligible))
    if gradient:
        ranks = np.argsort(np.argsort(-np.abs(loadings[candidates])))
        candidates = candidates[np.argsort(ranks >= mediators + moved_only, kind="stable")]
    both, exposure_only, outcome_only, _ = np.split(candidates, np.cumsum([*role_sizes.values()]))
    if correlated and len(targets := np.append(outcome_only, both)):
        exposure_only = _select_correlated_taxa(z_scores, is_eligible, targets, moved_only)
    exposure_taxa, outcome_taxa = np.append(both, exposure_only), np.append(both, outcome_only)

    rows = rng.choice(len(frame), samples, replace=samples > len(frame))
    if clusters is not None:
        clustered = draw_clusters(clusters, frame.index, z_scores, samples, rng)
        rows = clustered.rows
    component = standardise_columns(z_scores @ loadings[:, None])[0][:, 0]
    confounder = _draw_confounder(component[rows], rng)
    exposure = rng.binomial(1, expit(confounding * confounder))
    if clusters is not None:
        exposure = clustered.exposure
    thinned_groups = rng.integers(2, size=len(exposure_taxa))
    if gradient:
        thinned_groups = (loadings[exposure_taxa] > 0).astype(int)
    table, depth = source[:, rows], source_depth[rows]
    is_thinned = exposure == thinned_groups[:, None]
    is_present = ~is_thinned | (rng.random(is_thinned.shape) >= loss)
    retention = np.where(is_thinned, 1 / fold, 1.0)
    table[exposure_taxa] = rng.binomial(table[exposure_taxa], retention) * is_present

    # The outcome depends on the counts before `bloom` and `depth_ratio` are applied.
    scales = np.full(len(source), "log" if scale == "mixed" else scale, object)
    if scale == "mixed":
        scales[outcome_taxa[::2]] = "counts"
    log_abundance, beta = transform_abundance(table, np.log(depth), "log"), np.zeros(len(source))
    abundance = np.where(scales[:, None] == "log", log_abundance, table)
    effects = rng.uniform(*effect, len(outcome_taxa)) * rng.choice([-1, 1], len(outcome_taxa))
    beta[outcome_taxa] = effects / standardise_columns(abundance[outcome_taxa].T)[2]
    log_variance = exposure + z_scores[rows][:, exposure_only].sum(1) / max(1, moved_only) ** 0.5
    errors = _draw_noise(noise, log_variance, rng)
    if clusters is not None:
        errors = correlate_noise(clusters, clustered, errors, rng)
    linear = direct * exposure + beta @ abundance + confounding * confounder
    median_depth, reference_means = np.median(depth), np.zeros(len(source))

    shifts = np.zeros((len(source), 2))
    for taxon, group in zip(exposure_taxa, thinned_groups, strict=True):
        high, low = _estimate_group_means(
            source[taxon], source_depth, depth, scales[taxon], fold, rng
        )
        reference_means[taxon] = high if group == 1 else (1 - loss) * low
        if group == 1:
            shifts[taxon] = low - high, -loss * low
        else:
            shifts[taxon] = (1 - loss) * (high - low), loss * high
    subgroups = modifiers.draw_subgroups(samples, seed)
    if is_modified:  # centring at the mean without exposure keeps the NDE equal to `direct`
        factors = modifiers.exposure_factors[exposure] * modifiers.subgroup_factors[subgroups]
        linear += (factors - 1) * (beta[both] @ (abundance[both] - reference_means[both, None]))
    outcome = linear + errors
    if bloom > 1 or depth_ratio > 1:
        other_reads = (depth - table.sum(0)).astype(np.int64)
        bloom_reads = np.where(exposure, table[dominant] * (bloom - 1), 0).astype(np.int64)
        table[dominant] += bloom_reads
        retention = depth / (depth + bloom_reads) / np.where(exposure, depth_ratio, 1.0)
        table = rng.binomial(table, retention)
        depth = table.sum(0) + rng.binomial(other_reads, retention)

    ids = build_numbered_index("sample", samples)
    metadata = pd.DataFrame({"exposure": exposure, "outcome": outcome, "depth": depth}, ids)
    if confounding:
        metadata["confounder"] = confounder
    if clusters is not None:
        metadata = metadata.assign(cluster=clustered.cluster + 1, visit=clustered.visit)
    is_exposure_associated = np.zeros(len(source), bool)
    is_exposure_associated[exposure_taxa] = fold > 1 or loss > 0
    is_exposure_associated[dominant] |= bloom > 1
    truth = build_truth_table(frame.columns, is_exposure_associated, beta, shifts)
    study = Simulated(pd.DataFrame(table.T, ids, frame.columns), metadata, truth, direct)
    if is_modified:
        study = modifiers.modify_truth(study, subgroups)
    if outcome_family == "continuous":
        return study

    # Under a nonlinear link, the true effects need the terms' joint distribution.
    population = np.tile(np.arange(len(frame)), math.ceil(_MONTE_CARLO_DRAWS / len(frame)))
    taxon_terms = np.zeros((2, len(population)))
    groups = dict(zip(exposure_taxa, thinned_groups, strict=True))
    for taxon in outcome_taxa:
        values = np.tile(source[taxon, population], (2, 1))
        if (group := groups.get(taxon)) is not None:
            values[group] = rng.binomial(values[group], 1 / fold) * (
                rng.random(len(population)) >= loss
            )
        if scales[taxon] == "log":
            values = np.log1p(values * median_depth / source_depth[population])
        taxon_terms += beta[taxon] * values
    confounder_terms = confounding * _draw_confounder(component[population], rng)
    predictors = Predictors(linear, taxon_terms, confounder_terms)
    study = simulator.replace_outcome(study, predictors, ndtr(errors), rng)
    if is_modified:  # the true restricted means assume one slope
        study = replace(
            study, truth=study.truth.drop(columns="nie_rmst", errors="ignore"), rmst=None
        )
    return study


def _filter_table(
    frame: pd.DataFrame, max_taxa: int | None, rng: np.random.Generator
) -> tuple[pd.DataFrame, np.ndarray]:
    """Drop empty samples and rare taxa. Return the table, and the depths over all taxa."""
    frame = frame[frame.sum(axis=1) > 0]
    depth = frame.sum(axis=1).to_numpy(float)
    frame = frame.loc[:, (frame > 0).mean() >= 0.1]
    if len(frame) < 4 or frame.empty:
        raise InputError(
            "counts must have at least 4 samples with reads, and a taxon present in 10% of them; "
            f"got {len(frame):,} such samples and {frame.shape[1]:,} such taxa."
        )
    if max_taxa is not None:
        check_integer("taxa", max_taxa, 1, 10**9)
        if max_taxa < frame.shape[1]:
            frame = frame.iloc[:, np.sort(rng.choice(frame.shape[1], max_taxa, replace=False))]
    return frame, depth


def _select_correlated_taxa(
    z_scores: np.ndarray, is_eligible: np.ndarray, targets: np.ndarray, count: int
) -> np.ndarray:
    """Select `count` other eligible taxa: the most correlated with each of `targets`, in turn."""
    selected, is_available = np.empty(count, int), is_eligible.copy()
    is_available[targets] = False
    for index, target in enumerate(np.resize(targets, count)):
        similarity = np.abs(z_scores[:, target] @ z_scores)
        selected[index] = np.where(is_available, similarity, -1.0).argmax()
        is_available[selected[index]] = False
    return selected


def _draw_confounder(component: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Add normal noise to the standardised `component`, and rescale the sum to unit variance."""
    return (component + rng.normal(size=len(component))) / 2**0.5


def _draw_noise(noise: str, log_variance: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Draw noise of unit variance or scale. Only the heteroscedastic uses `log_variance`."""
    if noise == "t":
        return rng.standard_t(2, len(log_variance))
    normal = rng.normal(size=len(log_variance))
    if noise == "normal":
        return normal
    errors = np.exp(normal) if noise == "skewed" else normal * np.exp(log_variance / 2)
    return standardise_columns(errors[:, None])[0][:, 0]


def _estimate_group_means(
    counts: np.ndarray,
    source_depth: np.ndarray,
    drawn_depth: np.ndarray,
    scale: Scale,
    fold: float,
    rng: np.random.Generator,
) -> list[float]:
    """Return one taxon's mean abundance on `scale` in the real table, before and after thinning."""
    repeat_count = math.ceil(_MONTE_CARLO_DRAWS / len(counts))
    thinned = rng.binomial(counts, 1 / fold, (repeat_count, len(counts)))
    # The outcome's log scale uses the median depth of the drawn samples, not of the real table.
    factor = np.median(drawn_depth) / np.median(source_depth) if scale == "log" else 1.0
    log_depth = np.log(source_depth)
    return [transform_abundance(x * factor, log_depth, scale).mean() for x in (counts, thinned)]
