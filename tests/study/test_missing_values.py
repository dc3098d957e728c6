"""Detection of numeric codes for missing data, and the `missing_values` option."""

import numpy as np
import pandas as pd
import pytest

import cramed_prob as cp
from cramed_prob.study.sentinels import find_sentinels

CODED_SAMPLES = ["s3", "s4", "s10", "s25", "s58"]
CONCENTRATIONS = np.random.default_rng(0).lognormal(3, 1.2, 100).round(1).tolist()
Z_SCORES = np.linspace(-2.5, 2.5, 50).tolist()


def insert_code(metadata, column, code):
    values = metadata[column].astype(object)
    values[CODED_SAMPLES] = code
    return metadata.assign(**{column: values.infer_objects()})


@pytest.mark.parametrize("repeat_count", [1, 5])
@pytest.mark.parametrize(
    ("values", "codes"),
    [
        *(([0, 1], [code]) for code in (-9999, -999, -99, -9, -1, 9, 99, 999, 9999, 888)),
        ([1, 2], [-1]),
        ([1, 2], [9]),
        ([0, 1], [7, 9]),
        ([0, 1], [-1, 9]),
        ([0, 1], [-9, -8, -1]),
        ([1, 2, 3, 4, 5], [9]),
        ([1], [-999]),
        (["no", "yes"], [-999]),
        *((range(20, 71), [code]) for code in (-999, -99, -9, -1, 999, 999.9, 99999)),
        (range(20, 71), [-999, 998, 999]),
        (range(18, 46), [99]),
        (range(2500, 4500, 50), [9999]),
        (Z_SCORES, [-99]),
        (Z_SCORES, [9]),
        (CONCENTRATIONS, [-9]),
        (CONCENTRATIONS, [99999]),
    ],
)
def test_outlying_codes_are_detected(values, codes, repeat_count):
    assert find_sentinels(pd.Series([*values] * 3 + codes * repeat_count)) == codes


def test_repeated_code_is_detected_at_smaller_gap():
    assert find_sentinels(pd.Series([*range(20, 71), 99])) == []
    assert find_sentinels(pd.Series([*range(20, 71), 99, 99, 99])) == [99]
    assert find_sentinels(pd.Series([*CONCENTRATIONS, 999, 999, 999])) == [999]


@pytest.mark.parametrize(
    "values",
    [
        [*range(60, 96), 99, 99],
        range(11),
        range(10),
        range(1, 100),
        range(-1, 6),
        [0, 1, 10],
        [0, 1, 7],
        [0, 1, 3, 9] * 5,
        [-2, -1, 0, 1] * 5,
        [-9, 0, 4, 6, *range(10, 40)],
        [3, 6, 9] * 5,
        [-1, 1],
        [1, 9],
        [-7, 0, 7, 14],
        [-1, 7, 14],
        [*Z_SCORES, -1],
        [*CONCENTRATIONS, 999],
        np.geomspace(0.1, 9999, 40).round(1),
        [*range(50, 71), 98],
        [True, False],
        ["east", "west"],
        [-1e308, 1e308, 9, np.inf],
        [9],
    ],
)
def test_plausible_values_are_not_detected(values):
    assert find_sentinels(pd.Series(values)) == []


def test_real_metadata_and_metabolites_have_no_false_positives(shared):
    paths = [
        *shared.glob("studies/*/metadata.tsv"),
        shared / "studies/he_infants/metabolites.tsv.gz",
    ]
    columns = [column for path in paths for _, column in cp.read_metadata(path).items()]
    assert len(columns) > 170
    assert [column.name for column in columns if find_sentinels(column)] == []


@pytest.mark.parametrize(
    ("column", "code", "options"),
    [
        ("treated", -999, {}),
        ("treated", 9, {"reference": 0}),
        ("weight", 999, {}),
        ("ill", 9, {"outcome": "ill"}),
        ("ill", -1, {"outcome": "ill"}),
        ("age", -999, {"covariates": ["age"]}),
        ("age", -9, {"covariates": "np.log(age)"}),
        ("age", 9999, {"outcome_covariates": "bs(age, df=4)"}),
        ("site", -99, {"mediator_covariates": ["site"]}),
        ("reads", -999, {"depth": "reads"}),
        ("reads", 999999, {"depth": "reads"}),
        ("mouse", 999, {"subject": "mouse"}),
    ],
)
def test_code_in_any_role_is_rejected_until_declared(
    build_study, counts, metadata, get_drop_reasons, column, code, options
):
    metadata = metadata.assign(ill=np.arange(60) // 3 % 2, mouse=np.arange(60))
    coded = insert_code(metadata, column, code)
    with pytest.raises(cp.InputError, match=f"'{column}' is {code} in 5 of 60 samples") as error:
        build_study(counts, coded, **options)
    for option in (f"missing_values=[{code}]", "--missing-values", "missing_values=[]"):
        assert option in str(error.value)

    study = build_study(counts, coded, missing_values={column: code}, **options)
    expected = build_study(counts, metadata.drop(CODED_SAMPLES), **options)
    assert get_drop_reasons(study) == dict.fromkeys(CODED_SAMPLES, f"no {column}")
    assert study.has_same_predictors(expected)
    assert (study.outcome.tolist(), study.event) == (expected.outcome.tolist(), expected.event)
    assert any(repr(column) in note and f"{code} (n = 5)" in note for note in study.notes)


@pytest.mark.parametrize(
    "missing_values",
    [[-999], -999, "-999", ["-999.0", "unknown"], np.array([-999]), {"treated": [-999]}],
)
def test_declared_code_gives_complete_case_result(run_mediation, counts, metadata, missing_values):
    result = run_mediation(
        counts, insert_code(metadata, "treated", -999), missing_values=missing_values
    )
    expected = run_mediation(counts, metadata.drop(CODED_SAMPLES))
    pd.testing.assert_frame_equal(result.table, expected.table)
    pd.testing.assert_series_equal(result.effects, expected.effects)


def test_compare_rejects_and_replaces_codes(counts, metadata):
    options = {"exposure": "treated", "outcome": "weight", "methods": "ikt", "progress": False}
    coded = insert_code(metadata, "treated", -999)
    with pytest.raises(cp.InputError, match="'treated' is -999"):
        cp.compare(counts, coded, **options)
    with pytest.warns(UserWarning, match="no treated"):
        table = cp.compare(counts, coded, missing_values=[-999], **options)
    expected = cp.compare(counts.drop(CODED_SAMPLES), metadata.drop(CODED_SAMPLES), **options)
    pd.testing.assert_frame_equal(table, expected)


def test_mapping_replaces_code_only_in_its_column(build_study, counts, metadata):
    coded = insert_code(metadata.assign(weight=np.arange(60) % 11), "treated", 9)
    study = build_study(counts, coded, missing_values={"treated": 9})
    assert study.outcome.tolist() == coded["weight"].drop(CODED_SAMPLES).tolist()
    assert 9 in study.outcome
    assert 9 not in build_study(counts, coded, missing_values=9).outcome


@pytest.mark.parametrize("missing_values", [[-999], {"age": [-999]}, {}])
def test_undeclared_code_is_rejected_when_another_is_declared(
    build_study, counts, metadata, missing_values
):
    with pytest.raises(cp.InputError, match="'treated' is 9"):
        build_study(counts, insert_code(metadata, "treated", 9), missing_values=missing_values)


@pytest.mark.parametrize("missing_values", [[], [""], {"weight": []}, {"weight": -999}])
def test_code_can_be_declared_valid(build_study, counts, metadata, missing_values):
    coded = insert_code(metadata, "weight", 999)
    study = build_study(counts, coded, missing_values=missing_values)
    assert study.outcome.tolist() == coded["weight"].tolist()
    assert any("'weight' is 999" in note for note in study.notes)


def test_code_in_unused_column_is_ignored(build_study, counts, metadata):
    for missing_values in (None, -999):
        study = build_study(
            counts, insert_code(metadata, "age", -999), missing_values=missing_values
        )
        assert (len(study.samples), study.notes) == (60, ())


@pytest.mark.filterwarnings("ignore:Column")
def test_text_code_is_replaced_before_type_inference(build_study, counts, metadata, tmp_path):
    """`1.234` is 1234 here, because another column of the file has decimal commas."""
    dose = [f"1.{200 + index}" for index in range(60)]
    coded = insert_code(metadata.assign(dose=dose), "dose", "Not collected")
    coded.to_csv(path := tmp_path / "metadata.csv", sep=";", decimal=",")
    study = build_study(counts, path, outcome="dose", missing_values="not collected")
    expected = pd.Series(range(1200, 1260), metadata.index).drop(CODED_SAMPLES)
    assert study.outcome.tolist() == expected.tolist()


@pytest.mark.parametrize("dtype", ["category", "Int64", str])
def test_embedded_metadata_is_masked_without_mutation(build_study, counts, metadata, dtype):
    anndata = pytest.importorskip("anndata")
    coded = insert_code(metadata, "treated", -999).astype({"treated": dtype})
    table = cp.load_counts(anndata.AnnData(counts, coded))
    study = build_study(table, None, missing_values=-999)
    assert study.exposure.tolist() == metadata["treated"].drop(CODED_SAMPLES).tolist()
    with pytest.raises(cp.InputError, match="'treated' is -999"):
        build_study(table, None)


@pytest.mark.parametrize("missing_values", [True, [[9]], [None], {"Age": 9}, {"age": None}])
def test_invalid_missing_values_is_rejected(build_study, counts, metadata, missing_values):
    with pytest.raises(cp.InputError, match="missing_values"):
        build_study(counts, metadata, missing_values=missing_values)


def test_list_may_combine_shared_and_per_column_codes(build_study, counts, metadata):
    coded = insert_code(metadata, "treated", 9)
    coded.loc["s40", "weight"], coded.loc["s41", "weight"] = -999, 9
    study = build_study(counts, coded, missing_values=["-999", {"treated": "9"}])
    assert set(metadata.index) - set(study.samples) == {*CODED_SAMPLES, "s40"}
