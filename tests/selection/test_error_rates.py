"""Small seeded versions of the calibration benchmark."""

import numpy as np
import pandas as pd
import pytest

import cramed_prob as cp

OPTIONS = {"exposure": "exposure", "outcome": "outcome", "progress": False}


def simulate_tables(log_abundance, exposure, compute_mean_outcome, rng):
    depth = rng.integers(2_000_000, 4_000_000, len(log_abundance))
    counts = rng.poisson(np.exp(log_abundance - 11) * depth[:, None])
    log_counts = np.log1p(counts * (np.median(depth) / depth)[:, None])
    outcome = compute_mean_outcome(log_counts) + rng.normal(size=len(log_abundance))
    ids = pd.Index([f"s{number}" for number in range(len(log_abundance))])
    metadata = pd.DataFrame({"exposure": exposure, "outcome": outcome, "depth": depth}, ids)
    return pd.DataFrame(counts, ids).add_prefix("t"), metadata


def test_default_has_high_recall_and_low_fdr_on_paper_design():
    scores = []
    for seed in range(500, 508):
        study = cp.simulate.paper_design(100, 100, seed=seed)
        scores.append(study.score(cp.mediate(study.counts, study.metadata, **OPTIONS).mediators))
    means = pd.DataFrame(scores).mean()
    assert means["recall"] > 0.6
    assert means["fdr"] < 0.12


def test_effect_is_not_attributed_to_a_correlated_exposure_associated_taxon():
    p = []
    for seed in range(4):
        rng, exposure = np.random.default_rng(seed), np.arange(100) % 2
        log_abundance = rng.normal(size=(100, 120))
        log_abundance[:, :5] = (
            0.95 * log_abundance[:, 5:10] + 0.3 * log_abundance[:, :5] + exposure[:, None]
        )
        study = simulate_tables(
            log_abundance, exposure, lambda log_counts: log_counts[:, 5:10].sum(1), rng
        )
        table = cp.mediate(*study, **OPTIONS, depth="depth").table
        assert not table["selected"].any()
        p += table.loc[[f"t{index}" for index in range(5)], "p_outcome"].tolist()
    assert np.median(p) > 0.3


def test_refit_p_values_are_calibrated_for_heavy_tails():
    """Every taxon affects the outcome, so each is eligible for permutation refits."""
    p = []
    for seed in range(6):
        rng, exposure = np.random.default_rng(seed), np.arange(100) % 2
        log_abundance = np.minimum(rng.exponential(1.2, (100, 8)) - 2, 8)
        study = simulate_tables(log_abundance, exposure, lambda log_counts: log_counts.sum(1), rng)
        p += cp.mediate(*study, **OPTIONS, depth="depth").table["p_exposure"].tolist()
    assert np.mean(np.array(p) <= 0.01) < 0.05


def test_compositional_shift_does_not_cause_false_selections():
    rng, exposure = np.random.default_rng(0), np.arange(100) % 2
    log_abundance = rng.normal(0, 0.5, (100, 40))
    log_abundance[:, 0] += 1.5 * exposure
    counts, metadata = simulate_tables(
        log_abundance, exposure, lambda log_counts: 2 * log_counts[:, :4].sum(1), rng
    )
    # A taxon outside the table has half of the exposed samples' reads.
    metadata["depth"] *= np.where(exposure, 2, 1)
    result = cp.mediate(counts, metadata, **OPTIONS, depth="depth")
    assert result.mediators == ["t0"]
    assert any("most taxa" in note for note in result.notes)


@pytest.mark.parametrize(
    "setting",
    [
        {"screen": False},
        {"family": "nb"},
        {"family": "zip"},
        {"adjustment": "by"},
        {"scale": "log"},
        {"resamples": 500},
        {"procedure": "paper", "resamples": 500},
        {"procedure": "paper", "resamples": 500, "scale": "log", "adjustment": "holm"},
    ],
    ids=str,
)
def test_each_setting_is_recorded_and_selects_the_true_mediators(analyse_small, setting):
    result = analyse_small(**setting)
    assert {"by_abundance"} <= set(result.mediators) <= {"by_abundance", "by_presence"}
    for name, value in setting.items():
        assert getattr(result.procedure, "name" if name == "procedure" else name) == value


def test_component_tests_distinguish_presence_from_abundance(small_result):
    table = small_result.table
    assert table.index[table["q_presence"] <= 0.05].tolist() == ["by_presence"]
    assert table.index[table["q_abundance"] <= 0.05].tolist() == ["by_abundance"]
