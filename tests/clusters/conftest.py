import numpy as np
import pandas as pd
import pytest

import cramed_prob as cp

ROLES = {"exposure": "treated", "outcome": "weight", "depth": "reads", "progress": False}


def simulate_cages(seed=0, cage_count=16, size=6, is_within=False, beta=1.0):
    """The exposure multiplies `mediator` by 6. Every taxon and the outcome have cage effects."""
    rng, sample_count = np.random.default_rng(seed), cage_count * size
    cage = np.repeat(np.arange(cage_count), size)
    treated = np.arange(sample_count) % 2 if is_within else cage % 2
    log_mean = 4 + rng.normal(0, 0.5, (cage_count, 10))[cage]
    log_mean[:, 0] += np.log(6) * treated
    names = ["mediator", "outcome_only", *(f"otu{number}" for number in range(8))]
    counts = pd.DataFrame(rng.negative_binomial(3, 3 / (3 + np.exp(log_mean))), columns=names)
    noise = rng.normal(0, 0.7, cage_count)[cage] + rng.normal(0, 0.5, sample_count)
    weight = 0.5 * treated + np.log1p(counts.iloc[:, :2]) @ [beta, -1.0] + noise
    columns = {"treated": treated, "weight": weight, "reads": 20_000, "cage": 100 + cage}
    columns |= {"mouse": np.arange(sample_count) // 2, "age": rng.uniform(4, 12, sample_count)}
    return counts.add_prefix("s", axis=0), pd.DataFrame(columns).add_prefix("s", axis=0)


@pytest.fixture(scope="session")
def simulate():
    return simulate_cages


@pytest.fixture(scope="session")
def analyse():
    return lambda tables, **options: cp.mediate(*tables, **ROLES | options)


@pytest.fixture(scope="session")
def caged_result(analyse):
    return analyse(simulate_cages(), cluster="cage")
