import pandas as pd
import pytest
import xarray as xr

import cramed_prob as cp


@pytest.fixture(scope="session")
def tables():
    study = cp.simulate.paper_design(100, 30, seed=1)
    other = study.metadata["outcome"] - 3 * study.counts["taxon11"]
    return study.counts, study.metadata.assign(other=other)


@pytest.fixture(scope="session")
def roles():
    return {"exposure": "exposure", "depth": "depth", "progress": False}


@pytest.fixture(scope="session")
def run_analysis(tables, roles):
    """Compute the result and its bootstrap under the active settings."""

    def run_analysis():
        result = cp.mediate(*tables, outcome="outcome", **roles)
        return result, cp.bootstrap(result, 200, taxa=result.mediators, progress=False)

    return run_analysis


@pytest.fixture(scope="session")
def assert_results_equal():
    def assert_results_equal(result, expected):
        optional_tables = ["survival_effects", "interactions", "subgroups"]
        for name in ["table", "effect_intervals", "mediator_sets", *optional_tables]:
            if (table := getattr(expected, name)) is not None:
                pd.testing.assert_frame_equal(getattr(result, name), table, check_exact=True)
        pd.testing.assert_series_equal(result.effects, expected.effects, check_exact=True)
        assert result.any_mediation_probability == expected.any_mediation_probability
        assert result.summary() == expected.summary()

    return assert_results_equal


@pytest.fixture(scope="session")
def assert_equal_to_serial(run_analysis, assert_results_equal):
    with cp.computing(jobs=1):
        expected, expected_draws = run_analysis()
    assert expected.mediators and expected.procedure.posterior

    def assert_equal(result, draws):
        assert_results_equal(result, expected)
        xr.testing.assert_identical(draws, expected_draws)

    return assert_equal
