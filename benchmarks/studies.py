"""The real studies in ../shared, each with the `mediate` options for its research question."""

from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import softmax

import cramed_prob as cp

DATA_DIRECTORY = Path(__file__).resolve().parents[2] / "shared" / "data"

STUDY_OPTIONS: dict[str, dict[str, Any]] = {
    "cho_cecal": {"exposure": "antibiotics", "outcome": "body_fat_pct"},
    "combo": {"exposure": "fat", "outcome": "bmi", "covariates": ["calories"]},
    "kim_adenoma": {
        "exposure": "smoker",
        "outcome": "deoxycholate",
        "covariates": ["age_group", "gender", "race"],
        "depth": "depth",
    },
    "tripathi_apnea": {
        "exposure": "ihh",
        "outcome": "weight_g",
        "depth": "depth",
        "subject": "mouse",
    },
    "he_infants": {
        "exposure": "formula",
        "outcome": "log_fucose",
        "covariates": ["age_months", "sex"],
        "subject": "infant",
    },
    "jacobs_families": {
        "exposure": "ibd",
        "outcome": "log_cholate",
        "covariates": ["sex"],
        "cluster": "family",
    },
    "nod_t1d": {"exposure": "tylosin", "outcome": "t1d", "covariates": ["sex"], "depth": "depth"},
    "schubert_cdiff": {"exposure": "treated", "outcome": "log_cfu", "assume_independent": True},
    "diabimmune": {
        "exposure": "csection",
        "outcome": "weight_growth_pace_during_year_one",
        "depth": "depth",
        "subject": "infant",
    },
}
# Further analyses with `cluster`. A name starts with its study's, and `query` selects its samples.
CLUSTERED_OPTIONS: dict[str, dict[str, Any]] = {
    "he_infants-visits": STUDY_OPTIONS["he_infants"] | {"subject": None, "cluster": "infant"},
    "tripathi_apnea-cages": STUDY_OPTIONS["tripathi_apnea"]
    | {"subject": None, "cluster": ["mouse", "cage"], "covariates": ["age_weeks"]},
    "schubert_cdiff-recovered": {
        "query": "treated == 1 and antibiotic in ['amp', 'metro']",
        "exposure": "recovered",
        "outcome": "log_cfu",
        "covariates": ["antibiotic"],
        "cluster": "cage",
    },
}
# DIABIMMUNE as the paper analysed it: 1,098 samples treated as independent.
PUBLISHED_OPTIONS: dict[str, Any] = {
    "exposure": "csection",
    "outcome": "weight_growth_pace_during_year_one",
    "assume_independent": True,
}


def get_paths(study: str) -> tuple[Path, Path]:
    """Return the paths of the counts and of the metadata."""
    directory = DATA_DIRECTORY / "studies" / study
    return directory / "counts.tsv.gz", directory / "metadata.tsv"


@cache
def read_tables(study: str) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the counts and the metadata, read once per process."""
    return cp.read_counts(get_paths(study)[0]), cp.read_metadata(get_paths(study)[1])


def read_analysis(name: str) -> tuple[pd.DataFrame, pd.DataFrame, dict[str, Any]]:
    """Return the counts, metadata and options of an entry of either mapping of options."""
    options = dict((STUDY_OPTIONS | CLUSTERED_OPTIONS)[name])
    counts, metadata = read_tables(name.partition("-")[0])
    if query := options.pop("query", None):
        metadata = metadata.query(query)
    return counts.loc[counts.index.isin(metadata.index)], metadata, options


def simulate_shotgun_table(sample_count: int = 96, taxon_count: int = 5400) -> pd.DataFrame:
    """Draw genus counts as a read classifier gives them: deep, nearly dense and correlated.

    Most genera are misassigned reads, and so follow one of the few that are truly abundant.
    """
    rng = np.random.default_rng(0)
    sources = rng.normal(size=(40, sample_count)) + rng.normal(size=(40, 4)) @ rng.normal(
        0, 0.5, (4, sample_count)
    )
    noise = rng.uniform(0.1, 0.8, (taxon_count, 1)) * rng.normal(size=(taxon_count, sample_count))
    levels = (
        rng.normal(0, 2.5, (taxon_count, 1)) + sources[rng.integers(40, size=taxon_count)] + noise
    )
    counts = rng.poisson(softmax(levels, 0) * rng.uniform(5e6, 3e7, sample_count))
    return pd.DataFrame(counts.T).rename(index="s{}".format, columns="genus{}".format)
