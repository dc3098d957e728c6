"""Detection of repeated samples, and pooling by subject."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import cramed_prob as cp


@pytest.fixture
def visits(counts, metadata):
    """Each sample's reads split at random over three visits, with the same mean age."""
    rng = np.random.default_rng(2)
    split_counts = rng.multinomial(counts.to_numpy(), [1 / 3] * 3)
    tables, rows = [], []
    for visit in range(3):
        sample_ids = counts.index + f".{visit}"
        tables.append(pd.DataFrame(split_counts[..., visit], sample_ids, counts.columns))
        reads = (metadata["reads"] + visit) // 3
        visit_metadata = metadata.assign(
            mouse=metadata.index, reads=reads, age=metadata["age"] + visit - 1
        )
        rows.append(visit_metadata.set_axis(sample_ids))
    return pd.concat(tables), pd.concat(rows)


def test_pooled_visits_equal_subject_level_result(run_mediation, baseline, visits):
    pooled = run_mediation(*visits, subject="mouse")
    pd.testing.assert_frame_equal(pooled.table, baseline.table)
    assert "60 subjects (30 exposed, 30 unexposed)" in pooled.summary()
    assert "180 samples were pooled by 'mouse'." in pooled.notes


def test_pooling_sums_counts_and_depth_and_averages_other_columns(build_study, visits):
    counts, metadata = visits
    metadata = metadata.assign(weight=metadata["weight"] + np.arange(180)).iloc[:-70]
    study = build_study(counts, metadata, subject="mouse", depth="reads", covariates=["age"])
    groups = metadata.groupby("mouse", sort=False)
    age = groups["age"].mean()
    assert study.samples.tolist() == age.index.tolist()
    summed = counts.groupby(metadata["mouse"], sort=False).sum()
    assert study.counts.T.tolist() == summed[study.taxa].to_numpy().tolist()
    assert study.depth.tolist() == groups["reads"].sum().tolist()
    assert study.outcome == pytest.approx(groups["weight"].mean().to_numpy())
    assert study.design.covariates[:, 0] == pytest.approx(
        list((age - age.mean()) / age.std(ddof=0))
    )


def test_sparse_table_pools_to_same_counts(build_study, counts, visits):
    anndata = pytest.importorskip("anndata")
    table = anndata.AnnData(
        sparse.csr_matrix(visits[0]), visits[1], pd.DataFrame(index=counts.columns)
    )
    study = build_study(table, None, subject="mouse")
    assert study.counts.T.tolist() == counts[study.taxa].to_numpy().tolist()


def test_varying_binary_outcome_becomes_proportion(build_study, visits):
    counts, metadata = visits
    constant = build_study(
        counts, metadata.assign(weight=metadata["site"] == "east"), subject="mouse"
    )
    assert constant.outcome_family.name == "bernoulli"
    varying = build_study(counts, metadata.assign(weight=np.arange(180) < 75), subject="mouse")
    assert varying.outcome_family.name == "student_t"
    assert varying.outcome == pytest.approx([2 / 3] * 15 + [1 / 3] * 45)
    assert any("proportion of samples" in note for note in varying.notes)


def test_exposure_change_is_rejected_if_outcome_has_one_value_per_subject(run_mediation, visits):
    counts, metadata = visits
    metadata.loc["s7.1", "treated"] = 1
    with pytest.raises(cp.InputError, match="one value per 'mouse', while the exposure 'treated'"):
        run_mediation(counts, metadata, subject="mouse")


@pytest.mark.parametrize("convert_id", [str, lambda name: int(name[1:])])
def test_repeated_samples_error_names_subject_column(run_mediation, visits, convert_id):
    counts, metadata = visits
    metadata["mouse"] = metadata["mouse"].map(convert_id)
    with pytest.raises(cp.InputError, match=r"180 samples fall into 60 groups.*subject='mouse'"):
        run_mediation(counts, metadata)


def test_repeats_can_be_declared_independent(build_study, visits):
    study = build_study(*visits, assume_independent=True)
    assert len(study.samples) == 180
    assert any("'mouse'" in note and "as requested" in note for note in study.notes)


def test_rescaled_outcome_is_not_detected_as_subject_id(build_study, counts, metadata):
    metadata["weight"] = metadata["weight"].round() + 20 * metadata["treated"]
    assert build_study(counts, metadata.assign(pounds=2.2 * metadata["weight"])).notes == ()


def test_repeats_with_varying_outcome_need_a_cluster(build_study, visits):
    counts, metadata = visits
    with pytest.raises(cp.InputError, match="cluster='mouse'"):
        build_study(counts, metadata.assign(weight=metadata["weight"] + np.arange(180)))


@pytest.mark.parametrize(
    ("size", "expected_note"),
    [(6, "too small for anything to be selected"), (12, "too small for any but the strongest")],
)
def test_small_groups_are_reported(run_mediation, counts, metadata, size, expected_note):
    result = run_mediation(counts.iloc[:size], metadata)
    sizes = f"{size // 2} exposed and {size // 2} unexposed samples"
    assert any(sizes in note and expected_note in note for note in result.notes)
    if "anything" in expected_note:
        assert result.mediators == []


def test_large_groups_add_no_note(baseline):
    assert baseline.notes == ()


def test_diabimmune_pools_to_forty_subjects(build_study, shared):
    paths = [shared / "studies/diabimmune" / name for name in ("counts.tsv.gz", "metadata.tsv")]
    tables = cp.read_counts(paths[0]), cp.read_metadata(paths[1])
    roles = {"exposure": "csection", "outcome": "weight_growth_pace_during_year_one"}
    with pytest.raises(cp.InputError, match="1,098 samples fall into 40 groups by 'infant'"):
        build_study(*tables, **roles)
    study = build_study(*tables, **roles, subject="infant", depth="depth")
    assert (len(study.samples), study.exposure.sum()) == (40, 4)
    assert study.depth.sum() == tables[1]["depth"].sum()


@pytest.mark.parametrize("difference", ["counts", "covariates"])
def test_outcomes_from_different_visits_equal_separate_analyses(
    run_mediation, counts, metadata, difference
):
    """Both outcomes have the same subjects and depths, as in a rarefied table."""
    second_counts, second_metadata = counts.copy(), metadata.copy()
    if difference == "counts":
        second_counts = counts.rename(columns={"mediator": "otu1", "otu1": "mediator"})
    else:
        second_metadata["age"] = metadata["age"].to_numpy()[::-1]
    counts = pd.concat([counts, second_counts.add_suffix(".2", axis=0)])
    second_metadata = second_metadata.rename(columns={"weight": "later"})
    metadata = pd.concat([metadata, second_metadata.add_suffix(".2", axis=0)])
    metadata["mouse"] = metadata.index.str.removesuffix(".2")
    options = {"exposure": "treated", "subject": "mouse", "depth": "reads", "covariates": ["age"]}
    results = cp.mediate_many(
        counts, metadata, outcomes=["weight", "later"], **options, progress=False
    )
    expected = "otu1" if difference == "counts" else "mediator"
    assert results.mediators == {"weight": ["mediator"], "later": [expected]}
    for name, result in results.items():
        separate = run_mediation(counts, metadata, outcome=name, **options)
        pd.testing.assert_frame_equal(result.table.drop(columns="q_overall"), separate.table)
        pd.testing.assert_series_equal(result.effects, separate.effects)


@pytest.mark.parametrize("event", ["obese", "lean"])
def test_event_is_accepted_when_binary_outcome_varies_within_subjects(run_mediation, visits, event):
    counts, metadata = visits
    noisy_weight = metadata["weight"] + np.random.default_rng(0).normal(size=180)
    metadata["weight"] = np.where(noisy_weight > noisy_weight.median(), "obese", "lean")
    with pytest.raises(cp.InputError, match="event="):
        run_mediation(counts, metadata, subject="mouse")
    metadata["indicator"] = metadata["weight"] == event
    proportions = metadata.groupby("mouse", sort=False)["indicator"].mean()
    result = run_mediation(counts, metadata, subject="mouse", event=event)
    assert result.study.outcome == pytest.approx(proportions.to_numpy())
    assert np.sign(result.effects["total"]) == (1 if event == "obese" else -1)
    assert any(repr(event) in note for note in result.notes)

    options = {"exposure": "treated", "subject": "mouse", "methods": "ikt", "progress": False}
    pd.testing.assert_frame_equal(
        cp.compare(counts, metadata, outcome="weight", event=event, **options),
        cp.compare(counts, metadata, outcome="indicator", **options),
    )
