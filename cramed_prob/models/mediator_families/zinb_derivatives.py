"""The derivatives of the zero-inflated negative binomial log-probability, in closed form.

Tests compare them with autodiff of `ZeroInflatedCounts`, and benchmarks/kernels.py times both.
"""

import numpy as np

from cramed_prob.core.compilation import compile_helper, compile_kernel
from cramed_prob.core.elementary import compute_exp, compute_log, compute_log1p

STIRLING_SHIFT = 6  # from this argument upwards, the error of the series is below 1e-11
STIRLING_SERIES = np.array([1 / 1188, -1 / 1680, 1 / 1260, -1 / 360, 1 / 12])  # x^-9 to x^-1
_CHUNK = 264
# Offsets in the buffer of intermediate values. LLVM vectorises only at constant distances.
_COEFFICIENT, _FIRST, _SECOND, _ODDS, _LOG_ODDS_SUM, _PRIOR_TAIL, _POSTERIOR_TAIL = range(
    0, 7 * _CHUNK, _CHUNK
)

_compile = compile_kernel(error_model="numpy", fastmath={"contract"})
_inline = compile_helper(error_model="numpy", fastmath={"contract"}, forceinline=True)


@_compile
def differentiate_counts(
    counts: np.ndarray,
    log_means: np.ndarray,
    gate_logits: np.ndarray,
    log_phis: np.ndarray,
    out: np.ndarray,
) -> None:
    """Fill `out` (fits, 10, samples) in the order of `MediatorFamily.compute_derivatives`.

    Several short loops are faster than one, whose polynomials would wait for each other.
    """
    sample_count, chunk, buffer = counts.shape[1], np.empty(10 * _CHUNK), np.empty(7 * _CHUNK)
    indices = np.empty(_CHUNK, np.int64)
    for fit in range(len(counts)):
        log_phi = log_phis[fit]
        phi = compute_exp(log_phi)
        for start in range(0, sample_count, _CHUNK):
            size, offset = min(_CHUNK, sample_count - start), np.uintp(start)
            _differentiate_coefficients(counts[fit], offset, size, phi, indices, chunk, buffer)
            for i in range(size):
                j = offset + np.uintp(i)
                buffer[_ODDS + i] = compute_exp(log_means[fit, j] - log_phi)
                buffer[_PRIOR_TAIL + i] = compute_exp(-abs(gate_logits[fit, j]))
            for i in range(size):
                buffer[_LOG_ODDS_SUM + i] = compute_log1p(buffer[_ODDS + i])
            for i in range(size):
                j = offset + np.uintp(i)
                log_zero = -phi * buffer[_LOG_ODDS_SUM + i]
                logit = _compute_posterior_logit(counts[fit, j], gate_logits[fit, j], log_zero)
                buffer[_POSTERIOR_TAIL + i] = compute_exp(-abs(logit))
            for i in range(size):
                j = offset + np.uintp(i)
                (
                    chunk[i],
                    chunk[i + _CHUNK],
                    chunk[i + 2 * _CHUNK],
                    chunk[i + 3 * _CHUNK],
                    chunk[i + 4 * _CHUNK],
                    chunk[i + 5 * _CHUNK],
                    chunk[i + 6 * _CHUNK],
                    chunk[i + 7 * _CHUNK],
                    chunk[i + 8 * _CHUNK],
                    chunk[i + 9 * _CHUNK],
                ) = _differentiate_count(
                    counts[fit, j], log_means[fit, j], gate_logits[fit, j], phi, buffer, i
                )
            for k in range(10):
                for i in range(size):
                    out[fit, k, offset + np.uintp(i)] = chunk[i + k * _CHUNK]


@_inline
def _differentiate_coefficients(
    counts: np.ndarray,
    offset: np.uintp,
    size: int,
    phi: float,
    indices: np.ndarray,
    packed: np.ndarray,
    buffer: np.ndarray,
) -> None:
    """Store the log binomial coefficients over phi^count, and their two derivatives by log phi.

    All are 0 for a zero, so only the other counts are packed together and evaluated.
    """
    positive_count = 0
    for i in range(size):
        count, slot = counts[offset + np.uintp(i)], np.uintp(positive_count)
        packed[slot], indices[slot] = count, i
        positive_count += count != 0
        buffer[_COEFFICIENT + i] = buffer[_FIRST + i] = buffer[_SECOND + i] = 0.0
    for i in range(positive_count):
        ratio, first, second, divisor = _differentiate_gamma_ratio(packed[i], phi)
        factorial, _, _, factorial_divisor = _differentiate_gamma_ratio(packed[i], 1.0)
        packed[_COEFFICIENT + i] = ratio - factorial + compute_log(factorial_divisor / divisor)
        packed[_FIRST + i], packed[_SECOND + i] = first, second
    for start in (_COEFFICIENT, _FIRST, _SECOND):
        for i in range(positive_count):
            buffer[np.uintp(start + indices[i])] = packed[np.uintp(start + i)]


@_inline
def _compute_posterior_logit(count: float, gate: float, log_zero: float) -> float:
    """Return the log-odds of absence given the count, which are -inf if that is positive."""
    return gate - log_zero if count == 0 else -1e300


@_inline
def _differentiate_count(
    count: float, log_mean: float, gate: float, phi: float, buffer: np.ndarray, i: int
) -> tuple[float, ...]:
    # The negative binomial part, by the log mean (m) and by log phi (s).
    odds, log_odds_sum = buffer[_ODDS + i], buffer[_LOG_ODDS_SUM + i]
    failure = 1 / (1 + odds)
    success, log_zero = odds * failure, -phi * log_odds_sum
    m, mm = count * failure - phi * success, -(count + phi) * success * failure
    s = buffer[_FIRST + i] + log_zero + (count + phi) * success
    ss = buffer[_SECOND + i] + log_zero + 2 * phi * success + mm

    # The mixture with absence.
    posterior_logit = _compute_posterior_logit(count, gate, log_zero)
    prior_tail, posterior_tail = buffer[_PRIOR_TAIL + i], buffer[_POSTERIOR_TAIL + i]
    prior_mode, posterior_mode = 1 / (1 + prior_tail), 1 / (1 + posterior_tail)
    prior_tail, posterior_tail = prior_tail * prior_mode, posterior_tail * posterior_mode
    presence = posterior_tail if posterior_logit > 0 else posterior_mode
    absence = posterior_mode if posterior_logit > 0 else posterior_tail
    variance = posterior_tail * posterior_mode
    value = gate if posterior_logit > 0 else log_zero
    value += buffer[_COEFFICIENT + i] + count * (log_mean - log_odds_sum)
    value -= gate if gate > 0 else 0.0
    value += compute_log(prior_mode / posterior_mode)
    return (
        value,
        presence * m,
        absence - (prior_mode if gate > 0 else prior_tail),
        presence * s,
        presence * mm + variance * m * m,
        -variance * m,
        variance - prior_tail * prior_mode,
        presence * success * m + variance * m * s,
        -variance * s,
        presence * ss + variance * s * s,
    )


@_inline
def _differentiate_gamma_ratio(count: float, phi: float) -> tuple[float, float, float, float]:
    """Differentiate log(Gamma(count + phi) / (Gamma(phi) phi^count)) = r - log d by log phi.

    Return r, the two derivatives, and d. The shifted Stirling series is exact in the Poisson limit.
    """
    divisor, first, second = 1.0, 0.0, 0.0
    for step in range(STIRLING_SHIFT):
        near, far = 1 / (phi + step), 1 / (phi + step + count)
        divisor *= 1 + count * near
        first += count * near * far
        second -= count * near * far * (near + far)
    shifted = phi + STIRLING_SHIFT
    near, far, log_growth = 1 / shifted, 1 / (shifted + count), compute_log1p(count * (1 / shifted))
    value = (count + shifted - 0.5) * log_growth + count * (compute_log1p(STIRLING_SHIFT / phi) - 1)
    first += log_growth + count * near * far / 2
    second -= count * near * far * (1 + (near + far) / 2)
    upper, lower = _sum_stirling_series(far), _sum_stirling_series(near)
    first, second = phi * (first + upper[1] - lower[1]), second + upper[2] - lower[2]
    return value + (upper[0] - lower[0]), first - count, first + phi * phi * second, divisor


@_inline
def _sum_stirling_series(inverse: float) -> tuple[float, float, float]:
    """Return the remainder of Stirling's formula at 1 / `inverse`, and its two derivatives."""
    value, first, second, square, power = 0.0, 0.0, 0.0, inverse * inverse, 9
    for index in range(5):
        coefficient = STIRLING_SERIES[index]
        value = value * square + coefficient
        first = first * square - coefficient * power
        second = second * square + coefficient * power * (power + 1)
        power -= 2
    return value * inverse, first * square, second * square * inverse
