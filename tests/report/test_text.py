"""The text of the printed summary, the notebook HTML and the report."""

import html
import re
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

import cramed_prob as cp
from cramed_prob.report import figures, page
from cramed_prob.results.detectable import compute_detectable_effects

from ..plots import cases

ROUNDED_TO_ZERO = re.compile(r"\b0\.0+\b|\bnan\b|\binf\b")


def extract_visible_text(markup):
    markup = re.sub(r"<(style|script|footer)\b.*?</\1>", "", markup, flags=re.DOTALL)
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", markup)).split())


@pytest.fixture
def render_report(tmp_path, monkeypatch):
    """Return a function that gives a report's text. Figures are stubbed by their names."""

    def render_stub(plot, *arguments, **options):
        return figures.Image("", 1, f"[{plot.__name__}]")

    monkeypatch.setattr(figures, "_render_plot", render_stub)

    def render_page(result, bootstrap=None, posterior=None):
        cp.write_report(tmp_path / "report.html", result, bootstrap=bootstrap, posterior=posterior)
        return extract_visible_text((tmp_path / "report.html").read_text(encoding="utf-8"))

    return render_page


@pytest.fixture(params=["summary", "notebook", "page"])
def render_text(request, render_report):
    return {
        "summary": lambda result: " ".join(repr(result).split()),
        "notebook": lambda result: extract_visible_text(result._repr_html_()),
        "page": render_report,
    }[request.param]


@pytest.mark.parametrize("case", cases.CASES)
def test_no_number_is_rounded_to_zero_or_missing(render_text, case):
    result = cases.CASES[case]().result
    text = render_text(result)
    assert not ROUNDED_TO_ZERO.findall(text)
    assert f"{result.effects['nde']:+.3g}" in text


def test_text_states_question_data_and_mediators(render_text):
    result = cases.analyse_outcomes()["glucose"]
    text = render_text(result)
    assert "Which taxa mediate the effect of birth on glucose?" in text
    assert "120 samples (60 exposed, 60 unexposed); 59 taxa" in text
    assert "1 taxon (present in under 12 of 120)" in text
    assert "Ruminococcus gnavus (otu5)" in text
    assert f"{result.table.at['otu5', 'nie']:+.3g}" in text
    assert "does not rule out" not in text


def test_text_gives_probability_beside_p_values_and_intervals(render_text):
    result = cases.analyse_outcomes()["glucose"]
    text, row = render_text(result), result.table.loc["otu5"]
    assert row["mediation_probability"] > 0.9999
    assert re.search(rf"otu5\) >0.99 <0.001 \S+ {row.p_exposure:.2g} {row.p_outcome:.2g}", text)
    assert "at least one taxon mediates is >0.99" in text and " 1.00 " not in text
    assert "outlier-robust regression without taxa" in text


@pytest.mark.parametrize(
    ("case", "method"), [("typical", "posterior"), ("calibrated", "bootstrap")]
)
def test_text_gives_default_intervals_and_their_kind(render_text, case, method):
    result = cases.CASES[case]().result
    text, row = render_text(result), result.table.loc["otu2"]
    assert f"NIE 95% {method}" in text and f"Estimate 95% {method}" in text
    assert f"{row.nie:+.3g} {row.nie_lower:+.3g} to {row.nie_upper:+.3g}" in text
    for effect, (lower, upper) in result.effect_intervals.iterrows():
        assert f"{result.effects[effect]:+.3g} {lower:+.3g} to {upper:+.3g}" in text
    assert ("Probability" in text) == (method == "posterior")


def test_text_without_selected_taxon_lists_sets(render_text):
    result = cases.build_sets_case().result
    text = render_text(result)
    assert "1 set of correlated taxa holds a mediator" in text
    assert "0.97 +0.123 +0.0456 to +0.789" in text and "does not rule out" not in text
    assert all(f"({taxon})" in text for taxon in result.mediator_sets.at[0, "taxa"])


def test_text_without_selection_gives_most_probable_taxa_and_counts_by_path(render_text):
    result = cases.build_closest_taxon_case().result
    text = render_text(result).partition("Table of taxa")[0]
    assert "The most probable taxa:" in text and "(otu2) 0.80 0.2" in text
    assert (
        "With a probability above 0.95, the exposure changes" in text
        and "partial correlation of" not in text
    )
    improbable = replace(result, table=result.table.assign(mediation_probability=0.04))
    assert "No taxon has a probability of 0.05" in render_text(improbable)


def test_methods_describe_procedure_that_was_used():
    bayesian, calibrated, paper = (
        cp.describe_methods(cases.CASES[name]().result)
        for name in ("no mediator", "no close taxon", "numeric exposure")
    )
    assert "Gibbs" in bayesian and "Student-t" in bayesian and "AdaFilter" not in bayesian
    assert "AdaFilter" in calibrated and "wild bootstrap" in calibrated
    assert "Wald" in paper and "intervals" not in paper and "Gibbs" not in calibrated + paper


def test_text_without_mediators_states_closest_taxa_and_detectable_effects(render_text):
    result = cases.build_unselected_result([0.2, 0.9])
    text = render_text(result).partition("Table of taxa")[0]
    assert "No mediator was selected" in text and "Closest to selection" in text
    assert [taxon for taxon in result.table.index if f"({taxon})" in text] == [
        result.table.index[0]
    ]
    assert (
        f"partial correlation of about {compute_detectable_effects(result).correlation:.2g}" in text
    )


def test_taxa_with_large_q_are_not_listed_as_closest(render_text):
    result = cases.build_unselected_result([0.5, 0.99])
    text = render_text(result).partition("Table of taxa")[0]
    assert "No taxon has q below 0.5" in text and "Closest to selection" not in text
    assert "(otu" not in text


def test_selections_above_overall_fdr_are_qualified(render_text):
    result = cases.build_results_with_overall_mediators({"weight": ["otu2"]})["weight"]
    assert f"(q_overall), 1 of {len(result.mediators)} remain" in render_text(result)


def test_overview_leads_with_overall_mediators_only(render_text):
    results = cases.build_results_with_overall_mediators({"glucose": ["otu5"]})
    lead, _, rest = render_text(results).partition("by evidence")
    assert "1 finding was selected" in lead and re.findall(r"otu\d+", lead) == ["otu5"]
    assert re.search(r"Total glucose 1 2 .*? weight 0 4 ", rest)
    empty = cases.build_results_with_overall_mediators({})
    assert "(q_overall), no mediator was selected" in render_text(empty)


def test_summary_of_many_outcomes_fits_one_screen():
    lines = repr(cases.build_scan(100)).splitlines()
    assert len(lines) <= 50 and max(map(len, lines)) <= 110
    assert "Note: 'urea' was skipped. It is constant." in lines


def test_summary_of_few_results_details_each():
    text = repr(cases.build_scan(2))
    assert text.count("Total effect") == 2 and "'urea' was skipped" in text


def test_page_of_many_outcomes_has_heatmap_and_limited_sections(render_report, monkeypatch):
    monkeypatch.setattr(page, "_MAX_SECTIONS", 2)
    text = render_report(cases.build_scan(8))
    assert text.index("[heatmap]") < text.index("[chord]") < text.index("[forest]")
    assert text.count("Table of taxa") == 2 and "height 7" in text
    assert "across all 8 analyses" in text and "One outcome could not be analysed" in text


def test_methods_give_filters_transform_and_plain_covariate_names(small_study, analyse_small):
    metadata = small_study[1].assign(Gender=np.resize(["Male", "Male", "Female"], 120))
    options = {"min_prevalence": 0.7, "min_abundance": 0.0001, "outcome_transform": "rank"}
    result = analyse_small(metadata, covariates="age + C(Gender)", **options)
    text = cp.describe_methods(result)
    assert "given the exposure, age and Gender," in text and "Male" not in text and "=" not in text
    assert (
        "Of 5 taxa, the 4 present in at least 70% of the samples and with a mean relative "
        "abundance of at least 0.01% were kept" in text
    )
    assert "normal scores" in text and "differences in normal score of weight" in " ".join(
        repr(result).split()
    )


def test_methods_of_format_1_file_claim_no_threshold():
    text = cp.describe_methods(cases.build_format_1_case().result)
    assert "passed the prevalence filter" in text and "were pooled" in text


def test_notes_use_display_names(render_text):
    result = replace(cases.build_typical_case().result, notes=("Failed: 'otu2', 'otu2x'.",))
    assert "Failed: 'Akkermansia muciniphila (otu2)', 'otu2x'." in render_text(result)


def test_text_without_tested_taxa_lists_no_closest_taxa(render_text):
    text = render_text(cases.build_untested_case().result)
    assert "passed the screen" in text and "Closest to selection" not in text


def test_notes_and_names_are_shown_literally(render_text):
    result = replace(cases.build_special_names_case().result, notes=("Beware <b>of</b> this.",))
    text = render_text(result)
    for name in (cases.SCRIPT, cases.MATHTEXT, cases.SPECIAL_EXPOSURE, "<age>", *result.notes):
        assert name in text


def test_notes_shorten_sequences(render_text):
    text = render_text(
        replace(cases.build_typical_case().result, notes=(f"Failed: {cases.SEQUENCES[0]!r}.",))
    )
    assert re.search(r"Failed: 'ACGTACGTAC\.\.\.#\w{6}'", text)


def test_text_gives_unit_of_binary_outcome(render_text):
    assert "risk that obese = yes" in render_text(cases.analyse_outcomes()["obese"])


def test_text_covers_every_outcome(render_text):
    text = render_text(cases.analyse_outcomes())
    assert all(outcome in text for outcome in cases.analyse_outcomes())


def test_summary_sends_no_control_characters_to_a_terminal():
    result = cases.build_typical_case().result
    study = replace(result.study, outcome_name="\x1b[2J\x07weight")
    assert repr(replace(result, study=study)).replace("\n", "").isprintable()


def test_summary_counts_omitted_mediators():
    assert "and 25 more" in repr(cases.build_many_mediators_case().result)


def test_the_detectable_correlation_has_the_stated_power():
    detectable = compute_detectable_effects(cases.analyse_calibrated("height"))
    x, noise = np.random.default_rng(0).normal(size=(2, 4000, cases.SAMPLE_COUNT - 2))
    y = detectable.correlation * x + np.sqrt(1 - detectable.correlation**2) * noise
    is_detected = stats.pearsonr(x, y, axis=1).pvalue <= detectable.threshold
    assert is_detected.mean() == pytest.approx(0.8, abs=0.03)


def test_page_gives_directions_intervals_diagnostics_and_methods(render_report):
    case = cases.build_typical_case()
    result = replace(
        case.result, table=case.result.table.loc[["otu3", *case.result.table.index.drop("otu3")]]
    )
    text = render_report(result, *case[1:])
    assert "(otu3), birth = caesarean against vaginal lowers weight by" in text
    assert "direction is uncertain" not in text
    for row in cp.intervals(*case).query("effect in ('nie', 'total')").itertuples():
        assert f"{row.lower:+.3g} to {row.upper:+.3g}" in text
    assert re.search(r"has not converged for [^.]*Akkermansia muciniphila \(otu2\)", text)
    for part in (
        "40 resamples",
        "2 chains of 60 draws",
        "seed 0",
        "Newton",
        "No unmeasured variable",
    ):
        assert part in text


def test_page_reports_uncertain_direction_if_interval_includes_zero(render_report):
    result, bootstrap, _ = cases.build_typical_case()
    centred = bootstrap.assign(nie=bootstrap["nie"] - bootstrap["nie"].mean("draw"))
    assert "direction is uncertain" in render_report(result, centred)


def test_page_labels_unidentified_components_and_omits_joint_plot(render_report):
    text = render_report(*cases.build_unidentified_case())
    assert re.search(r"Blautia yes (\S+ )+not identified not identified", text)
    assert re.search(r"Proportion mediated Blautia \S+ \S+ not identified", text)
    assert "[densities]" in text and "[joint]" not in text
    assert "[joint]" in render_report(*cases.build_typical_case())


def test_page_tabulates_sensitivity_of_each_mediator(render_report):
    result = cases.analyse_outcomes()["glucose"]
    row = cp.sensitivity(result, draws=50, progress=False).table.loc["otu5"]
    cells = f"{abs(row.rho_zero):.2g} {row.rho_covariate:.2g} {row.e_value:.3g}"
    assert f"(otu5) {cells}" in render_report(result)
    assert "Unmeasured confounding" not in render_report(cases.analyse_outcomes()["height"])


def test_page_is_written_although_sensitivity_cannot_be_assessed(render_report, monkeypatch):
    def raise_input_error(*args, **options):
        raise cp.InputError("Too few samples.")

    monkeypatch.setattr(page, "sensitivity", raise_input_error)
    assert "Not assessed. Too few samples." in render_report(cases.build_typical_case().result)


def test_truncated_taxon_table_keeps_all_mediators(render_report, monkeypatch):
    monkeypatch.setattr(page, "MAX_ROWS", 5)
    monkeypatch.setattr(page, "MIN_ROWS", 5)
    assert "The top 50 of 59 taxa" in render_report(cases.build_many_mediators_case().result)


def test_draws_appear_only_in_their_member_section(render_report):
    text = render_report(cases.analyse_outcomes(), {"weight": cases.build_typical_case().bootstrap})
    assert text.count("40 resamples used") == 1


def test_failure_preserves_existing_file(tmp_path):
    (path := tmp_path / "report.html").write_text("earlier")
    result, bootstrap, _ = cases.build_typical_case()
    with pytest.raises(cp.InputError, match="another result"):
        cp.write_report(path, cases.analyse_outcomes()["obese"], bootstrap=bootstrap)
    with pytest.raises(cp.InputError, match="too few"):
        cp.write_report(path, result, bootstrap=bootstrap, level=0.999)
    with pytest.raises(cp.InputError, match="level must lie"):
        cp.write_report(path, result, level=95)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["earlier"]


def test_page_is_deterministic(tmp_path):
    paths = tmp_path / "first.html", tmp_path / "second.html"
    for path in paths:
        cp.write_report(path, cases.analyse_outcomes()["height"])
    assert paths[0].read_bytes() == paths[1].read_bytes()
