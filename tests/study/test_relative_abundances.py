"""Analyses of relative abundances, from the table to every output."""

import anndata
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import expit
from typer.testing import CliRunner

import cramed_prob as cp
from cramed_prob.cli import app
from cramed_prob.study.build import build_studies
from cramed_prob.study.record import StudySpecification
from cramed_prob.study.sources import join_tables

ROLES = {"exposure": "treated", "outcome": "weight", "progress": False}
MEDIATORS = {"by_abundance", "by_presence"}
SAMPLE_COUNT, TAXON_COUNT = 120, 24


@pytest.fixture(scope="module")
def tables():
    """Hurdle log-normal proportions, and metadata. The depth is unrelated to the exposure."""
    rng, shape = np.random.default_rng(3), (SAMPLE_COUNT, TAXON_COUNT)
    treated, age = np.arange(SAMPLE_COUNT) % 2, rng.normal(size=SAMPLE_COUNT)
    logs, presence = rng.normal(np.linspace(-6, -10, TAXON_COUNT), 1, shape), np.full(shape, 0.8)
    logs[:, 0] += 1.5 * treated
    presence[:, 1] = np.where(treated, 0.9, 0.3)
    values = np.exp(logs) * (rng.random(shape) < presence)
    weight = treated + np.log1p(values[:, :3] / 3e-5) @ [0.6, 0.5, -0.5] + 0.5 * age
    names = ["by_abundance", "by_presence", *(f"taxon{i}" for i in range(2, TAXON_COUNT))]
    ids = pd.Index([f"s{number}" for number in range(SAMPLE_COUNT)], name="sample")
    proportions = pd.DataFrame(values, ids, names).assign(remainder=1 - values.sum(1))
    columns = {"treated": treated, "weight": weight + rng.normal(size=SAMPLE_COUNT), "age": age}
    return proportions, pd.DataFrame(columns | {"reads": rng.integers(1e5, 1e6, len(ids))}, ids)


@pytest.fixture(scope="module")
def result(tables):
    return cp.mediate(*tables, **ROLES, covariates=["age"], depth="reads", outcome_family="normal")


def build_study(values, metadata, label=None, **options):
    specification = StudySpecification("treated", **options)
    joined = join_tables(values, metadata, label=label)
    return build_studies(joined, ["weight"], specification)["weight"]


def test_mediators_are_selected_and_split_by_their_mechanism(result):
    assert set(result.mediators) == MEDIATORS
    presence_share = result.table["niep"] / result.table["nie"]
    assert presence_share["by_presence"] > 0.8 and abs(presence_share["by_abundance"]) < 0.35
    assert result.table["converged"].all()
    assert result.table.loc["remainder", "family"] == "lognormal"
    assert "analysed as relative abundances" in " ".join(result.summary().split())


def test_calibrated_procedure_selects_the_mediators_of_a_binary_outcome(tables):
    metadata = tables[1].assign(weight=tables[1]["weight"] > tables[1]["weight"].median())
    result = cp.mediate(tables[0], metadata, **ROLES, procedure="calibrated", fdr=0.1)
    assert "by_presence" in result.mediators and set(result.mediators) <= MEDIATORS
    risks = metadata.groupby("treated")["weight"].mean()
    assert result.effects["total"] == pytest.approx(risks[1] - risks[0], abs=5e-3)


def test_clustered_samples_give_the_same_mediators(tables):
    metadata = tables[1].assign(cage=[f"c{i % 40}" for i in range(SAMPLE_COUNT)])
    result = cp.mediate(tables[0], metadata, **ROLES, cluster="cage", depth="reads")
    assert result.study.clusters is not None and set(result.mediators) == MEDIATORS


def test_total_is_not_adjusted_for_the_depth(tables, result):
    metadata = tables[1]
    x = np.column_stack([np.ones(SAMPLE_COUNT), metadata[["treated", "age"]]])
    assert result.effects["total"] == pytest.approx(np.linalg.lstsq(x, metadata["weight"])[0][1])


def test_maximum_likelihood_fit_is_least_squares_and_logistic_regression(result):
    design, values = result.study.design, result.study.counts[0]
    fitter = cp.Procedure("calibrated", family="hurdle_lognormal", priors=None).fitter
    alpha, gamma, log_phi = design.layout.split_sites(fitter.fit(values, design).params[0]).values()
    x = np.column_stack([np.ones(SAMPLE_COUNT), design.exposure, design.covariates])
    is_present = values > 0
    coef, [squares], *_ = np.linalg.lstsq(
        x[is_present], np.log((values / result.study.depth)[is_present])
    )
    assert x.shape[1] == 4  # with the age and the log depth
    assert_allclose(alpha, coef, atol=1e-4)
    assert np.exp(-log_phi) == pytest.approx(squares / is_present.sum(), 1e-3)
    assert_allclose((~is_present - expit(x @ gamma)) @ x, 0, atol=1e-3)


def test_percentages_give_the_same_result_as_fractions(tables, result):
    options = {"covariates": ["age"], "depth": "reads", "outcome_family": "normal"}
    percentages = cp.mediate(100 * tables[0], tables[1], **ROLES, **options)
    pd.testing.assert_frame_equal(percentages.table, result.table, check_exact=True)


def test_scale_of_each_sample_and_sparse_storage_are_irrelevant(tables):
    (proportions, metadata), expected = tables, build_study(*tables)
    scaled = proportions.mul(metadata["reads"] / 7, axis=0)
    frames = metadata, pd.DataFrame(index=proportions.columns)
    for study in (
        build_study(scaled, metadata),
        build_study(anndata.AnnData(sparse.csr_array(scaled.to_numpy()), *frames), None),
    ):
        assert_allclose(study.counts, expected.counts, 1e-6)
    actual = pd.DataFrame((expected.counts / expected.depth).T, expected.samples, expected.taxa)
    assert_allclose(actual.loc[proportions.index, proportions.columns], proportions, 1e-6)


def test_pooling_averages_the_proportions_whatever_the_totals(tables):
    proportions, metadata = tables
    metadata = metadata.assign(mouse=[f"m{i % 60}" for i in range(SAMPLE_COUNT)])
    study = build_study(proportions.mul(metadata["reads"] / 7, axis=0), metadata, subject="mouse")
    expected = proportions.groupby(metadata["mouse"]).mean().loc[study.samples, study.taxa]
    assert_allclose((study.counts / study.depth).T, expected, 1e-6)


def test_limit_that_follows_the_exposure_does_not_change_prevalence(tables):
    rng, metadata = np.random.default_rng(0), tables[1]
    values = np.exp(rng.normal(np.linspace(-4, -11, 100), 1.5, (SAMPLE_COUNT, 100)))
    values /= values.sum(1, keepdims=True)

    def compute_richness_difference(is_present, exposure):
        return is_present[exposure == 0].sum(1).mean() - is_present[exposure == 1].sum(1).mean()

    treated = metadata["treated"].to_numpy()
    for ratio in (1, 5):
        limits = 1e-4 * ratio ** metadata[["treated"]].to_numpy()
        detected = pd.DataFrame(values * (values > limits), metadata.index).add_prefix("taxon")
        study = build_study(detected, metadata, min_prevalence=0)
        actual = compute_richness_difference(study.counts.T > 0, study.exposure)
        expected = compute_richness_difference(values > limits.max(), treated)
        assert actual == pytest.approx(expected, abs=1)
        assert any("were set to 0" in note for note in study.notes) == (ratio > 1)
    assert compute_richness_difference(values > limits, treated) > 15


def test_rarest_taxon_of_a_table_without_zeros_is_not_a_detection_limit(tables):
    rng, metadata = np.random.default_rng(0), tables[1]
    values = pd.DataFrame(rng.uniform(1, 2, (SAMPLE_COUNT, 4)), metadata.index, list("abcd"))
    study = build_study(values.assign(rare=0.01 * 5.0 ** metadata["treated"]), metadata)
    assert study.counts.all()
    assert any("With only 5 taxa" in note for note in study.notes)


def test_whole_numbers_are_abundances_only_on_request(tables):
    per_million = (tables[0] * 1e6).round()
    assert not build_study(per_million, tables[1]).has_abundances
    result = cp.mediate(per_million, tables[1], **ROLES, family="hurdle_lognormal")
    assert result.study.has_abundances and set(result.mediators) == MEDIATORS


def test_default_layer_is_not_read_as_abundances_if_there_are_others(tables):
    proportions, metadata = tables
    data = anndata.AnnData(np.log1p(proportions), metadata, layers={"fractions": proportions})
    with pytest.raises(cp.InputError, match="also has 'fractions'"):
        build_study(data, None)
    assert build_study(data, None, label="fractions").has_abundances


@pytest.mark.parametrize(
    ("transform", "options", "message"),
    [
        (lambda p: np.log(p + 1e-6), {}, "negative.*loses the zeros"),
        (lambda p: p.assign(remainder=-0.5), {}, "'remainder' is negative"),
        (lambda p: p.assign(remainder=np.nan), {}, "'remainder' is missing"),
        (
            lambda p: (p * 1e5).round().assign(taxon2=21.5),
            {},
            "'taxon2' is 21.5.*unlike most cells",
        ),
        (lambda p: p[["remainder"]], {}, "No sample has two taxa"),
        (lambda p: p, {"procedure": "paper"}, "'paper' requires read counts"),
        (lambda p: p, {"family": "zinb"}, "'zinb' requires read counts"),
        (lambda p: p, {"procedure": cp.Procedure("bayesian", "nb")}, "'nb' requires read counts"),
        (lambda p: p, {"depth": "age"}, "'age' must be positive"),
    ],
)
def test_invalid_input_is_refused_with_the_reason(tables, transform, options, message):
    with pytest.raises(cp.InputError, match=message):
        cp.mediate(transform(tables[0]), tables[1], **ROLES, **options)


def test_saved_result_keeps_the_abundances_and_their_draws(result, tmp_path):
    options = {"taxa": sorted(MEDIATORS), "progress": False}
    with pytest.warns(UserWarning, match="not converged"):
        posterior = cp.sample_posterior(result, chains=2, draws=60, **options)
    bootstrap = cp.bootstrap(result, 60, **options)
    rows = cp.intervals(result, bootstrap=bootstrap, posterior=posterior)
    nie = rows[rows["effect"] == "nie"]
    assert len(nie) == 4 and nie["estimate"].between(nie["lower"], nie["upper"], "neither").all()
    assert (nie.loc[nie["taxon"] == "by_presence", "lower"] > 0).all()
    observed = posterior["observed_data"]["counts"].sel(taxon="by_abundance")
    assert_array_equal(observed, result.study.counts[0])

    cp.save(tmp_path / "result.nc", result)
    loaded = cp.load(tmp_path / "result.nc").result
    assert loaded.study.has_same_predictors(result.study)
    assert loaded.summary() == result.summary()


def test_robustness_checks_use_the_abundances(result):
    stability = cp.stability(result, subsamples=2, seeds=0, progress=False)
    assert (stability.table.loc[sorted(MEDIATORS), "subsamples"] == 1).all()
    assert set(cp.sensitivity(result).table.index) >= MEDIATORS


def test_rootogram_expects_as_many_samples_as_it_shows(result):
    [panel] = cp.plots.rootogram(result, taxa="by_abundance").axes
    expected, observed = panel.lines[0].get_ydata(), [bar.get_height() for bar in panel.patches]
    assert (expected**2).sum() == pytest.approx(SAMPLE_COUNT)
    assert_allclose(expected, observed, atol=1.5)


def test_comparators_that_model_counts_are_refused(tables):
    for method in ("camra", "naive-cramed", "cramed-paper"):
        with pytest.raises(cp.InputError, match=f"'{method}' requires read counts"):
            cp.compare(*tables, **ROLES, methods=method)
    table = cp.compare(*tables, **ROLES, methods=["cramed", "hima"])
    leading = table.sort_values("q").groupby("method").head(2)
    assert leading.groupby("method")["taxon"].agg(set).tolist() == [MEDIATORS] * 2


def test_command_reads_percentages_and_reports_the_model(tables, tmp_path):
    paths = [str(tmp_path / name) for name in ("profiles.tsv", "metadata.csv", "output")]
    (100 * tables[0].T).round(3).to_csv(paths[0], sep="\t")
    tables[1].to_csv(paths[1])
    roles = ["--exposure", "treated", "--outcome", "weight", "--out", paths[2]]
    run = CliRunner().invoke(app, ["run", *paths[:2], *roles], catch_exceptions=False)
    assert run.exit_code == 0 and "2 mediators were selected" in run.output
    page = (tmp_path / "output" / "report.html").read_text(encoding="utf-8")
    assert "proportions were modelled as hurdle log-normal" in page


def test_simulated_detection_limit_varies_with_the_depth():
    study = cp.simulate.paper_design(40, 25)
    converted = cp.simulate.convert_to_abundances(study, min_reads=5)
    detected = study.counts[study.counts >= 5].fillna(0)
    assert_allclose(converted.counts.mul(detected.sum(axis=1), axis=0), detected)
    with pytest.raises(cp.InputError, match="with counts"):
        cp.simulate.convert_to_abundances(converted)


def test_total_of_a_metaphlan_study_is_that_of_least_squares(shared):
    directory = shared / "studies" / "hmp2_bile"
    metadata = pd.read_csv(directory / "metadata.tsv", sep="\t", index_col=0)
    metadata["ibd"] = metadata["diagnosis"] != "nonIBD"
    roles = {"exposure": "ibd", "outcome": "log_cholate", "subject": "subject", "depth": "reads"}
    result = cp.mediate(directory / "abundances.tsv.gz", metadata, **roles, outcome_family="normal")
    means = metadata.groupby(["ibd", "subject"])["log_cholate"].mean().groupby("ibd").mean()
    assert result.effects["total"] == pytest.approx(means[True] - means[False])
    assert result.table["converged"].all()


def test_detection_limit_of_sparse_counts_is_near_one_read(tables):
    rng = np.random.default_rng(0)
    counts = rng.negative_binomial(1, 1 / 31, tables[0].shape) * (
        rng.random(tables[0].shape) < 0.15
    )
    counts[:, 0] = 10_000 - counts[:, 1:].sum(1)
    assert np.median(np.where(counts > 0, counts, np.inf).min(1)) > 4
    proportions = pd.DataFrame(counts / 10_000, tables[0].index, tables[0].columns)
    assert build_study(proportions, tables[1]).detection_limit == pytest.approx(1e-4)
