"""The Gibbs sampler's updates of the taxa, given a weighted normal regression.

Each kernel has a leading axis for chains, and changes its last arguments in place. Each row of
`slab` starts with the size of the slab's two means, and its variance. `signs` is that of each
column's slab component, or 0 outside the model. `conditional` records each visited column's
likelihood (`SCORE`, `INFORMATION`) given the others, and its log Bayes factor (`EVIDENCE`).
"""

from typing import Any

import numpy as np

from cramed_prob.core.compilation import compile_helper

SCORE, INFORMATION, EVIDENCE = range(3)
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "fastmath": {"reassoc", "contract"}}
_compile_helper = compile_helper(**_OPTIONS)
_compile_allocating = compile_helper(allocates=True, **_OPTIONS)


@_compile_helper
def update_single_columns(
    columns: np.ndarray,
    indices: np.ndarray,
    weights: np.ndarray,
    slab: np.ndarray,
    log_odds: np.ndarray,
    rng: np.random.Generator,
    residual: np.ndarray,
    coef: np.ndarray,
    signs: np.ndarray,
    conditional: np.ndarray,
) -> None:
    """Redraw the coefficient of each of `indices`, given all the others."""
    for j in indices:
        for chain in range(len(coef)):
            score, information = _compute_score(columns[j], weights[chain], residual[chain])
            score += information * coef[chain, j]
            size, variance = slab[chain, 0], slab[chain, 1]
            evidence = _compute_evidence(score, information, size, variance)[0]
            conditional[SCORE, chain, j] = score
            conditional[INFORMATION, chain, j] = information
            conditional[EVIDENCE, chain, j] = evidence
            value, sign = 0.0, 0.0
            if _draw_indicator(evidence + log_odds[chain, j], rng):
                value, sign = _draw_coefficient(score, information, size, variance, rng)
            if value != coef[chain, j]:
                _subtract_term(residual[chain], value - coef[chain, j], columns[j])
            coef[chain, j], signs[chain, j] = value, sign


@_compile_allocating
def exchange_members(
    columns: np.ndarray,
    indices: np.ndarray,
    bounds: np.ndarray,
    weights: np.ndarray,
    slab: np.ndarray,
    log_odds: np.ndarray,
    rng: np.random.Generator,
    residual: np.ndarray,
    coef: np.ndarray,
    signs: np.ndarray,
) -> None:
    """In each group of `indices`, remove a random member and draw its replacement.

    Updates of single columns would have to pass through a model with both or with neither.
    """
    odds = np.empty(len(indices))
    for index in range(len(bounds) - 1):
        group = indices[bounds[index] : bounds[index + 1]]
        for chain in range(len(coef)):
            member, member_count, size, variance = 0, 0, slab[chain, 0], slab[chain, 1]
            for j in group:
                if signs[chain, j] != 0:
                    member_count += 1
                    member = j if member_count * rng.random() < 1 else member
            if not member_count:
                continue
            _subtract_term(residual[chain], -coef[chain, member], columns[member])
            coef[chain, member], signs[chain, member] = 0.0, 0.0
            for k in range(len(group)):
                j, odds[k] = group[k], -np.inf
                if signs[chain, j] == 0:
                    score, information = _compute_score(columns[j], weights[chain], residual[chain])
                    odds[k] = _compute_evidence(score, information, size, variance)[0]
                    odds[k] += log_odds[chain, j]
            j = group[_draw_index(odds[: len(group)], rng)]
            score, information = _compute_score(columns[j], weights[chain], residual[chain])
            value, sign = _draw_coefficient(score, information, size, variance, rng)
            _subtract_term(residual[chain], value, columns[j])
            coef[chain, j], signs[chain, j] = value, sign


@_compile_helper
def build_block_rows(
    columns: np.ndarray,
    indices: np.ndarray,
    weights: np.ndarray,
    coef: np.ndarray,
    residual: np.ndarray,
    rows: np.ndarray,
) -> None:
    """Add the terms of `indices` to `residual`, and fill `rows` with their columns and then it.

    Each sample of `rows` (chains, indices + 1, samples) is multiplied by the root of its weight.
    """
    count, sample_count = len(indices), columns.shape[1]
    for chain in range(len(coef)):
        for i in range(sample_count):
            rows[chain, count, i] = np.sqrt(weights[chain, i])
        for k in range(count):
            row, root, column = rows[chain, k], rows[chain, count], columns[indices[k]]
            for i in range(sample_count):
                row[i] = column[i] * root[i]
            _subtract_term(residual[chain], -coef[chain, indices[k]], column)
        for i in range(sample_count):
            rows[chain, count, i] *= residual[chain, i]


@_compile_allocating
def update_block(
    systems: np.ndarray,
    columns: np.ndarray,
    indices: np.ndarray,
    fixed_count: int,
    fixed_precision: float,
    slab: np.ndarray,
    log_odds: np.ndarray,
    rng: np.random.Generator,
    residual: np.ndarray,
    coef: np.ndarray,
    signs: np.ndarray,
    conditional: np.ndarray,
) -> None:
    """Redraw which of `indices` are in the model, with their coefficients integrated out.

    `systems` holds the products of `build_block_rows`' rows, and the new terms are subtracted from
    its `residual`. The first `fixed_count` are always in the model. Every other is
    added or removed in turn; then members are exchanged for non-members, so that correlated taxa
    can replace each other; then the coefficients are drawn.
    """
    count = len(indices)
    members, odds, row = np.empty(count, np.int64), np.empty(count), np.empty(count + 1)
    for chain in range(len(coef)):
        system, size, variance = systems[chain], slab[chain, 0], slab[chain, 1]
        shift = size / variance  # what a slab component's mean adds to a score
        for k in range(count):
            system[k, k] += fixed_precision if k < fixed_count else 1 / variance
        for k in range(count):
            if k < fixed_count or signs[chain, indices[k]] != 0:
                _toggle_member(system, k, signs[chain, indices[k]] * shift, row)

        member_count = 0
        for k in range(fixed_count, count):
            j, pivot, score = indices[k], system[k, k], system[k, count]
            if pivot < 0:
                pivot, score = _compute_entries_without(system, k, signs[chain, j] * shift, k)
            information = max(pivot - 1 / variance, 0.0)
            evidence, sign_log_odds = _compute_evidence(score, information, size, variance)
            conditional[SCORE, chain, j] = score
            conditional[INFORMATION, chain, j] = information
            conditional[EVIDENCE, chain, j] = evidence
            sign = 0.0
            if _draw_indicator(evidence + log_odds[chain, j], rng):
                sign = 1.0 if _draw_indicator(sign_log_odds, rng) else -1.0
                members[member_count] = k
                member_count += 1
            if sign != signs[chain, j]:
                if signs[chain, j] != 0:
                    _toggle_member(system, k, signs[chain, j] * shift, row)
                if sign != 0:
                    _toggle_member(system, k, sign * shift, row)
                signs[chain, j] = sign

        for _ in range((member_count + 2) // 3):
            slot = int(member_count * rng.random())
            member = members[slot]
            sign = signs[chain, indices[member]]
            for k in range(count):
                odds[k] = -np.inf
                if system[k, k] > 0 or k == member:
                    pivot, score = _compute_entries_without(system, member, sign * shift, k)
                    information = max(pivot - 1 / variance, 0.0)
                    odds[k] = _compute_evidence(score, information, size, variance)[0]
                    odds[k] += log_odds[chain, indices[k]]
            k = _draw_index(odds, rng)
            pivot, score = _compute_entries_without(system, member, sign * shift, k)
            new_sign = 1.0 if _draw_indicator(2 * score * shift / pivot, rng) else -1.0
            if k != member or new_sign != sign:
                _toggle_member(system, member, sign * shift, row)
                _toggle_member(system, k, new_sign * shift, row)
                signs[chain, indices[member]] = 0.0
                members[slot], signs[chain, indices[k]] = k, new_sign

        member_count = 0
        for k in range(count):
            coef[chain, indices[k]] = 0.0
            if system[k, k] < 0:
                members[member_count] = k
                member_count += 1
        # The members' part of `system` is their means, and minus their covariance.
        for slot in range(member_count):
            k = members[slot]
            error = rng.standard_normal() * np.sqrt(-system[k, k])
            coef[chain, indices[k]] = system[k, count] + error
            _subtract_term(residual[chain], coef[chain, indices[k]], columns[indices[k]])
            for later in range(slot + 1, member_count):
                i = np.uintp(members[later])
                slope = system[k, i] / system[k, k]
                system[i, count] += slope * error
                for other in range(later, member_count):
                    m = np.uintp(members[other])
                    system[i, m] -= slope * system[k, m]


@_compile_helper
def _compute_entries_without(
    system: np.ndarray, member: int, shift: float, k: int
) -> tuple[float, float]:
    """Return the pivot and score of `k`, a non-member or `member`, if `member` were removed."""
    pivot, last = system[member, member], system.shape[1] - 1
    if k == member:
        return -1 / pivot, -system[k, last] / pivot - shift
    slope = system[member, k] / pivot
    return system[k, k] - slope * system[member, k], system[k, last] - slope * system[member, last]


@_compile_helper
def _subtract_term(residual: np.ndarray, coefficient: float, column: np.ndarray) -> None:
    if coefficient != 0:
        for i in range(len(residual)):
            residual[i] -= coefficient * column[i]


@_compile_helper
def _draw_indicator(log_odds: float, rng: np.random.Generator) -> bool:
    return rng.random() * (1 + np.exp(-log_odds)) < 1


@_compile_helper
def _draw_index(log_odds: np.ndarray, rng: np.random.Generator) -> int:
    """Draw in proportion to exp(`log_odds`), which is overwritten."""
    largest, total = -np.inf, 0.0
    for value in log_odds:
        largest = max(largest, value)
    for k in range(len(log_odds)):
        if log_odds[k] > largest - 30:
            total += np.exp(log_odds[k] - largest)
        log_odds[k] = total
    k, threshold = 0, total * (1 - rng.random())
    while log_odds[k] < threshold and k < len(log_odds) - 1:
        k += 1
    return k


@_compile_helper
def _draw_coefficient(
    score: float, information: float, size: float, variance: float, rng: np.random.Generator
) -> tuple[float, float]:
    """Return a member's coefficient, and the sign of its slab component."""
    sign = (
        1.0
        if _draw_indicator(_compute_evidence(score, information, size, variance)[1], rng)
        else -1.0
    )
    precision = information + 1 / variance
    mean = (score + sign * size / variance) / precision
    return mean + rng.standard_normal() / np.sqrt(precision), sign


@_compile_helper
def _compute_score(
    column: np.ndarray, weights: np.ndarray, residual: np.ndarray
) -> tuple[float, float]:
    """Return the weighted products of `column` with `residual`, and with itself."""
    score, information = 0.0, 0.0
    for i in range(len(column)):
        weighted = column[i] * weights[i]
        score += weighted * residual[i]
        information += weighted * column[i]
    return score, information


@_compile_helper
def _compute_evidence(
    score: float, information: float, size: float, variance: float
) -> tuple[float, float]:
    """Return the log Bayes factor of the slab against 0, and the log-odds of its positive part."""
    precision, shift = information + 1 / variance, size / variance
    sign_log_odds = 2 * score * shift / precision
    larger = (abs(score) + shift) ** 2 / precision - size * shift
    ratio = (1 + np.exp(-abs(sign_log_odds))) / (2 * np.sqrt(precision * variance))
    return larger / 2 + np.log(ratio), sign_log_odds


@_compile_helper
def _toggle_member(system: np.ndarray, k: int, shift: float, row: np.ndarray) -> None:
    """Add column `k` by the sweep operator (Goodnight 1979), or remove it by the inverse.

    A member's pivot is negative. `shift` is its prior mean times its prior precision.
    """
    pivot, last = system[k, k], len(row) - 1
    if pivot > 0:
        system[k, last] += shift
    for j in range(len(row)):
        row[j] = system[k, j]
    for i in range(last):
        factor = row[i] / pivot
        for j in range(len(row)):
            system[i, j] -= factor * row[j]
    for i in range(len(row)):
        system[i, k] = system[k, i] = row[i] / abs(pivot)
    system[k, k] = -1 / pivot
    if pivot < 0:
        system[k, last] -= shift
