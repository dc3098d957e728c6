"""`intervals(taxon_sets=..., rank=...)`: the joint effect of a set or a clade."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import cramed_prob as cp

MEDIATORS = ["by_abundance", "by_presence"]


def get_nie_rows(table):
    return table.query("effect == 'nie'").set_index("taxon")[["estimate", "lower", "upper"]]


@pytest.mark.parametrize("method", ["bootstrap", "posterior"])
def test_set_effect_is_the_sum_of_its_members(method, small_study, small_result, boot, idata):
    sets = {"pair": MEDIATORS, "single": "exposure_associated", "repeated": MEDIATORS * 2}
    draws = {"bootstrap": boot, "posterior": idata}[method]
    rows = get_nie_rows(cp.intervals(small_result, **{method: draws}, taxon_sets=sets))
    nie = (boot if method == "bootstrap" else idata["posterior"])["nie"]
    limits = np.quantile(nie.sel(taxon=MEDIATORS).sum("taxon"), [0.025, 0.975], method="weibull")
    estimate = small_result.table.loc[MEDIATORS, "nie"].sum()
    assert rows.loc["pair"].tolist() == approx([estimate, *limits], rel=0.01)
    assert limits[0] < small_study[2].sum() < limits[1]
    assert rows.loc["repeated"].equals(rows.loc["pair"])
    assert rows.loc["single"].tolist() == approx(rows.loc["exposure_associated"].tolist())


def test_set_may_hold_taxa_that_the_posterior_does_not_report(small_result, idata, one_taxon_idata):
    full, partial = (
        get_nie_rows(cp.intervals(small_result, posterior=each, taxon_sets={"pair": MEDIATORS}))
        for each in (idata, one_taxon_idata)
    )
    assert partial.loc["pair"].tolist() == approx(full.loc["pair"].tolist(), rel=0.05)


def test_rank_gives_each_clade_the_row_of_its_set(small_study, analyse_small):
    lineages = ["k__Bacteria; f__First"] * 2 + ["k__Bacteria; f__Second"] * 2 + ["k__Bacteria"]
    result = analyse_small(taxonomy=pd.DataFrame({"taxonomy": lineages}, small_study[0].columns))
    draws = cp.bootstrap(result, 40, taxa="by_presence", progress=False)
    rows = get_nie_rows(cp.intervals(result, draws, taxon_sets={"pair": MEDIATORS}, rank="Family"))
    assert set(rows.index) == {"by_presence", "pair", "First", "Second", "unclassified"}
    assert rows.loc["First"].equals(rows.loc["pair"])
    clade_estimates = rows.loc[["First", "Second", "unclassified"], "estimate"]
    assert clade_estimates.sum() == approx(result.effects["nie"])
    with pytest.raises(cp.InputError, match="rank is 'strain'"):
        cp.intervals(result, draws, rank="strain")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"taxon_sets": MEDIATORS}, "must map names to lists"),
        ({"taxon_sets": {"a": []}}, r"taxon_sets\['a'\] must list one or more"),
        ({"taxon_sets": {"a": 3}}, "must list one or more"),
        ({"taxon_sets": {"a": ["by_presence", "unknown"]}}, "'unknown'"),
        ({"taxon_sets": {"by_presence": MEDIATORS}}, "are also taxa"),
        ({"taxon_sets": {"(all)": MEDIATORS}}, "are also taxa"),
        ({"rank": "family"}, "needs a taxonomy"),
    ],
)
def test_invalid_sets_raise(small_result, boot, options, message):
    with pytest.raises(cp.InputError, match=message):
        cp.intervals(small_result, boot, **options)
