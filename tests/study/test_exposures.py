"""Encoding of the exposure: the reported contrast and the sign of the effects."""

import numpy as np
import pandas as pd
import pytest

import cramed_prob as cp


def recode_exposure(metadata, unexposed, exposed):
    return metadata.assign(treated=metadata["treated"].map({0: unexposed, 1: exposed}))


def test_simulated_mediator_and_effects_are_recovered(baseline):
    assert baseline.mediators == ["mediator"]
    assert baseline.table.at["mediator", "nie"] == pytest.approx(2 * np.log(8), rel=0.2)
    assert baseline.effects["nde"] == pytest.approx(1, abs=0.5)
    assert "treated = 1 against 0" in baseline.summary()


@pytest.mark.parametrize(
    ("unexposed", "exposed"),
    [
        (False, True),
        ("no", "yes"),
        ("N", "Y"),
        ("control", "case"),
        ("Placebo", "Aspirin"),
        ("healthy", "disease"),
        ("never", "ever"),
        ("low", "high"),
        ("non-smoker", "smoker"),
        (2, 10),
        (-1, 1),
        (0.5, 2.5),
    ],
)
@pytest.mark.parametrize("exposed_first", [False, True])
def test_conventional_baseline_is_inferred(
    build_study, counts, metadata, unexposed, exposed, exposed_first
):
    metadata["treated"] = (metadata["treated"] + exposed_first) % 2
    study = build_study(counts, recode_exposure(metadata, unexposed, exposed))
    assert study.exposure.tolist() == metadata["treated"].tolist()
    assert str(study.contrast) == f"treated = {exposed} against {unexposed}"


@pytest.mark.parametrize(
    "levels", [("vaginal", "caesarean"), ("F", "M"), ("a", "b"), ("sham", "control")]
)
def test_ambiguous_levels_require_reference(build_study, counts, metadata, levels):
    recoded = recode_exposure(metadata, *levels)
    with pytest.raises(cp.InputError, match="reference=") as error:
        build_study(counts, recoded)
    assert all(repr(level) in str(error.value) for level in levels)
    for index, level in enumerate(levels):
        exposure = build_study(counts, recoded, reference=level).exposure
        assert exposure.tolist() == (metadata["treated"] != index).tolist()


@pytest.mark.parametrize(
    ("levels", "reference"),
    [
        ((0, 1), 1),
        ((0, 1), "1"),
        ((0.0, 1.0), "1.0"),
        ((0, 1), True),
        ((False, True), 1),
        ((False, True), "TRUE"),
        (("no", "Yes"), "yes"),
    ],
)
def test_reference_overrides_inferred_baseline(build_study, counts, metadata, levels, reference):
    study = build_study(counts, recode_exposure(metadata, *levels), reference=reference)
    assert study.exposure.tolist() == (1 - metadata["treated"]).tolist()


def test_swapping_reference_negates_effects(run_mediation, baseline, counts, metadata):
    reversed_result = run_mediation(counts, metadata, reference=1)
    assert reversed_result.mediators == ["mediator"]
    assert "treated = 0 against 1" in reversed_result.summary()
    assert reversed_result.effects.to_numpy() == pytest.approx(
        -baseline.effects.to_numpy(), rel=0.02
    )


@pytest.mark.parametrize("order", [["no", "yes"], ["yes", "no"], ["unused", "yes", "no"]])
def test_category_order_does_not_change_effects(run_mediation, baseline, counts, metadata, order):
    recoded = recode_exposure(metadata, "no", "yes")
    recoded["treated"] = pd.Categorical(recoded["treated"], order, ordered=True)
    pd.testing.assert_series_equal(run_mediation(counts, recoded).effects, baseline.effects)


def test_each_of_three_levels_is_compared_with_the_reference(
    run_mediation, counts, metadata, get_drop_reasons
):
    # Half of the untreated are relabelled, so "mock" and "chow" have one distribution.
    metadata["treated"] = np.tile(["chow", "fat", "mock", "fat"], 15)
    results = run_mediation(counts, metadata, reference="chow")
    assert results.mediators == {"fat": ["mediator"], "mock": []}
    assert results.effects.at["fat", "total"] == pytest.approx(1 + 2 * np.log(8), rel=0.2)
    for level, other in ("fat", "mock"), ("mock", "fat"):
        study, labels = results[level].study, metadata["treated"]
        assert str(study.contrast) == f"treated = {level} against chow"
        assert study.samples[study.exposure == 1].tolist() == labels.index[labels == level].tolist()
        assert set(get_drop_reasons(study)) == set(labels.index[labels == other])


def test_numeric_codes_are_levels_if_a_reference_is_given(build_study, counts, metadata):
    metadata["treated"] = np.tile([0, 1, 2], 20)
    assert build_study(counts, metadata).contrast.numeric
    contrasts = [str(study.contrast) for study in build_study(counts, metadata, reference=1)]
    assert contrasts == ["treated = 0 against 1", "treated = 2 against 1"]


@pytest.fixture
def dose_metadata(metadata):
    jitter = np.random.default_rng(0).uniform(-1, 1, len(metadata))
    return metadata.assign(treated=100 + 50 * metadata["treated"] + jitter)


def test_numeric_exposure_effects_scale_with_contrast(
    run_mediation, baseline, counts, dose_metadata
):
    full, half, reverse = (
        run_mediation(counts, dose_metadata, contrast=endpoints)
        for endpoints in [(100, 150), (100, 125), (150, 100)]
    )
    assert full.mediators == ["mediator"]
    assert "treated = 150 against 100" in full.summary()
    assert full.effects["total"] == pytest.approx(baseline.effects["total"], rel=0.05)
    assert full.table.at["mediator", "alpha1"] == pytest.approx(np.log(8), rel=0.2)
    assert half.effects["nde"] == pytest.approx(full.effects["nde"] / 2)
    assert half.effects["nie"] == pytest.approx(full.effects["nie"] / 2, rel=0.05)
    assert reverse.effects.to_numpy() == pytest.approx(-full.effects.to_numpy())


def test_default_contrast_is_interquartile(build_study, counts, metadata):
    study = build_study(counts, metadata.assign(treated=np.repeat([0, 2, 5, 11, 40], 12)))
    assert str(study.contrast) == "treated = 11 against 2"
    assert study.contrast.coded == pytest.approx(study.exposure[[12, 36]])


@pytest.mark.parametrize(
    "contrast", [(1, 1), (1,), (1, 2, 3), ("a", "b"), (0, np.inf), (0, 1e9), 5, (1, (2, 3))]
)
def test_invalid_contrast_is_rejected(build_study, counts, dose_metadata, contrast):
    with pytest.raises(cp.InputError, match="contrast"):
        build_study(counts, dose_metadata, contrast=contrast)


@pytest.mark.parametrize(
    ("values", "options", "message"),
    [
        ([1], {}, "one level only, '1'"),
        (["yes", "NA"], {}, "one level only, 'yes'"),
        (["no", "yes", "Yes"], {}, "letter case: 'Yes', 'yes'"),
        (["no", "yes"], {"reference": "never"}, "'never', but .* has 'no', 'yes'"),
        (["no", "yes"], {"contrast": (0, 1)}, "contrast is for a numeric exposure"),
        (["a", "b", "c"], {}, "reference="),
        ([0, 1, np.inf], {}, "'inf' for sample 's3'"),
        ([*range(59), "<5"], {}, "'<5' for sample 's60'"),
        ([1] + [0] * 59, {}, "1 against 59 samples are too few"),
        ([f"diet{number}" for number in range(30)], {"reference": "diet0"}, "limit is 20"),
    ],
)
def test_invalid_exposure_is_rejected(run_mediation, counts, metadata, values, options, message):
    with pytest.raises(cp.InputError, match=message):
        run_mediation(counts, metadata.assign(treated=values * (60 // len(values))), **options)
