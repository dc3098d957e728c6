"""The kernels' exponentials and logarithms against NumPy's."""

import numpy as np
import pytest
from numba import njit
from numpy.testing import assert_allclose

from cramed_prob.core.elementary import compute_exp, compute_log, compute_log1p

RNG = np.random.default_rng(0)
POSITIVE = np.concatenate([np.exp(RNG.uniform(-700, 700, 2000)), RNG.uniform(0.5, 2, 2000), [1.0]])


@njit
def evaluate_functions(x):
    return compute_exp(x), compute_log(abs(x)), compute_log1p(abs(x))


@pytest.mark.parametrize(
    ("index", "reference", "values"),
    [(0, np.exp, np.log(POSITIVE)), (1, np.log, POSITIVE), (2, np.log1p, np.append(POSITIVE, 0))],
)
def test_function_matches_numpy(index, reference, values):
    assert_allclose([evaluate_functions(x)[index] for x in values], reference(values), rtol=2e-15)


def test_exponential_clips_its_argument_and_keeps_nan():
    values = [evaluate_functions(x)[0] for x in (-np.inf, -1e12, 1e12, np.nan)]
    assert_allclose(values, np.exp([-700, -700, 700, np.nan]), rtol=1e-14)
