"""The default replaces a Student-t analysis whose total contradicts the difference in means."""

import numpy as np
import pandas as pd
import pytest

import cramed_prob as cp

NOTE = "appears to change the tail"


@pytest.fixture(scope="module")
def tail_metadata(small_study):
    """The exposure raises the bulk of the outcome, and removes a long tail of the unexposed."""
    metadata, rng = small_study[1], np.random.default_rng(0)
    has_tail = (metadata["treated"] == 0) & (np.arange(len(metadata)) % 3 == 0)
    weight = 2 * metadata["treated"] + rng.normal(size=len(metadata))
    return metadata.assign(weight=weight + has_tail * rng.uniform(20, 80, len(metadata)))


def test_default_reports_the_difference_in_means(analyse_small, tail_metadata):
    result = analyse_small(tail_metadata)
    expected = tail_metadata.groupby("treated")["weight"].mean().diff().iloc[1]
    assert expected < -10 and result.effects["total"] == pytest.approx(expected)
    assert sum(NOTE in note for note in result.notes) == 1
    normal = analyse_small(tail_metadata, outcome_family="normal")
    pd.testing.assert_frame_equal(result.table, normal.table)


def test_requested_family_is_kept(analyse_small, tail_metadata):
    result = analyse_small(tail_metadata, outcome_family="student_t")
    assert result.effects["total"] > 1 and not any(NOTE in note for note in result.notes)


def test_only_the_contradicted_outcome_is_replaced(small_study, tail_metadata):
    counts, metadata, _ = small_study
    outliers = metadata["weight"] + 1000 * metadata.index.isin(["s1", "s3", "s5"])
    results = cp.mediate_many(
        counts,
        tail_metadata.assign(outliers=outliers),
        exposure="treated",
        outcomes=["weight", "outliers"],
        depth="reads",
        progress=False,
    )
    families = {name: result.study.outcome_family.name for name, result in results.items()}
    assert families == {"weight": "normal", "outliers": "student_t"}
