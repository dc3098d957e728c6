"""The supplement's table."""

import pytest
from numpy.testing import assert_allclose

import cramed_prob as cp

from ..plots import cases


def test_supplement_has_prevalence_by_group_and_both_intervals():
    case, (counts, metadata) = cases.build_typical_case(), cases.simulate_tables()
    table = cp.build_supplement(*case).set_index("taxon")
    assert table.index.tolist() == case.result.table.index[:20].tolist()
    assert table.loc["otu2", ["name", "taxonomy"]].tolist() == [
        "Akkermansia muciniphila (otu2)",
        "Akkermansia; muciniphila",
    ]
    prevalence = (counts[table.index] > 0).groupby(metadata["birth"]).mean()
    assert_allclose(table.filter(like="prevalence").T, prevalence.loc[["vaginal", "caesarean"]])
    for row in cp.intervals(*case).query("taxon != '(all)'").itertuples():
        prefix = f"{row.effect}_{row.method}"
        values = table.loc[row.taxon, [row.effect, f"{prefix}_lower", f"{prefix}_upper"]]
        assert values.tolist() == [row.estimate, row.lower, row.upper]


@pytest.mark.parametrize(
    ("case", "columns"),
    [
        ("typical", ["nie_posterior_lower"]),
        ("calibrated", ["nie_bootstrap_lower"]),
        ("numeric exposure", []),
        ("format 1", []),
    ],
)
def test_supplement_without_draws_has_only_intervals_of_result(case, columns):
    result = cases.CASES[case]().result
    table = cp.build_supplement(result, taxa=result.mediators).set_index("taxon")
    assert table.filter(like="_lower").columns.tolist() == columns
    assert ("mediation_probability" in table) == result.procedure.posterior
    for column in columns:
        assert_allclose(table[column], result.table.loc[result.mediators, "nie_lower"])


def test_supplement_of_many_outcomes_leads_with_overall_mediators():
    results = cases.build_results_with_overall_mediators({"glucose": ["otu5"]})
    table = cp.build_supplement(results)
    assert table.loc[0, ["outcome", "taxon"]].tolist() == ["glucose", "otu5"]
    assert set(table["outcome"]) == set(results)
