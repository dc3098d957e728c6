"""The default analysis of each real study, and whether its posterior converges.

python benchmarks/real_studies.py
"""

import time

import pandas as pd
import typer
from studies import CLUSTERED_OPTIONS, PUBLISHED_OPTIONS, STUDY_OPTIONS, get_paths, read_analysis

import cramed_prob as cp


def main(resamples: int = 50_000) -> None:
    """Print a row per study, then the paper's DIABIMMUNE selection with many resamples."""
    for study in [*STUDY_OPTIONS, *CLUSTERED_OPTIONS]:
        counts, metadata, study_options = read_analysis(study)
        result = cp.mediate(counts, metadata, **study_options, progress=False)
        start = time.perf_counter()
        table = cp.diagnostics(cp.sample_posterior(result, progress=False))
        print(
            f"{study}: mediators {result.mediators}, p_global {result.p_global:.2g}; posterior in "
            f"{time.perf_counter() - start:.0f} s, R-hat <= {table['r_hat'].max():.4f}, "
            f"ESS >= {table['ess_bulk'].min():.0f}, {table['divergences'].max()} divergences",
            flush=True,
        )
    paths = get_paths("diabimmune")
    directory = paths[0].parent
    folds = pd.read_csv(directory / "reference_folds.tsv", sep="\t", index_col=0)["fold"]
    options = {"procedure": "paper", "resamples": resamples, "folds": folds, "progress": False}
    selected = set(cp.mediate(*paths, **PUBLISHED_OPTIONS, **options).mediators)
    reference = pd.read_csv(directory / "reference.tsv", sep="\t", dtype={"taxon": str})
    published = set(reference["taxon"][reference["selected"].astype(bool)])
    common_count, additional = len(selected & published), sorted(selected - published)
    print(f"{common_count} of the paper's {len(published)} OTUs, and {additional}")


if __name__ == "__main__":
    typer.run(main)
