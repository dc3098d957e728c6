"""Sample metadata from text and DataFrames."""

import numpy as np
import pandas as pd
import pytest

from cramed_prob.core.errors import InputError
from cramed_prob.io import read_metadata


def read_column(write_file, cells, separator="\t"):
    lines = ["sample\tx", *(f"s{i}\t{cell}" for i, cell in enumerate(cells))]
    return read_metadata(write_file("\n".join(lines).replace("\t", separator)))["x"]


@pytest.mark.parametrize(
    ("cells", "values", "dtype"),
    [
        (["1", " -2 ", "3.0"], [1, -2, 3], "int64"),
        (["1.5", "", "NA", "na", "n/A", "NAN", "1e3"], [1.5, *[np.nan] * 5, 1000], "float64"),
        (["1.234", "2.5"], [1.234, 2.5], "float64"),
        (["1,234.5", "2"], [1234.5, 2], "float64"),
        (["TRUE", "false"], [True, False], "bool"),
        (["True", "NA"], [True, None], "boolean"),
        (["None", "null", "NA"], ["None", "null", np.nan], str),
        (["007", "10"], ["007", "10"], str),
        (["12345678901234567", "1"], ["12345678901234567", "1"], str),
        (["1_000", "2"], ["1_000", "2"], str),
    ],
)
def test_column_types(write_file, cells, values, dtype):
    actual = read_column(write_file, cells).reset_index(drop=True)
    pd.testing.assert_series_equal(actual, pd.Series(values, dtype=dtype, name="x"))


def test_decimal_commas(write_file):
    assert read_column(write_file, ["1,5", "1.234,25"], ";").tolist() == [1.5, 1234.25]
    with pytest.warns(UserWarning, match=r"'c': read '1.234' as 1234"):
        metadata = read_metadata(write_file("id;a;b;c\ns1;0,5;1,234;1.234\n"))
    assert metadata.loc["s1"].tolist() == [0.5, 1.234, 1234]


@pytest.mark.parametrize(
    ("cells", "separator"), [(["1,234"], ";"), (["1.234"], ";"), (["2.600", "900"], "\t")]
)
def test_ambiguous_numbers_are_rejected(write_file, cells, separator):
    with pytest.raises(InputError, match=f"'{cells[0]}' for sample 's0'"):
        read_column(write_file, cells, separator)


def test_qiime_types_are_preserved_on_reparsing(write_file):
    text = "id\tcage\tday\n#q2:types\tcategorical\tnumeric\n#note\tx\ty\n007\t1\t01\n1.10\t2\t02\n"
    metadata = read_metadata(write_file(text))
    assert metadata.to_dict() == {"cage": {"007": "1", "1.10": "2"}, "day": {"007": 1, "1.10": 2}}
    pd.testing.assert_frame_equal(read_metadata(metadata), metadata)
    with pytest.raises(InputError, match="'day' is declared numeric but contains 'soon'"):
        read_metadata(write_file(text.replace("02", "soon")))


@pytest.mark.parametrize(
    "text",
    [
        "mouse,x\na,1\nb,2\n",
        "x,Sample ID\n1,a\n2,b\n",
        '"","sample","x"\n"1","a",1\n"2","b",2\n',
        '"x"\n"a",1\n"b",2\n',
        "sample,x\na,1\nsample,x\nb,2\n",
    ],
)
def test_id_column(write_file, text):
    assert read_metadata(write_file(text)).to_dict() == {"x": {"a": 1, "b": 2}}


def test_data_frame_keeps_dtypes_and_is_not_mutated():
    dose = pd.Categorical(["high", "na"], categories=["low", "high", "na"], ordered=True)
    source = pd.DataFrame({"y": ["1.5", "na"], "#SampleID": [7, 8], "dose": dose})
    original = source.copy()
    metadata = read_metadata(source)
    assert metadata.loc["7"].tolist() == [1.5, "high"]
    assert metadata.loc["8"].isna().all()
    assert metadata["dose"].cat.categories.tolist() == ["low", "high"]
    pd.testing.assert_frame_equal(source, original)
    assert read_metadata(source[["y"]]).index.tolist() == ["0", "1"]
    assert read_metadata(source.set_axis(["a", "b"])).index.tolist() == ["a", "b"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("sample,x\na,1\na ,2\n", "Duplicate sample ids: 'a'"),
        ("sample,x,x\na,1,2\n", "Duplicate column names .*'x'"),
        ("sample,,x\na,1,2\n", "values but no name"),
        ("sample,x\na,1\nb,1,5\n", "Line 3 .* 3 cells"),
        ("sample\na\nb\n", "no sample metadata"),
    ],
)
def test_invalid_metadata_error_names_location(write_file, text, message):
    with pytest.raises(InputError, match=message):
        read_metadata(write_file(text))


@pytest.mark.parametrize(
    "term",
    ["not collected", "Not Provided", "not_applicable", "missing: control sample", ".", "#DIV/0!"],
)
def test_terms_for_missing_values(write_file, term):
    assert read_column(write_file, ["1.5", term, "2"]).dropna().tolist() == [1.5, 2]
    assert read_column(write_file, ["yes", term]).dropna().tolist() == ["yes"]
    factor = pd.DataFrame({"x": pd.Categorical([*map(str, range(20)), term])})
    assert read_metadata(factor)["x"].sum() == 190


def test_qiime_scheme_can_declare_terms_to_be_values(write_file):
    text = "id\ta\tb\n#q2:missing\tblank\tINSDC:missing\ns1\tmissing\tmissing\n"
    metadata = read_metadata(read_metadata(write_file(text)))
    assert metadata.loc["s1"].dropna().to_dict() == {"a": "missing"}


def test_quoted_note_may_span_lines(write_file):
    path = write_file('sample\tnote\ns1\t"Fasted; no fever; resampled\nlater"\n')
    assert read_metadata(path).to_dict() == {"note": {"s1": "Fasted; no fever; resampled\nlater"}}


def test_comment_rows_are_skipped_before_typing(write_file):
    path = write_file("mouse,age\n#units,weeks\n#12,3\nm2,4\n")
    for source in (path, pd.read_csv(path, index_col=0)):
        assert read_metadata(source).to_dict() == {"age": {"#12": 3, "m2": 4}}


@pytest.mark.parametrize(
    "cells",
    [
        ["2020-02-01", "2020-03-14"],
        ["2020/2/1", "2020/3/14"],
        ["2020-02-01T01:00:00+01:00", "2020-03-14 00:00"],
        ["01.02.2020", "14.03.2020"],
        ["2/1/2020", "3/14/2020"],
        ["1-Feb-2020", "March 14, 2020"],
    ],
)
def test_dates(write_file, cells):
    dates = read_column(write_file, [*cells, "NA"])
    assert dates.tolist() == [pd.Timestamp(2020, 2, 1), pd.Timestamp(2020, 3, 14), pd.NaT]


@pytest.mark.parametrize("cells", [["01/02/2020", "03/04/2020"], ["2020-02-30"], ["1/14/20"]])
def test_ambiguous_or_invalid_dates_stay_text(write_file, cells):
    assert read_column(write_file, cells).tolist() == cells


@pytest.mark.parametrize(
    ("row", "expected"),
    [
        ("s1\t23.456\t1,2", 23.456),
        ("s1\t23,456\t0,5", 23.456),
        ('s1,"23,456",0.5', 23456),
        ("s1\t23.456\t0,5", None),
        ("s1\t23,456\t0.5", None),
        ("s1\t23,456\t1,2", None),
        ("s1;23.456;1,2", None),
    ],
)
@pytest.mark.filterwarnings("ignore:Column")
def test_decimal_mark_beside_another_column(write_file, row, expected):
    path = write_file(row[2].join(["id", "a", "b"]) + "\n" + row)
    if expected is None:
        with pytest.raises(InputError, match=r"'a' has .* decimals or a thousands separator"):
            read_metadata(path)
    else:
        assert read_metadata(path).at["s1", "a"] == expected
