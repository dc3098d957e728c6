import numpy as np
import pandas as pd
import pytest

import cramed_prob as cp
from cramed_prob.study.build import build_studies
from cramed_prob.study.record import StudySpecification
from cramed_prob.study.sources import join_tables

SAMPLES = 60
ROLES = {"exposure": "treated", "outcome": "weight"}


def simulate_study():
    """Treatment multiplies `mediator` by 8, which raises weight; `nonmediator` lowers weight."""
    rng = np.random.default_rng(4)
    ids = pd.Index([f"s{number}" for number in range(1, SAMPLES + 1)], name="sample")
    treated = np.arange(SAMPLES) % 2
    depth = rng.integers(18_000, 22_000, SAMPLES)
    names = ["mediator", "nonmediator", *(f"otu{number}" for number in range(1, 9))]
    mean = np.outer(depth, [0.002, 0.005, *[0.02] * 8])
    mean[:, 0] *= 8**treated
    counts = pd.DataFrame(rng.negative_binomial(4, 4 / (4 + mean)), ids, names)
    counts.iloc[:, 6:] *= rng.random((SAMPLES, 4)) > 0.3
    log_abundance = np.log1p(counts.mul(np.median(depth) / depth, axis=0))
    weight = (
        2 * log_abundance["mediator"]
        - log_abundance["nonmediator"]
        + treated
        + rng.normal(0, 0.3, SAMPLES)
    )
    columns = {
        "treated": treated,
        "weight": weight,
        "reads": depth,
        "age": rng.uniform(20, 70, SAMPLES),
        "site": rng.permutation(np.repeat(["east", "north", "west"], 20)),
    }
    return counts, pd.DataFrame(columns, ids)


@pytest.fixture
def counts():
    return simulate_study()[0]


@pytest.fixture
def metadata():
    return simulate_study()[1]


@pytest.fixture(scope="session")
def run_mediation():
    """A function that calls `mediate` with the roles of the simulated study."""

    def run_mediation(counts, metadata, **options):
        return cp.mediate(counts, metadata, **ROLES | {"depth": "reads"} | options, progress=False)

    return run_mediation


@pytest.fixture(scope="session")
def baseline(run_mediation):
    return run_mediation(*simulate_study())


@pytest.fixture(scope="session")
def build_study():
    """A function that returns the `Study`, or a list of them if there are several contrasts."""

    def build_study(counts, metadata, **options):
        options = ROLES | options
        outcome = options.pop("outcome")
        tables = join_tables(counts, metadata, missing_values=options.pop("missing_values", None))
        studies = list(build_studies(tables, [outcome], StudySpecification(**options)).values())
        return studies[0] if len(studies) == 1 else studies

    return build_study


@pytest.fixture(scope="session")
def get_drop_reasons():
    """A function that maps each dropped sample, taxon or covariate to the reason."""

    def get_drop_reasons(source, kind="sample"):
        rows = source.dropped[source.dropped["kind"] == kind]
        assert rows["name"].is_unique
        return dict(zip(rows["name"], rows["reason"], strict=True))

    return get_drop_reasons
