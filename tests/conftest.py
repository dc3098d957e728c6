import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import cramed_prob as cp

SHARED = Path(__file__).resolve().parents[2] / "shared" / "data"


@pytest.fixture(scope="session")
def shared():
    """The directory of real studies and format examples, which is not part of the repository."""
    if not SHARED.is_dir():
        reason = "needs the outside data in ../shared/data"
        if os.environ.get("CRAMED_REQUIRE_SHARED"):
            pytest.fail(reason)
        pytest.skip(reason)
    return SHARED


@pytest.fixture(scope="session")
def small_study():
    """Counts, metadata and the true NIEs. Each taxon is named for its role."""
    rng, samples = np.random.default_rng(11), 120
    names = [
        "by_abundance",
        "by_presence",
        "effect_on_outcome",
        "exposure_associated",
        "never_zero",
    ]
    treated, depth = np.arange(samples) % 2, rng.integers(8_000, 12_000, samples)
    mean = np.outer(depth, [0.002, 0.004, 0.003, 0.003, 0.05])
    mean *= np.array([3, 1, 1, 4, 1]) ** treated[:, None]
    presence = np.where(treated[:, None], [0.9, 0.9, 0.8, 0.8, 1], [0.9, 0.3, 0.8, 0.8, 1])
    counts = rng.negative_binomial(6, 6 / (6 + mean)) * (rng.random(mean.shape) < presence)
    weight = 1.5 * treated + counts @ [0.05, 0.06, -0.05, 0, 0] + rng.normal(size=samples)
    ids = pd.Index([f"s{number}" for number in range(samples)], name="sample")
    columns = {"treated": treated, "weight": weight, "reads": depth}
    metadata = pd.DataFrame(columns | {"age": rng.uniform(20, 70, samples)}, ids)
    truth = {"by_abundance": 0.05 * 0.9 * 2 * 0.002, "by_presence": 0.06 * 0.6 * 0.004}
    return pd.DataFrame(counts, ids, names), metadata, pd.Series(truth) * depth.mean()


@pytest.fixture(scope="session")
def analyse_small(small_study):
    def run_analysis(metadata=small_study[1], **options):
        roles = {"exposure": "treated", "outcome": "weight", "depth": "reads", "progress": False}
        return cp.mediate(small_study[0], metadata, **roles | options)

    return run_analysis


@pytest.fixture(scope="session")
def small_result(analyse_small):
    return analyse_small()
