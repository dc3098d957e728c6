"""A degenerate study gives a finite result, or an InputError if it violates a requirement."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import cramed_prob as cp

deterministic = settings(derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))

# Each builds a column from a random generator and the exposure.
TAXA = {
    "ordinary": lambda rng, t: rng.negative_binomial(1, 0.05, len(t)),
    "absent": lambda rng, t: 0 * t,
    "constant": lambda rng, t: 0 * t + 5,
    "separated": lambda rng, t: t * rng.integers(1, 100, len(t)),
    "the exposure": lambda rng, t: t,
    "singleton": lambda rng, t: 1 * (np.arange(len(t)) == 0),
    "one outlier": lambda rng, t: np.where(np.arange(len(t)) == 1, 10**12, 1),
    "poisson": lambda rng, t: rng.poisson(10**6, len(t)),
    "sparse": lambda rng, t: rng.binomial(1, 0.2, len(t)),
    "increasing": lambda rng, t: np.arange(len(t)),
}
OUTCOMES = {
    "ordinary": lambda rng, t: rng.normal(size=len(t)),
    "the increasing taxon": lambda rng, t: np.arange(len(t)),
    "binary": lambda rng, t: rng.integers(0, 2, len(t)),
    "separated by the increasing": lambda rng, t: np.arange(len(t)) > len(t) / 2,
    "one event": lambda rng, t: np.arange(len(t)) == 2,
    "one outlier": lambda rng, t: rng.normal(size=len(t)) + 1e12 * (np.arange(len(t)) == 0),
    "nearly the exposure": lambda rng, t: t + rng.normal(0, 1e-8, len(t)),
    "tiny": lambda rng, t: rng.normal(0, 1e-200, len(t)),
    "incomplete": lambda rng, t: np.where(rng.random(len(t)) < 0.4, np.nan, rng.random(len(t))),
}
CELLS = [0, 1, 2, -1.5, 1e300, 1e-300, np.inf, np.nan, None, True, "", "NA", "no", "yes", "a", "1"]


def meets_requirements(counts, metadata, depth, procedure):
    """Return whether the study meets the requirements in docs/designs.md."""
    is_used = metadata["weight"].notna() & ((depth is not None) | (counts.sum(axis=1) > 0))
    counts, metadata = counts[is_used], metadata[is_used]
    kept = counts.loc[:, (counts > 0).sum() >= max(1, len(counts) // 10)]
    if depth is None:
        totals = (kept if procedure == "paper" else counts).sum(axis=1)
        if kept.shape[1] == 1 and kept.iloc[:, 0].equals(totals):
            return False
        metadata = metadata[totals > 0]
    groups = metadata.groupby("treated")["weight"]
    has_two_per_group = (groups.size() >= 2).sum() == 2
    return kept.shape[1] > 0 and has_two_per_group and groups.nunique().max() > 1


@settings(deterministic, max_examples=40)
@given(
    samples=st.sampled_from([24, 4, 5, 7, 11, 40]),
    taxa=st.lists(st.sampled_from(list(TAXA)), min_size=1, max_size=6),
    outcome=st.sampled_from(list(OUTCOMES)),
    exposure_period=st.sampled_from([2, 3, 10]),
    depth=st.sampled_from(["reads", None]),
    procedure=st.sampled_from(["calibrated", "paper"]),
    seed=st.integers(0, 9),
)
def test_degenerate_counts(
    run_mediation, samples, taxa, outcome, exposure_period, depth, procedure, seed
):
    rng, treated = np.random.default_rng(seed), 1 * (np.arange(samples) % exposure_period == 0)
    counts = pd.DataFrame({f"{kind} {j}": TAXA[kind](rng, treated) for j, kind in enumerate(taxa)})
    columns = {"treated": treated, "weight": OUTCOMES[outcome](rng, treated)}
    metadata = pd.DataFrame(columns | {"reads": counts.sum(axis=1) + 1000})
    options = {"depth": depth, "procedure": procedure, "resamples": 50}
    if not meets_requirements(counts, metadata, depth, procedure):
        with pytest.raises(cp.InputError):
            run_mediation(counts, metadata, **options)
        return
    result = run_mediation(counts, metadata, **options)
    table = result.table
    assert np.isfinite(table[["nie", "beta", "alpha1"]]).all(axis=None)
    study = result.study
    in_both_groups = (pd.DataFrame(study.counts.T).groupby(study.exposure).sum() > 0).all()
    assert np.isfinite(table.loc[study.taxa[in_both_groups], ["niea", "niep"]]).all(axis=None)
    assert np.isfinite(result.effects).all()
    probabilities = np.append(table[["q", "p_outcome", "p_exposure"]], result.p_direct)
    assert ((probabilities >= 0) & (probabilities <= 1)).all()
    assert table["converged"][table["selected"]].all()
    assert "nan" not in result.summary().split()


VALID_COLUMNS = {
    "treated": [0, 1, 0, 1, 0, 1, 0, 1],
    "weight": np.sqrt(np.arange(11)).tolist(),
    "extra": list("aabbccddee"),
}


def build_column_strategy(*valid_values):
    """Return a strategy for 12 cells: `valid_values`, arbitrary cells, or both, repeated."""
    arbitrary = st.lists(st.sampled_from(CELLS), min_size=1, max_size=4)
    return st.one_of(
        st.just(valid_values), arbitrary.map(list(valid_values).__add__), arbitrary
    ).map(lambda values: (list(values) * 12)[:12])


@settings(deterministic, max_examples=150)
@given(
    columns=st.fixed_dictionaries(
        {name: build_column_strategy(*values) for name, values in VALID_COLUMNS.items()}
    ),
    option=st.sampled_from(
        [{}, {"covariates": ["extra"]}, {"covariates": "C(extra)"}, {"subject": "extra"}]
    ),
    reference=st.sampled_from([None, 0]),
)
def test_degenerate_metadata(build_study, columns, option, reference):
    counts = pd.DataFrame({"a": np.arange(12), "b": 3})
    try:
        studies = build_study(counts, pd.DataFrame(columns), reference=reference, **option)
    except cp.InputError as error:
        used = ["treated", "weight", "extra"] if option else ["treated", "weight"]
        invalid = [name for name in used if columns[name] != (VALID_COLUMNS[name] * 2)[:12]]
        assert invalid, error
        return
    for study in studies if isinstance(studies, list) else [studies]:
        values = np.column_stack([study.outcome, *study.design, study.counts.T])
        assert np.isfinite(values).all()
        assert len(np.unique(study.exposure)) > 1
        assert len(np.unique(study.outcome)) > 1
        if study.subject is None:
            dropped = study.dropped["name"][study.dropped["kind"] == "sample"]
            assert sorted(map(int, [*study.samples, *dropped])) == list(range(12))


@deterministic
@given(
    cells=st.dictionaries(
        st.tuples(st.integers(0, 23), st.sampled_from(["treated", "weight", "extra"])),
        st.sampled_from([np.nan, None, "", "NA", "n/a"]),
        max_size=6,
    ),
    covariates=st.sampled_from([["extra"], "C(extra)"]),
)
def test_missing_cells_drop_exactly_their_samples(build_study, cells, covariates):
    index = np.arange(24)
    columns = {"treated": index % 2, "weight": np.sqrt(index), "extra": list("aabb") * 6}
    metadata = pd.DataFrame(columns, dtype=object)
    for (row, name), cell in cells.items():
        metadata.loc[row, name] = cell
    study = build_study(pd.DataFrame({"a": index, "b": 3}), metadata, covariates=covariates)
    expected = np.setdiff1d(index, [row for row, _ in cells]).astype(int)
    assert study.samples.tolist() == expected.astype(str).tolist()
    assert study.outcome == pytest.approx(np.sqrt(expected))
