from pathlib import Path
from typing import NamedTuple

import pandas as pd
import pytest

import cramed_prob as cp

DATA_DIRECTORY = Path(__file__).parents[1] / "data" / "paper_design"

# R's penalty and NDE, and the tolerance on `beta` as a proportion of the largest.
REFERENCES = {
    "n100_m100": (1.367735, 0.0, 0.01),
    "n200_m100": (1.609855, 0.0, 0.01),
    "n100_m1000": (0.6902267, -1.88, 0.06),
    "n200_m1000": (0.4386037, -1.47, 0.01),
    "diabimmune": (0.05014949, 0.0, 0.01),
}
RESAMPLES = 400


class Case(NamedTuple):
    name: str
    result: cp.Result
    r: pd.DataFrame  # a row per taxon that R screened
    penalty: float
    nde: float
    tolerance: float  # on `beta`

    @property
    def actual(self):
        return self.result.table.loc[self.r.index]


def read_simulated_case(name):
    table = pd.read_csv(DATA_DIRECTORY / f"{name}.tsv.gz", sep="\t").rename(index="s{}".format)
    folds = pd.read_csv(DATA_DIRECTORY / f"folds_{name.split('_')[0]}.txt", header=None)[0]
    options = {"exposure": "T", "outcome": "Y", "min_prevalence": 0}
    tables = table.iloc[:, 2:], table[["Y", "T"]]
    return tables, options, folds.set_axis(table.index), DATA_DIRECTORY / f"{name}.reference.tsv"


def read_diabimmune_case(directory):
    folds = pd.read_csv(directory / "reference_folds.tsv", sep="\t", index_col=0)["fold"]
    options = {
        "exposure": "csection",
        "outcome": "weight_growth_pace_during_year_one",
        "assume_independent": True,
    }
    tables = directory / "counts.tsv.gz", directory / "metadata.tsv"
    return tables, options, folds, directory / "reference.tsv"


@pytest.fixture(scope="session", params=REFERENCES)
def case(request):
    """The published procedure, given R's folds, with R's results."""
    name = request.param
    tables, options, folds, path = (
        read_diabimmune_case(request.getfixturevalue("shared") / "studies" / name)
        if name == "diabimmune"
        else read_simulated_case(name)
    )
    result = cp.mediate(
        *tables, **options, procedure="paper", folds=folds, resamples=RESAMPLES, progress=False
    )
    r = pd.read_csv(path, sep="\t", dtype={"taxon": str}, index_col="taxon")
    penalty, nde, proportion = REFERENCES[name]
    return Case(name, result, r, penalty, nde, proportion * r["beta"].abs().max())
