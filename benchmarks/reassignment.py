"""The probability of any selection in the real studies, after a permutation that removes mediation.

    python benchmarks/reassignment.py [STUDY ...] [--replicates 100]

Even seeds permute the exposure, and odd seeds the outcome within exposure groups (quartiles of a
numeric exposure). A variable that is constant within subjects or clusters is permuted between them;
an exposure that varies within them is permuted within them.
"""

from functools import partial
from typing import Annotated

import numpy as np
import pandas as pd
import typer
from replicates import format_means, run_replicates
from studies import CLUSTERED_OPTIONS, STUDY_OPTIONS, read_analysis

import cramed_prob as cp


def permute_column(
    values: pd.Series, units: pd.Series, strata: pd.Series, rng: np.random.Generator
) -> pd.Series:
    """Permute within `strata`: whole `units` if `values` is constant in each, else samples."""
    if (values.groupby(units).nunique() > 1).any():
        return values.groupby(strata).transform(rng.permutation)
    by_unit = values.groupby(units).first().groupby(strata.groupby(units).first())
    return units.map(by_unit.transform(rng.permutation))


def run_replicate(name: str, seed: int) -> pd.DataFrame:
    counts, metadata, options = read_analysis(name)
    exposure, outcome = options["exposure"], options["outcome"]
    metadata, rng = metadata.dropna(subset=[exposure, outcome]), np.random.default_rng(seed)
    unit = options.get("subject") or np.atleast_1d(options.get("cluster"))[-1]
    units = metadata[unit] if unit else metadata.index.to_series()
    values = metadata[exposure]
    if seed % 2:
        column, strata = outcome, values if values.nunique() <= 4 else values.rank(pct=True) // 0.25
    else:
        varies_within = (values.groupby(units).nunique() > 1).any()
        column, strata = exposure, units if varies_within else values * 0
    metadata = metadata.assign(**{column: permute_column(metadata[column], units, strata, rng)})
    result = cp.mediate(counts, metadata, **options, seed=seed, progress=False)
    is_selected = bool(result.mediators) or not result.mediator_sets.empty
    permuted = "outcome" if seed % 2 else "exposure"
    return pd.DataFrame({"study": [name], "permuted": permuted, "any selected": is_selected})


def main(
    studies: Annotated[list[str] | None, typer.Argument()] = None,
    replicates: int = 100,
    jobs: int = -1,
) -> None:
    """Print the proportion of runs that select a taxon or a set."""
    for name in studies or [*STUDY_OPTIONS, *CLUSTERED_OPTIONS]:
        run = partial(run_replicate, name)
        rows = run_replicates(run, range(replicates), jobs, f"reassignment/{name}")
        print(format_means(rows, ["study", "permuted"], ["any selected"]).to_string(), flush=True)


if __name__ == "__main__":
    typer.run(main)
