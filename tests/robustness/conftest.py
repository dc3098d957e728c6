import numpy as np
import pandas as pd
import pytest

import cramed_prob as cp

SAMPLE_COUNT = 160


@pytest.fixture(scope="session")
def tables():
    """Counts and metadata. `age` confounds `mediator` and the outcome; `null_taxon` is noise."""
    rng = np.random.default_rng(1)
    exposure, age = np.arange(SAMPLE_COUNT) % 2, rng.normal(size=SAMPLE_COUNT)
    mean = np.exp(2 + 1.2 * exposure + 0.5 * age)
    mediator = rng.negative_binomial(4, 4 / (4 + mean)) * (rng.random(SAMPLE_COUNT) < 0.85)
    ids = [f"s{index:03}" for index in range(SAMPLE_COUNT)]
    counts = pd.DataFrame({"mediator": mediator, "null_taxon": rng.poisson(3, SAMPLE_COUNT)}, ids)
    y = np.log1p(mediator) + 0.8 * age + rng.normal(size=SAMPLE_COUNT)
    columns = {
        "t": exposure,
        "age": age,
        "y": y,
        "ill": y > np.median(y),
        "noise": rng.normal(size=SAMPLE_COUNT),
        "dose": exposure + rng.random(SAMPLE_COUNT),
        "diet": np.where(exposure, np.where(np.arange(SAMPLE_COUNT) % 4 == 1, "b", "c"), "a"),
        "depth": 10_000,
    }
    return counts, pd.DataFrame(columns, ids)


@pytest.fixture(scope="session")
def run_analysis(tables):
    def call_mediate(counts=tables[0], metadata=tables[1], **options):
        defaults = {"exposure": "t", "outcome": "y", "depth": "depth", "scale": "log"}
        return cp.mediate(counts, metadata, progress=False, **defaults | options)

    return call_mediate


@pytest.fixture(scope="session")
def result(run_analysis):
    result = run_analysis(covariates=["age"])
    assert result.mediators == ["mediator"]
    return result


@pytest.fixture(scope="session")
def null_result(run_analysis):
    result = run_analysis(outcome="noise")
    assert not result.mediators
    return result


@pytest.fixture(scope="session")
def level_results(run_analysis):
    return run_analysis(exposure="diet", reference="a", resamples=20)
