from functools import cache

import numpy as np
import pandas as pd
import pytest

import cramed_prob as cp

OPTIONS = {
    "survival": {"event_observed": "event"},
    "left_censored": {},
    "negative_binomial": {"outcome_family": "negative_binomial"},
    "ordinal": {"outcome_family": "ordinal"},
}


@cache
def simulate_study(family, samples=200, **design):
    """Return a plasmode of twelve taxa with two strong mediators and a confounder."""
    rng = np.random.default_rng(0)
    pilot = pd.DataFrame(rng.poisson(np.exp(rng.normal(4, 1, (1500, 12))))).add_prefix("otu")
    sizes = {"mediators": 2, "moved_only": 1, "drivers_only": 1, "effect": (0.7, 0.9)}
    design = sizes | {"confounding": 0.5, "outcome_family": family, "seed": 1} | design
    return cp.simulate.plasmode(pilot.rename(index="s{}".format), samples, **design)


def analyse_study(family, metadata=None, study=None, **options):
    study = study or simulate_study(family)
    roles = {"exposure": "exposure", "outcome": "outcome", "covariates": ["confounder"]}
    options = roles | {"depth": "depth", "progress": False} | OPTIONS[family] | options
    return cp.mediate(study.counts, study.metadata if metadata is None else metadata, **options)


@pytest.fixture(params=OPTIONS)
def family_name(request):
    return request.param


@pytest.fixture(scope="session")
def simulate():
    return simulate_study


@pytest.fixture(scope="session")
def analyse():
    return analyse_study


@pytest.fixture(scope="session")
def get_result():
    return cache(analyse_study)
