"""phyloseq and SummarizedExperiment objects, written by `tests/data/r/write_objects.R`."""

from pathlib import Path

import pandas as pd
import pytest

from cramed_prob.core.errors import InputError
from cramed_prob.io import load_counts, read_counts, read_metadata, read_taxonomy

OBJECTS = Path(__file__).parents[1] / "data" / "r"
COUNTS = {"t1": {"s1": 1, "s2": 2, "s3": 4}, "t2": {"s1": 0, "s2": 3, "s3": 5}}


@pytest.mark.parametrize(
    ("name", "label"),
    [
        ("phyloseq.rds", None),
        ("experiment.rds", None),
        ("ranged_experiment.rds", None),
        ("sparse_experiment.rds", None),
        ("two_assays.rds", "raw"),
        ("workspace.RData", None),
        ("workspace.RData", "experiment"),
    ],
)
def test_all_parts_are_read(name, label):
    table = load_counts(OBJECTS / name, label=label)
    assert read_counts(table).to_dict() == COUNTS
    assert table.taxonomy.fillna("").to_dict("list") == {
        "family": ["F1", "F2"],
        "genus": ["G1", ""],
    }
    assert table.metadata.loc["s3"].tolist() == [41, "a", False, pd.Timestamp("2020-03-04")]
    assert table.metadata.loc["s2"].isna().all()
    pd.testing.assert_frame_equal(read_metadata(OBJECTS / name), table.metadata)
    pd.testing.assert_frame_equal(read_taxonomy(OBJECTS / name), table.taxonomy)


def test_label_selects_an_assay_or_an_object():
    assert read_counts(OBJECTS / "workspace.RData", label="doubled").to_numpy().sum() == 30
    matrix = read_counts(OBJECTS / "workspace.RData", label="counts", orientation="taxa")
    assert matrix.to_dict() == COUNTS
    with pytest.raises(InputError, match=r"several assays.*'logged', 'raw'"):
        load_counts(OBJECTS / "two_assays.rds")
    with pytest.raises(InputError, match=r"not a whole number.*also has 'raw'.*--label"):
        load_counts(OBJECTS / "two_assays.rds", label="logged")
