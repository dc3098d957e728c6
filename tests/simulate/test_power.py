"""`power`, with the real analysis and with a stub."""

from itertools import cycle
from types import SimpleNamespace

import pandas as pd
import pytest
from joblib import parallel_config

import cramed_prob as cp
from cramed_prob.simulate import plasmode, power_analysis


def test_recall_increases_with_sample_size(pilot):
    table = cp.power(pilot, [160, 24], replicates=3, effect=(0.5, 0.8), mediators=3, taxa=16)
    assert table["samples"].tolist() == [24, 160]
    assert table["recall"][0] < 0.5 < table["recall"][1]
    assert table["pilot_reused"].tolist() == [False, True]
    assert "more than 80 samples" in table.attrs["notes"][-1]


@pytest.fixture
def mediate_calls(monkeypatch):
    """The options of each call to a stub of `mediate`, which selects 0, 12, then 24 taxa."""
    recorded, selection_sizes = [], cycle([0, 12, 24])

    def select_first_taxa(counts, metadata, **options):
        recorded.append(options)
        return SimpleNamespace(mediators=list(counts.columns[: next(selection_sizes)]))

    monkeypatch.setattr(power_analysis, "mediate", select_first_taxa)
    with parallel_config(n_jobs=1):
        yield recorded


def test_rows_are_replicate_means_with_standard_errors(pilot, mediate_calls):
    row = cp.power(pilot, 40, replicates=3, procedure="paper", fdr=0.2, confounding=1).iloc[0]
    scores = pd.DataFrame(
        plasmode(pilot, 40, seed=call["seed"], confounding=1).score(pilot.columns[:size])
        for call, size in zip(mediate_calls, [0, 12, 24], strict=True)
    )
    scores["any_found"] = scores["recall"] > 0
    for name in ("recall", "any_found", "fdr"):
        assert row[name] == pytest.approx(scores[name].mean())
        assert row[f"{name}_se"] == pytest.approx(scores[name].std() / 3**0.5)
    assert len({call["seed"] for call in mediate_calls}) == 3
    expected = {"procedure": "paper", "fdr": 0.2, "covariates": ["confounder"], "depth": "depth"}
    assert expected.items() <= mediate_calls[0].items()


def test_only_fdr_is_defined_without_mediators(pilot, mediate_calls):
    row = cp.power(pilot, 40, replicates=3, mediators=0).iloc[0]
    assert row["fdr"] == pytest.approx(2 / 3)
    assert row[["recall", "any_found"]].isna().all()


@pytest.mark.parametrize(
    "options",
    [
        {"sample_sizes": []},
        {"sample_sizes": [50, 5]},
        {"sample_sizes": "50"},
        {"replicates": 1},
        {"seed": -1},
        {"procedure": "fast"},
        {"fdr": 5},
        {"fold": 0},
        {"folds": 5},
    ],
    ids=str,
)
def test_invalid_parameter_raises(pilot, options):
    with pytest.raises(cp.InputError, match=next(iter(options))):
        cp.power(pilot, **{"replicates": 2} | options)


@pytest.mark.parametrize("family", ["survival", "negative_binomial", "ordinal", "left_censored"])
def test_simulated_outcome_is_analysed_with_its_own_family(family, monkeypatch):
    names, mediate = [], power_analysis.mediate

    def record_family(*tables, **options):
        names.append((result := mediate(*tables, **options)).study.outcome_family.name)
        return result

    monkeypatch.setattr(power_analysis, "mediate", record_family)
    pilot, design = cp.simulate.paper_design(60, 25).counts, {"outcome_family": family}
    cp.power(pilot, [60], replicates=2, procedure="calibrated", progress=False, **design)
    assert names == [family] * 2
