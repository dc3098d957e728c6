import numpy as np
import pandas as pd
import pytest


@pytest.fixture(scope="session")
def pilot():
    """A synthetic pilot table: 80 samples, unequal depths, zeros, and pairs of correlated taxa."""
    rng = np.random.default_rng(0)
    latent = np.repeat(rng.normal(size=(80, 12)), 2, axis=1) + 0.4 * rng.normal(size=(80, 24))
    means = np.exp(latent + np.linspace(1, 4, 24) + rng.uniform(0, 1, (80, 1)))
    counts = rng.poisson(means) * (rng.random(means.shape) > 0.05)
    return pd.DataFrame(counts, [f"s{i}" for i in range(80)], [f"t{j}" for j in range(24)])
