"""Undeclared clusters stop the analysis; ordinary columns do not."""

import numpy as np
import pytest

import cramed_prob as cp
from cramed_prob.study.build import build_studies
from cramed_prob.study.record import StudySpecification
from cramed_prob.study.sources import join_tables


def build_study(counts, metadata, outcome="weight", exposure="treated", **options):
    spec = StudySpecification(exposure, **options)
    return build_studies(join_tables(counts, metadata), [outcome], spec)[outcome]


@pytest.mark.parametrize("is_within", [False, True])
@pytest.mark.parametrize("convert_id", [int, "cage {}".format])
def test_cages_stop_the_analysis_and_are_named(simulate, is_within, convert_id):
    counts, metadata = simulate(is_within=is_within)
    metadata = metadata.assign(cage=metadata["cage"].map(convert_id)).drop(columns="mouse")
    with pytest.raises(
        cp.InputError, match=r"16 groups by 'cage'.*cluster='cage' \(--cluster cage\)"
    ):
        build_study(counts, metadata)
    assert build_study(counts, metadata, assume_independent=True).clusters is None


def test_sex_site_and_age_with_real_effects_are_not_clusters(simulate):
    for seed in range(10):
        counts, metadata = simulate(seed, cage_count=200, size=1)
        rng, metadata = np.random.default_rng(seed), metadata[["treated", "weight"]]
        columns = {"sex": 2, "site": 6, "age": 40}
        metadata = metadata.assign(**{k: rng.integers(v, size=200) for k, v in columns.items()})
        effect = (
            (metadata["age"] / 20) ** 2 / 2 + metadata["sex"] + rng.normal(size=6)[metadata["site"]]
        )
        counts = counts.mul(np.exp(effect), axis=0).round().assign(other=10**5)
        assert build_study(counts, metadata.assign(weight=metadata["weight"] + effect)).notes == ()


@pytest.mark.parametrize(
    ("name", "exposure", "outcome", "expected"),
    [
        ("he_infants", "formula", "log_fucose", "cluster='infant'"),
        ("jacobs_families", "ibd", "log_cholate", "cluster='family'"),
        ("tripathi_apnea", "ihh", "weight_g", r"cluster=\['mouse', 'cage'\]"),
        ("schubert_cdiff", "treated", "log_cfu", "'cage'"),
        ("kim_adenoma", "smoker", "deoxycholate", None),
        ("combo", "fat", "bmi", None),
        ("cho_cecal", "antibiotics", "body_fat_pct", None),
    ],
)
def test_real_studies_stop_only_if_clustered(shared, name, exposure, outcome, expected):
    paths = [shared / "studies" / name / file for file in ("counts.tsv.gz", "metadata.tsv")]
    if expected is None:
        assert not any("groups by" in note for note in build_study(*paths, outcome, exposure).notes)
        return
    with pytest.raises(cp.InputError, match=expected):
        build_study(*paths, outcome, exposure)
