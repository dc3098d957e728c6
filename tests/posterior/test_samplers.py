"""NUTS for the count model against the model function, by simulation-based calibration."""

import pandas as pd
from sampler_calibration import KEPT, compute_mediator_ranks, compute_uniformity_p_values


def test_ranks_of_the_truth_are_uniform():
    ranks = pd.concat(map(compute_mediator_ranks, range(60)))
    assert compute_uniformity_p_values(ranks).min() > 0.001
    assert (ranks.mean() / KEPT).between(0.37, 0.63).all()
    assert (ranks.std() / KEPT).between(0.23, 0.36).all()
