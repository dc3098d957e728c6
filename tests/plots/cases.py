"""Test cases for the plots and the report. Each is fitted once."""

import warnings
from dataclasses import replace
from functools import cache
from itertools import cycle, islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import cramed_prob as cp
from cramed_prob.effects.outcome_design import OutcomeDesign
from cramed_prob.results.mediator_sets import build_mediator_sets

SAMPLE_COUNT, TAXON_COUNT = 120, 60
SPECIES = [
    "Faecalibacterium prausnitzii",
    "Akkermansia muciniphila",
    "Bifidobacterium longum",
    "Bacteroides fragilis",
    "Ruminococcus gnavus",
    "Escherichia coli",
    "Prevotella copri",
]
MEDIATORS = ["otu1", "otu2", "otu3", "otu4"]
TAXON_WITHOUT_ZEROS = "otu1"  # has no zeros, so no model of presence

# Amplicons that differ only in the middle.
SEQUENCES = ["ACGT" * 50 + middle + "TGCA" * 49 for middle in ("AAAA", "CCCC")]
SCRIPT = "<script>window.injected=1</script>"
IMAGE = '"><img src=x onerror="window.injected=1">'
MATHTEXT = r"$\frac{a$ and $b_$"
SPECIAL_TAXA = [
    SCRIPT,
    MATHTEXT,
    *SEQUENCES,
    IMAGE,
    "_hidden",
    "{{ 7*7 }}",
    "two\nlines",
    "é & 大肠杆菌",
]
SPECIAL_EXPOSURE, SPECIAL_OUTCOME = (
    r"$\dose$ <b>",
    "</title></style>$cost_$ " + "long " * 30 + IMAGE,
)
SPECIAL_LEVELS = (r"$\no$", "<i>yes</i> " + "very " * 20 + "much")
OPTIONS = {
    "exposure": "birth",
    "reference": "vaginal",
    "covariates": ["age"],
    "depth": "depth",
    "taxonomy": pd.DataFrame(
        [SPECIES[index % len(SPECIES)].split() for index in range(TAXON_COUNT)],
        [f"otu{number + 1}" for number in range(TAXON_COUNT)],
        ["genus", "species"],
    ),
    "progress": False,
}


class Case(NamedTuple):
    result: Any
    bootstrap: Any = None
    posterior: Any = None


@cache
def simulate_tables() -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return counts and metadata. Taxa 1-6 are exposure-associated; 1-4 affect `weight`."""
    rng = np.random.default_rng(1)
    exposed, depth = np.arange(SAMPLE_COUNT) % 2, rng.integers(20_000, 40_000, SAMPLE_COUNT)
    fold, absent = (
        np.ones((SAMPLE_COUNT, TAXON_COUNT)),
        np.tile(rng.uniform(0.1, 0.6, TAXON_COUNT), (SAMPLE_COUNT, 1)),
    )
    fold[exposed == 1, :6] = [3, 0.3, 1, 3, 0.3, 3]
    absent[:, :4] = np.where(exposed[:, None], [0, 0.2, 0.75, 0.1], [0, 0.2, 0.1, 0.5])
    reads = rng.poisson(depth[:, None] / 500 * fold * rng.gamma(4, 1 / 4, fold.shape))
    reads *= rng.random(reads.shape) >= absent
    reads[:, -1] = np.arange(SAMPLE_COUNT) < 2  # too rare to keep
    age, noise = rng.normal(size=SAMPLE_COUNT), rng.normal(size=(4, SAMPLE_COUNT))
    metadata = {
        "birth": np.where(exposed, "caesarean", "vaginal"),
        "depth": depth,
        "age": age,
        "weight": reads[:, :4] @ [0.02, -0.05, 0.04, 0.015] + exposed + age + noise[0],
        "glucose": 1e-6 * (reads[:, [0, 4]] @ [0.02, 0.05] + noise[1]),
        "obese": np.where(reads[:, 2] + 20 * noise[2] > 35, "yes", "no"),
        "height": noise[3],
    }
    samples = [f"s{number}" for number in range(SAMPLE_COUNT)]
    taxa = [f"otu{number + 1}" for number in range(TAXON_COUNT)]
    return pd.DataFrame(reads, samples, taxa), pd.DataFrame(metadata, samples)


@cache
def analyse_outcomes() -> cp.Results:
    """Analyse four outcomes. `weight`, `glucose` (in units of 1e-6) and `obese` have mediators."""
    outcomes = ["weight", "glucose", "obese", "height"]
    return cp.mediate_many(*simulate_tables(), outcomes=outcomes, **OPTIONS)


def add_draws(result: cp.Result) -> Case:
    taxa = result.table.index[:4].tolist()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The posterior has not converged")
        posterior = cp.sample_posterior(result, taxa=taxa, draws=60, chains=2, progress=False)
    return Case(result, cp.bootstrap(result, 40, taxa=taxa, progress=False), posterior)


@cache
def build_typical_case() -> Case:
    return add_draws(analyse_outcomes()["weight"])


@cache
def build_special_names_case() -> Case:
    counts, metadata = simulate_tables()
    metadata = metadata.replace(
        {"birth": dict(zip(["vaginal", "caesarean"], SPECIAL_LEVELS, strict=True))}
    )
    result = cp.mediate(
        counts.set_axis([*SPECIAL_TAXA, *counts.columns[len(SPECIAL_TAXA) : -1], "<rare>"], axis=1),
        metadata.rename(
            columns={"birth": SPECIAL_EXPOSURE, "weight": SPECIAL_OUTCOME, "age": "<age>"}
        ),
        exposure=SPECIAL_EXPOSURE,
        reference=SPECIAL_LEVELS[0],
        outcome=SPECIAL_OUTCOME,
        covariates=["<age>"],
        depth="depth",
        progress=False,
    )
    return add_draws(result)


def build_many_mediators_case() -> Case:
    """Return 50 mediators whose effects span nine orders of magnitude."""
    result = analyse_outcomes()["weight"]
    table, rank = result.table.copy(), np.arange(len(result.table))
    table["selected"] = table["tested"] = rank < 50
    table["nie"] = table["beta"] = np.where(rank < 50, (-1.0) ** rank * 10 ** (3 - rank / 5.4), 0)
    table["nie_lower"], table["nie_upper"] = np.sort([0.5 * table["nie"], 2 * table["nie"]], axis=0)
    table["niea"], table["niep"] = 1.5 * table["nie"], -0.5 * table["nie"]
    table["p_exposure"] = np.where(rank == 0, 0.0, 1e-3 ** (1 + rank % 7))
    table["p_outcome"] = np.where(rank < 50, 1e-4 * (1 + rank), 1.0)
    table.loc["otu2", ["gamma1", "se_gamma1"]] = 100.0, 1e6  # a fit on the boundary
    nde, nie = result.effects["nde"], table["nie"].sum()
    effects = pd.Series({"nde": nde, "nie": nie, "total": nde + nie})
    taxa = np.sort(result.get_taxon_indices(table.index[:50]))
    fit = OutcomeDesign(result.study, result.scale, taxa).fit_unpenalised()
    return Case(replace(result, table=table, effects=effects, outcome_fit=fit))


@cache
def analyse_calibrated(outcome: str) -> cp.Result:
    return cp.mediate(*simulate_tables(), outcome=outcome, procedure="calibrated", **OPTIONS)


def build_format_1_case() -> Case:
    return Case(cp.load(Path(__file__).parents[1] / "data" / "saved" / "format1_pooled.nc").result)


def build_sets_case() -> Case:
    """Return a result with no selected taxon, and a set of twelve."""
    result = analyse_outcomes()["height"]
    sets = build_mediator_sets([result.table.index[:12]], [0.97], [0.123], [0.0456], [0.789])
    return Case(replace(result, mediator_sets=sets, any_mediation_probability=0.9999))


def build_untested_case() -> Case:
    """Return a result in which no taxon passed the screen."""
    result = analyse_calibrated("height")
    zeros = dict.fromkeys(["beta", "nie", "niea", "niep"], 0.0)
    zeros |= dict.fromkeys(["nie_lower", "nie_upper"], np.nan)
    table = result.table.assign(selected=False, tested=False, q=1.0, p_outcome=1.0, **zeros)
    fit = result.outcome_fit._replace(taxa=np.zeros(0, int))
    return Case(replace(result, table=table, outcome_fit=fit))


def build_unselected_result(q_values: list[float]) -> cp.Result:
    """Return a result with no mediator, whose first five taxa are tested and begin with these q."""
    result = analyse_calibrated("height")
    table = result.table.assign(selected=False, tested=np.arange(len(result.table)) < 5, q=1.0)
    table.loc[table.index[: len(q_values)], "q"] = q_values
    return replace(result, table=table)


def build_scan(count: int) -> cp.Results:
    """Return `count` members, which repeat those of `analyse_outcomes()`, and a skipped one."""
    pairs = islice(cycle(analyse_outcomes().items()), count)
    members = {f"{name} {index}": result for index, (name, result) in enumerate(pairs)}
    return cp.Results(members, {"urea": "It is constant."})


def build_results_with_overall_mediators(overall_mediators: dict[str, list[str]]) -> cp.Results:
    """Return `analyse_outcomes()` with `q_overall` 0.01 for these taxa and 0.7 for all others."""
    members = {}
    for name, result in analyse_outcomes().items():
        q_overall = np.where(result.table.index.isin(overall_mediators.get(name, [])), 0.01, 0.7)
        members[name] = replace(result, table=result.table.assign(q_overall=q_overall))
    return cp.Results(members)


@cache
def build_numeric_exposure_case() -> Case:
    """Analyse a numeric exposure by the published procedure, whose effects use the LASSO."""
    counts, metadata = simulate_tables()
    dose = (metadata["birth"] == "caesarean") + np.linspace(0, 0.5, SAMPLE_COUNT)
    options = {"depth": "depth", "procedure": "paper", "resamples": 19, "fdr": 0.4}
    metadata = metadata.assign(dose=dose)
    return Case(
        cp.mediate(
            counts, metadata, exposure="dose", outcome="weight", covariates=["age"],
            progress=False, **options,
        )
    )  # fmt: skip


@cache
def build_unidentified_case() -> Case:
    """Analyse a study whose only mediator, Blautia, has no reads in the exposed group."""
    directory = Path(__file__).parents[1] / "data" / "inputs" / "absent_in_exposed"
    paths = directory / "counts.tsv", directory / "metadata.tsv"
    return add_draws(cp.mediate(*paths, exposure="smoker", outcome="bmi", progress=False))


@cache
def build_closest_taxon_case() -> Case:
    """Return draws of a result with no mediator and one closest taxon."""
    result, *draws = build_typical_case()
    q = np.where(result.table.index == "otu2", 0.2, 1.0)
    table = result.table.assign(selected=False, q=q, mediation_probability=1 - q)
    return Case(replace(result, table=table.sort_values("q", kind="stable")), *draws)


CASES = {
    "typical": build_typical_case,
    "special names": build_special_names_case,
    "many mediators": build_many_mediators_case,
    "small units": lambda: Case(analyse_outcomes()["glucose"]),
    "binary": lambda: Case(analyse_outcomes()["obese"]),
    "no mediator": lambda: Case(analyse_outcomes()["height"]),
    "no close taxon": lambda: Case(build_unselected_result([])),
    "nothing tested": build_untested_case,
    "numeric exposure": build_numeric_exposure_case,
    "closest taxon": build_closest_taxon_case,
    "calibrated": lambda: Case(analyse_calibrated("weight")),
    "format 1": build_format_1_case,
    "sets": build_sets_case,
    "unidentified": build_unidentified_case,
}


def build_comparison(selections: dict[str, Any], taxon_count: int = 10) -> pd.DataFrame:
    """Return a table like `compare`'s, from the indices of the taxa that each method selects."""
    rows = [
        (name, f"t{i}", i in selected)
        for name, selected in selections.items()
        for i in range(taxon_count)
    ]
    return pd.DataFrame(rows, columns=["method", "taxon", "selected"])


def build_power_table(recall: list[float]) -> pd.DataFrame:
    rates = {"recall": recall, "any_found": np.sqrt(recall), "fdr": [0.0, 0.04, 0.3]}
    errors = {f"{name}_se": 0.05 for name in rates}
    sizes = {"samples": [50, 1000, 20_000], "pilot_reused": [False, False, True]}
    return pd.DataFrame(sizes | rates | errors)
