"""Exponentials and logarithms for Numba kernels, accurate to a few units in the last place.

A call to the C library stops LLVM from vectorising a loop; these have no call and no branch.
They may not be compiled with `reassoc`, which would cancel their rounding corrections.
"""

import math

import numpy as np

from cramed_prob.core.compilation import compile_helper

_MAX_EXPONENT = 700.0
_LOG_2_HIGH, _LOG_2_LOW = 0.6931471803691238, 1.9082149292705877e-10
_ROUNDER = 1.5 * 2.0**52  # a sum with it holds the nearest integer in its last bits
_ROUNDER_BITS = int(np.float64(_ROUNDER).view(np.int64))
_ROOT_HALF_BITS = int(np.float64(0.5**0.5).view(np.int64))
_MANTISSA_BITS, _EXPONENT_BIAS = 52, 1023
_EXP_SERIES = tuple(1 / math.factorial(power) for power in range(12, -1, -1))
_ATANH_SERIES = tuple(2 / power for power in range(19, 0, -2))

_compile = compile_helper(error_model="numpy", fastmath={"contract"}, forceinline=True)


@_compile
def compute_exp(x: float) -> float:
    """Return exp(x), with `x` clipped to [-700, 700]."""
    x = -_MAX_EXPONENT if x < -_MAX_EXPONENT else _MAX_EXPONENT if x > _MAX_EXPONENT else x
    rounded = np.float64(x * (1 / math.log(2)) + _ROUNDER)
    exponent = rounded - _ROUNDER
    remainder, total = x - exponent * _LOG_2_HIGH - exponent * _LOG_2_LOW, 0.0
    for coefficient in _EXP_SERIES:
        total = total * remainder + coefficient
    bits = (rounded.view(np.int64) + _EXPONENT_BIAS) << _MANTISSA_BITS
    return total * np.int64(bits).view(np.float64)


@_compile
def compute_log(x: float) -> float:
    """Return log(x), for a positive, finite, normal `x`."""
    bits = np.float64(x).view(np.int64)
    power = (bits - _ROOT_HALF_BITS) >> _MANTISSA_BITS
    mantissa = np.int64(bits - (power << _MANTISSA_BITS)).view(np.float64)
    exponent = np.int64(power + _ROUNDER_BITS).view(np.float64) - _ROUNDER
    ratio, total = (mantissa - 1) / (mantissa + 1), 0.0
    for coefficient in _ATANH_SERIES:
        total = total * (ratio * ratio) + coefficient
    return exponent * math.log(2) + ratio * total


@_compile
def compute_log1p(x: float) -> float:
    """Return log(1 + x), for `x` of at least 0."""
    total = 1 + x
    return compute_log(total) + (x - (total - 1)) / total
