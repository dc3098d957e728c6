"""The plotted values equal those of the result."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from matplotlib.patches import Polygon
from matplotlib.text import Text
from numpy.testing import assert_allclose
from scipy import stats

import cramed_prob as cp

from . import cases


def filter_by_label(artists, label):
    return [artist for artist in artists if artist.get_label() == label]


def get_points(axes, label):
    return np.concatenate([line.get_xydata() for line in filter_by_label(axes.lines, label)])


def get_text(figure):
    return "\n".join(text.get_text() for text in figure.findobj(Text))


def get_row_names(figure):
    return [label.get_text() for label in figure.axes[0].get_yticklabels()]


@pytest.mark.parametrize("method", ["bootstrap", "posterior"])
def test_forest_draws_each_interval_in_its_taxons_row(method):
    case = cases.build_typical_case()
    figure = cp.plots.forest(*case, level=0.8)
    table = cp.intervals(*case, level=0.8).set_index(["method", "effect", "taxon"]).sort_index()
    for axes, effect in zip(figure.axes, ["nie", "niea", "niep"], strict=True):
        lines = np.array(filter_by_label(axes.collections, method)[0].get_segments())
        taxa = [get_row_names(figure)[round(y)].split("(")[1][:-1] for y in lines[:, 0, 1]]
        assert sorted(taxa) == cases.MEDIATORS
        expected = table.loc[method, effect].loc[taxa]
        assert_allclose(lines[:, :, 0], expected[["lower", "upper"]])
        assert_allclose(get_points(axes, method)[:, 0], expected["estimate"])
    assert f"80% {method} interval" in get_text(figure)
    assert "Faecalibacterium prausnitzii (otu1)" in get_row_names(figure)


@pytest.mark.parametrize(
    ("case", "method"), [("typical", "posterior"), ("calibrated", "bootstrap")]
)
def test_forest_without_draws_shows_intervals_of_table(case, method):
    result = cases.CASES[case]().result
    figure = cp.plots.forest(result, level=0.8)
    lines = np.array(filter_by_label(figure.axes[0].collections, method)[0].get_segments())
    assert_allclose(lines[:, :, 0], result.table.loc[result.mediators, ["nie_lower", "nie_upper"]])
    assert_allclose(
        get_points(figure.axes[1], "estimate")[:, 0], result.table["niea"][: len(lines)]
    )
    assert [text.get_text() for text in figure.legends[0].texts] == [f"95% {method} interval"]


def test_forest_has_row_for_each_set():
    figure = cp.plots.forest(cases.build_sets_case().result)
    assert get_row_names(figure)[-1].endswith("+ 11")
    segment = filter_by_label(figure.axes[0].collections, "posterior")[-1].get_segments()[-1]
    assert_allclose(segment, [[0.0456, 3], [0.789, 3]])


def test_probabilities_plots_each_p_value_against_probability():
    result = cases.build_typical_case().result
    rows = result.table.loc[result.mediators]
    axes = cp.plots.probabilities(result).axes
    for panel, column in zip(axes, ["p_exposure", "p_outcome"], strict=True):
        x, y = get_points(panel, "selected").T
        assert_allclose([10**-x, y], rows[[column, "mediation_probability"]].T)
    with pytest.raises(cp.InputError, match="procedure='bayesian'; got 'calibrated'"):
        cp.plots.probabilities(cases.analyse_calibrated("weight"))


def test_outcome_residuals_mark_outliers(small_study, analyse_small):
    metadata = small_study[1].copy()
    metadata.loc[["s3", "s8"], "weight"] += [40, -30]
    result = analyse_small(metadata)
    panel = cp.plots.outcome_residuals(result).axes[0]
    residuals = np.sort(get_points(panel, "downweighted")[:, 1])
    assert_allclose(residuals[[0, -1]], [-30, 40], atol=3)
    assert len(residuals) == (result.sample_weights < 0.1).sum()


def test_forest_uses_symlog_axis_for_wide_range_of_effects():
    result = cases.build_many_mediators_case().result
    axes = cp.plots.forest(result).axes[0]
    estimates = get_points(axes, "posterior")
    assert_allclose(estimates[:, 0], result.table["nie"][:50])
    pixels = axes.transData.transform([[0, 0], *estimates])[:, 0]
    assert np.sum(np.abs(pixels[1:] - pixels[0]) > 3) >= 40
    assert cp.plots.forest(result, log=False).axes[0].get_xscale() == "linear"
    assert cp.plots.forest(cases.build_typical_case().result).axes[0].get_xscale() == "linear"


def test_forest_marks_unselected_taxa_as_hollow():
    figure = cp.plots.forest(cases.analyse_outcomes()["height"])
    assert "No mediator was selected" in get_text(figure)
    (markers,) = filter_by_label(figure.axes[0].lines, "posterior")
    assert markers.get_markerfacecolor() == "white"


def test_forest_does_not_draw_a_missing_estimate_at_zero():
    figure = cp.plots.forest(cases.build_untested_case().result)
    assert not filter_by_label(figure.axes[0].lines, "estimate")
    assert "not estimated" in get_text(figure) and "no taxon passed the screen" in get_text(figure)


def test_binary_effects_are_labelled_as_risks():
    assert "risk that obese = yes" in get_text(cp.plots.forest(cases.analyse_outcomes()["obese"]))


@pytest.mark.parametrize("case", ["typical", "many mediators"])
def test_shares_bars_sum_to_total_effect(case):
    result = cases.CASES[case]().result
    *steps, nie, nde, total = filter_by_label(
        cp.plots.shares(result).axes[0].containers, "effects"
    )[0]
    ends = [bar.get_x() + bar.get_width() for bar in steps]
    assert_allclose([bar.get_x() for bar in steps], [0, *ends[:-1]])
    assert_allclose(ends[-1], result.effects["nie"])
    assert_allclose([bar.get_width() for bar in (nde, nie, total)], result.effects)


def test_densities_and_joint_show_the_draws():
    result, _, posterior = cases.build_typical_case()
    draws = posterior["posterior"].sel(taxon="otu4")
    (panel,) = cp.plots.densities(result, posterior, taxa="otu4").axes
    for effect in ("nie", "niea", "niep"):
        x, density = get_points(panel, effect).T
        error = np.average(x, weights=density) - draws[effect].mean()
        assert abs(error) < 0.15 * draws[effect].std()
    (panel,) = cp.plots.joint(result, posterior, taxa="otu4").axes
    assert_allclose(
        get_points(panel, "draws").T, [draws[e].values.ravel() for e in ("niea", "niep")]
    )


def test_taxon_without_zeros_has_no_presence_component():
    result, _, posterior = cases.build_typical_case()
    assert np.isnan(result.table.at[cases.TAXON_WITHOUT_ZEROS, "gamma1"])
    assert "not modelled" in get_text(cp.plots.differences(result, taxa=cases.TAXON_WITHOUT_ZEROS))
    assert "not modelled" in get_text(
        cp.plots.joint(result, posterior, taxa=cases.TAXON_WITHOUT_ZEROS)
    )
    assert "not modelled" not in get_text(cp.plots.differences(result, taxa="otu2"))


def test_plots_show_no_components_of_unidentified_taxon():
    result, _, posterior = case = cases.build_unidentified_case()
    forest, differences = cp.plots.forest(*case), cp.plots.differences(result)
    for axes in [*forest.axes[1:], *differences.axes]:
        assert [text.get_text() for text in axes.texts] == ["not identified"]
    for axes in differences.axes:
        assert filter_by_label(axes.containers, "differences")[0].datavalues.tolist() == [0]
        assert not any(map(len, axes.collections[0].get_segments()))
    densities = cp.plots.densities(result, posterior)
    assert [text.get_text() for text in densities.legends[0].texts] == ["NIE"]
    assert not cp.plots.joint(result, posterior).legends
    assert "no reads" in get_text(cp.plots.taxon(result))


def test_density_annotation_is_above_curve():
    result, _, posterior = cases.build_unidentified_case()
    (panel,) = cp.plots.densities(result, posterior).axes
    assert panel.texts[0].get_window_extent().y0 > panel.transData.transform((0, 1))[1]


def test_sampler_omits_unidentified_components():
    posterior = cases.build_unidentified_case().posterior
    panel = cp.plots.sampler(posterior).axes[0]
    point_count = len(get_points(panel, "converged")) + len(get_points(panel, "not converged"))
    assert point_count == len(cp.diagnostics(posterior)) - 2


def test_forest_marks_taxon_outside_outcome_model():
    result = cases.build_typical_case().result
    outside = result.in_model.idxmin()
    figure = cp.plots.forest(result, taxa=["otu2", outside])
    assert [name.endswith("†") for name in get_row_names(figure)] == [False, True]
    assert "† Not in the outcome model" in get_text(figure)
    assert "†" not in get_text(cp.plots.forest(result))


def test_evidence_shows_every_taxon_even_if_its_p_underflowed():
    result = cases.build_many_mediators_case().result
    (axes,) = cp.plots.evidence(result).axes
    selected = get_points(axes, "selected")
    assert len(selected) + len(get_points(axes, "no zidCRT")) == len(result.table)
    assert_allclose(10 ** -selected[1:], result.table[["p_exposure", "p_outcome"]][1:50])
    assert selected[1:, 0].max() < selected[0, 0] < axes.get_xlim()[1]


def test_differences_have_the_simulated_signs():
    figure = cp.plots.differences(cases.build_typical_case().result, taxa=["otu2", "otu3", "otu4"])
    taxa = [name.split("(")[1][:-1] for name in get_row_names(figure)]
    abundance, presence = (
        dict(zip(taxa, filter_by_label(axes.containers, "differences")[0].datavalues, strict=True))
        for axes in figure.axes
    )
    assert_allclose([abundance["otu2"], abundance["otu4"]], np.log2([0.3, 3]), atol=0.4)
    assert presence["otu3"] < -2 and presence["otu4"] > 2


def test_differences_uses_symlog_axis_for_boundary_fit():
    abundance, presence = cp.plots.differences(cases.build_many_mediators_case().result).axes
    assert (abundance.get_xscale(), presence.get_xscale()) == ("linear", "symlog")
    assert np.abs(presence.get_xlim()).max() < 1000


def test_taxon_plots_observed_data():
    counts, metadata = cases.simulate_tables()
    prevalence, _, outcome = cp.plots.taxon(cases.build_typical_case().result, "otu3").axes
    levels = [label.get_text() for label in prevalence.get_xticklabels()]
    expected = (counts["otu3"] > 0).groupby(metadata["birth"]).mean()[levels]
    assert_allclose([bar.get_height() for bar in prevalence.patches], 100 * expected)
    y = np.concatenate([line.get_ydata() for line in outcome.lines[:2]])
    assert_allclose(np.sort(y), np.sort(metadata["weight"]))


def test_adjusted_outcome_has_taxon_slope_and_noise_variance():
    outcome = cp.plots.taxon(cases.build_typical_case().result, "otu2", adjusted=True).axes[2]
    x, y = np.concatenate([line.get_xydata() for line in outcome.lines[:2]]).T
    assert np.polyfit(x, y, 1)[0] == pytest.approx(-0.05, abs=0.01)
    assert np.std(y + 0.05 * x) == pytest.approx(1, abs=0.2)


def test_rootogram_and_zeros_agree_with_scipy():
    result = cases.analyse_outcomes()["weight"]
    study, row = result.study, result.get_taxon_indices("otu2")[0]
    a0, a1, a2, g0, g1, g2, log_phi = result.fits.params[row]
    age = study.mediator_covariates["age"].to_numpy()
    mean = study.depth * np.exp(a0 + a1 * study.exposure + a2 * age)
    absent, phi = stats.logistic.cdf(g0 + g1 * study.exposure + g2 * age), np.exp(log_phi)
    pmf = (1 - absent) * stats.nbinom.pmf(np.arange(8)[:, None], phi, phi / (phi + mean))
    expected = [(absent + pmf[0]).sum(), pmf[1].sum(), pmf[2:4].sum(), pmf[4:].sum()]

    (panel,) = cp.plots.rootogram(result, taxa="otu2").axes
    assert_allclose(get_points(panel, "expected")[:4, 1] ** 2, expected, rtol=1e-6)
    observed = panel.containers[0].datavalues ** 2
    assert_allclose(
        [observed[0], observed.sum()], [np.sum(study.counts[row] == 0), cases.SAMPLE_COUNT]
    )
    (panel,) = cp.plots.zeros(result).axes
    assert_allclose(
        get_points(panel, "taxa")[row] * cases.SAMPLE_COUNT / 100, [expected[0], observed[0]]
    )


def test_quantile_residuals_detect_misspecified_model():
    result = cases.build_typical_case().result
    params = result.fits.params.copy()
    params[:, 0] += 1
    misspecified = replace(result, fits=result.fits._replace(params=params))
    correct_bias, misspecified_bias = (
        np.diff(get_points(cp.plots.quantile_residuals(r, taxa="otu1").axes[0], "residuals")).mean()
        for r in (result, misspecified)
    )
    assert abs(correct_bias) < 0.2 and misspecified_bias < -1


@pytest.mark.parametrize("case", ["typical", "numeric exposure"])
def test_outcome_residuals_are_the_simulated_noise(case):
    result = cases.CASES[case]().result
    fitted, residuals = get_points(cp.plots.outcome_residuals(result).axes[0], "residuals").T
    assert_allclose(fitted + residuals, result.study.outcome)
    assert residuals.std() == pytest.approx(1, abs=0.2)


def test_sampler_traces_effect_with_largest_r_hat():
    result, _, posterior = cases.build_typical_case()
    posterior = posterior.copy(deep=True)
    posterior["posterior"]["niea"].loc[{"chain": 0, "taxon": "otu3"}] += 10
    axes = cp.plots.sampler(posterior, result).axes
    assert axes[1].get_title() == "NIEA of\nBifidobacterium longum\n(otu3)"
    assert get_points(axes[0], "not converged")[:, 1].max() > 1.5
    assert cp.plots.sampler(posterior, labels={"otu3": "B"}).axes[1].get_title() == "NIEA of\nB"


def test_upset_counts_each_taxon_in_one_combination():
    table = cases.build_comparison({"a": [0, 1, 2, 3], "b": [0, 1, 2, 4, 5], "c": []})
    figure = cp.plots.upset(table, labels={"c": "Other"})
    assert get_row_names(figure) == ["b", "a", "Other"]
    matrix, top, right = figure.axes
    combinations = [
        "".join(sorted(get_row_names(figure)[row] for row in line.get_ydata()))
        for line in filter_by_label(matrix.lines, "combination")
    ]
    sizes = dict(zip(combinations, top.containers[0].datavalues, strict=True))
    assert sizes == {"ab": 3, "b": 2, "a": 1}
    assert right.containers[0].datavalues.tolist() == [5, 4, 0]


def test_chord_ribbon_width_is_proportional_to_log_p():
    results = cases.analyse_outcomes()
    ribbons = {p.get_label(): p.get_xy() for p in cp.plots.chord(results).findobj(Polygon)}
    paths = {}
    for outcome, result in results.items():
        for taxon, row in result.table.query("q_overall <= 0.05").iterrows():
            paths[f"{taxon} / {outcome}"] = row["p_outcome"]
            paths[f"{taxon} / birth"] = min(row["p_exposure"], paths.get(f"{taxon} / birth", 1))
    assert set(ribbons) == set(paths) and "otu3 / obese" in paths
    angles = np.array([np.arccos(ribbons[name][0] @ ribbons[name][11]) for name in paths])
    widths = np.minimum(-np.log10([*paths.values()]), 10)
    assert_allclose(angles / angles.sum(), widths / widths.sum())


def test_heatmap_shows_signed_probabilities_and_marks_findings():
    results = cases.build_results_with_overall_mediators({"weight": ["otu2"]})
    figure = cp.plots.heatmap(results)
    axes, ids = figure.axes[0], [name.split("(")[1][:-1] for name in get_row_names(figure)]
    outcomes = [label.get_text() for label in axes.get_xticklabels()]
    cells = pd.DataFrame(axes.collections[0].get_array(), ids, outcomes)
    for outcome, result in results.items():
        assert_allclose(cells[outcome].abs(), result.table.loc[ids, "mediation_probability"])
    assert cells.at["otu3", "weight"] < -0.9 and cells.at["otu5", "glucose"] < -0.9
    assert cells.at["otu1", "weight"] > 0.9
    findings, others = (
        [(outcomes[x], ids[y]) for x, y in zip(*line.get_data(), strict=True)]
        for line in axes.lines
    )
    assert findings == [("weight", "otu2")]
    assert {*findings, *others} == {(k, taxon) for k, v in results.mediators.items() for taxon in v}


def test_taxa_accepts_display_names():
    result, name = cases.build_typical_case().result, "Akkermansia muciniphila (otu2)"
    assert get_row_names(cp.plots.forest(result, taxa=[name, "otu2"])) == [name]
    assert cp.bootstrap(result, 40, taxa=name)["taxon"].values.tolist() == ["otu2"]


def test_draws_and_intervals_carry_display_names():
    result, bootstrap, posterior = case = cases.build_typical_case()
    for draws in (bootstrap, posterior["constant_data"]):
        assert draws["taxon_name"].sel(taxon="otu2") == "Akkermansia muciniphila (otu2)"
    names = cp.intervals(*case).set_index("taxon")["name"].drop_duplicates()
    assert names.to_dict() == {"(all)": "(all)"} | result.display_names[result.mediators].to_dict()


@pytest.mark.parametrize(
    "plot",
    sorted(
        set(cp.plots.__all__)
        - {"zeros", "power", "upset", "sampler", "interactions", "subgroups", "survival"}
    ),
)
def test_labels_replace_names(plot):
    result, _, posterior = cases.build_typical_case()
    arguments = {
        "densities": (result, posterior),
        "joint": (result, posterior),
        "sensitivity": (result, plot == "sensitivity" and cp.sensitivity(result, draws=40)),
    }.get(plot, (result,))
    labels = {"weight": "Mass", "birth": "Delivery", "vaginal": "Control", "surplus": "unused"}
    labels |= {result.display_names[taxon]: "Custom" for taxon in cases.MEDIATORS[2:]}
    labels |= dict.fromkeys(cases.MEDIATORS[:2], "Custom")
    text = get_text(getattr(cp.plots, plot)(*arguments, labels=labels))
    assert not re.search(r"otu[1-4]\b|weight\b(?! below)|birth|vaginal", text)
    assert "Custom" in text or "Mass" in text


def test_chord_omits_links_above_overall_fdr():
    results = cases.build_results_with_overall_mediators({"weight": ["otu2"]})
    labels = {ribbon.get_label() for ribbon in cp.plots.chord(results).findobj(Polygon)}
    assert labels == {"otu2 / weight", "otu2 / birth"}
    single = cp.plots.chord(results["weight"]).findobj(Polygon)
    assert len(single) == 2 * len(results["weight"].mediators) > 2
    empty = cp.plots.chord(cases.build_results_with_overall_mediators({}))
    assert not empty.findobj(Polygon) and "No mediator was selected across all" in get_text(empty)


@pytest.mark.parametrize(
    ("q_values", "row_count", "heading"),
    [([0.2], 1, "closest taxa by q"), ([0.9], 3, "no q below 0.5")],
)
def test_forest_labels_only_taxa_with_small_q_as_closest(q_values, row_count, heading):
    figure = cp.plots.forest(cases.build_unselected_result(q_values))
    assert len(get_row_names(figure)) == row_count and heading in get_text(figure)


def test_power_plots_table_from_power_analysis():
    design = {"mediators": 1, "moved_only": 0, "drivers_only": 0, "effect": (2, 3)}
    table = cp.power(
        cases.simulate_tables()[0], cases.SAMPLE_COUNT, replicates=2, progress=False, **design
    )
    for axes, rate in zip(cp.plots.power(table).axes, ["recall", "any_found", "fdr"], strict=True):
        assert_allclose(get_points(axes, rate), table[["samples", rate]])


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda case: cp.plots.forest(cases.analyse_outcomes()), "Index it by one of 'weight'"),
        (lambda case: cp.plots.zeros(case.result.table), "result must be .* got a DataFrame"),
        (lambda case: cp.plots.forest(case.result, taxa="otu60"), "result.dropped"),
        (lambda case: cp.plots.forest(case.result, taxa=[]), "taxa must name at least one"),
        (lambda case: cp.plots.forest(case.result, case.posterior), "bootstrap must be"),
        (
            lambda case: cp.plots.joint(cases.analyse_outcomes()["obese"], case.posterior),
            "another result",
        ),
        (
            lambda case: cp.plots.densities(case.result, case.posterior, taxa="otu9"),
            "'otu9' are not in posterior",
        ),
        (lambda case: cp.plots.taxon(case.result, ["otu1", "otu2"]), "one taxon"),
        (lambda case: cp.plots.forest(case.result, labels={"otu": "x"}), "No key of labels"),
        (lambda case: cp.plots.forest(case.result, labels=["x"]), "labels must map"),
        (lambda case: cp.plots.sampler(case.bootstrap), "sample_posterior"),
        (lambda case: cp.plots.chord(case.result.table), "results must be .* got a DataFrame"),
        (lambda case: cp.plots.upset(case.result.table), "compare; got one without the columns"),
        (lambda case: cp.plots.power(case.result.table), "power; got one without the columns"),
        (lambda case: cp.plots.power(cases.build_power_table([0, 0, 0])[:0]), "without rows"),
        (lambda case: cp.plots.upset(case.result), "comparison must be .* got a Result"),
        (lambda case: cp.plots.sensitivity(case.result, case.bootstrap), "analysis must be a"),
    ],
)
def test_invalid_argument_raises_input_error(draw, message):
    with pytest.raises(cp.InputError, match=message):
        draw(cases.build_typical_case())
