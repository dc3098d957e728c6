"""Run the methods over simulated studies, then write tables and figures of all stored results.

    python benchmarks/compare_methods.py --scenario 'paper-*' --replicates 100

After an interruption, the same command resumes the run.
"""

import fnmatch
import time
import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from itertools import product
from pathlib import Path
from typing import Annotated, Any

import typer
from comparison_figures import save_figures
from comparison_store import ReplicateStore
from comparison_tables import FDR, format_markdown, summarise_records
from joblib import Parallel, delayed, parallel_config
from scenarios import FIRST_TUNING_SEED, SCENARIOS
from threadpoolctl import threadpool_limits
from tqdm import tqdm

import cramed_prob as cp
from cramed_prob.simulate import Simulated

type Pending = dict[tuple[int, str], list[str]]  # (seed, scenario) -> methods

REPLICATE_COUNT = 100
NULL_REPLICATE_COUNT = 1000  # a rate of 0.05 then has a standard error of 0.007


def main(
    scenario: Annotated[
        list[str] | None, typer.Option(help="A name or glob; repeat for more. Default: all.")
    ] = None,
    method: Annotated[
        list[str] | None, typer.Option(help="A name or glob; repeat for more. Default: all.")
    ] = None,
    redo: Annotated[
        list[str] | None,
        typer.Option(help="Delete this method's results in the chosen scenarios, and run it."),
    ] = None,
    replicates: Annotated[
        int | None,
        typer.Option(
            min=0,
            help=f"0 only writes the report. Default: {NULL_REPLICATE_COUNT:,} for cramed on a "
            f"null-* scenario, else {REPLICATE_COUNT}.",
        ),
    ] = None,
    first_seed: Annotated[
        int, typer.Option(min=0, help=f"From {FIRST_TUNING_SEED} up, results go to OUT/tuning.")
    ] = 0,
    jobs: Annotated[int, typer.Option(help="Processes; -1 is one per core.")] = -1,
    scheduler: Annotated[
        str | None, typer.Option(help="The address of a Dask cluster with cramed-prob installed.")
    ] = None,
    out: Path = Path("results/comparison"),
) -> None:
    """Compare the methods on simulated studies. Finished replicates are never run again."""
    output_directory = out / "tuning" if first_seed >= FIRST_TUNING_SEED else out
    scenarios = _filter_available(_match_names(scenario or ["*"], SCENARIOS))
    redo_methods = _match_names(redo or [], cp.METHODS)
    methods = _match_names([*(method or []), *redo_methods] or ["*"], cp.METHODS)
    replicate_counts = {
        pair: get_default_replicate_count(*pair) if replicates is None else replicates
        for pair in product(scenarios, methods)
    }
    end_seed = first_seed + max(replicate_counts.values(), default=0)
    if first_seed < FIRST_TUNING_SEED < end_seed:
        raise typer.BadParameter(
            "--first-seed and --replicates must not span the first tuning seed, "
            f"{FIRST_TUNING_SEED}; got seeds {first_seed} to {end_seed - 1}."
        )

    store = ReplicateStore(output_directory / "replicates")
    for pair in product(scenarios, redo_methods):
        store.delete_records(*pair)
    pending: Pending = {}
    for seed, name, method_name in product(range(first_seed, end_seed), scenarios, methods):
        is_requested = seed < first_seed + replicate_counts[name, method_name]
        if is_requested and not store.is_finished(name, method_name, seed):
            pending.setdefault((seed, name), []).append(method_name)
    with _use_backend(scheduler):
        failure_count = _run_pending(pending, store, jobs)
    _write_report(store, output_directory)
    if failure_count:
        typer.echo(f"{failure_count} runs failed; the same command retries them.", err=True)
        raise typer.Exit(1)


def get_default_replicate_count(scenario: str, method: str) -> int:
    """Return the number of replicates to run when `--replicates` is not given."""
    is_default_on_null = method == "cramed" and scenario.startswith("null-")
    return NULL_REPLICATE_COUNT if is_default_on_null else REPLICATE_COUNT


def run_method(
    study: Simulated, options: Mapping[str, Any], scenario: str, method: str, seed: int
) -> dict[str, Any]:
    """Run one method on one study, on one core. Return a record of its scores or of its error."""
    record: dict[str, Any] = {"scenario": scenario, "method": method, "seed": seed}
    tables, options = (study.counts, study.metadata), {**options, "fdr": FDR, "seed": seed}
    analyse = cp.mediate if method == "cramed" else cp.compare  # imported before timing starts
    with parallel_config(n_jobs=1), threadpool_limits(1), warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)
        start = time.process_time()
        try:
            if method == "cramed":
                result = analyse(*tables, **options, progress=False)
                selected, record["p_global"] = result.mediators, getattr(result, "p_global", None)
            else:
                table = analyse(*tables, **options, methods=[method], progress=False)
                selected = table.loc[table["selected"], "taxon"].tolist()
        except Exception as error:  # a failed replicate must not abort the run
            return record | {"error": f"{type(error).__name__}: {error}"}
        record["cpu_seconds"] = time.process_time() - start
    return record | study.score(selected) | {"selected": len(selected), "taxa": selected}


def _run_pending(pending: Pending, store: ReplicateStore, jobs: int) -> int:
    """Return the number of failures. Only this process reads or writes files."""

    def generate_tasks() -> Iterator[Any]:
        for (seed, name), methods in pending.items():
            study = SCENARIOS[name].simulate(seed=seed)
            for method in methods:
                yield delayed(run_method)(study, SCENARIOS[name].options, name, method, seed)

    parallel = Parallel(jobs, return_as="generator_unordered", batch_size=1, max_nbytes=None)
    failure_count, total = 0, sum(map(len, pending.values()))
    for record in tqdm(parallel(generate_tasks()), total=total, mininterval=5, smoothing=0):
        store.save_record(record)
        if "error" in record:
            failure_count += 1
            tqdm.write("{scenario}, {method}, seed {seed}: {error}".format(**record))
    return failure_count


@contextmanager
def _use_backend(scheduler: str | None) -> Iterator[None]:
    if scheduler is None:
        with parallel_config("loky", inner_max_num_threads=1):
            yield
        return
    try:
        from distributed import Client
    except ImportError:
        raise typer.BadParameter("--scheduler needs Dask: pip install distributed") from None
    with Client(scheduler), parallel_config("dask"):
        yield


def _write_report(store: ReplicateStore, directory: Path) -> None:
    if (records := store.load_records()).empty:
        typer.echo(f"There are no results in {directory}.")
        return
    summary = summarise_records(records)
    summary.to_csv(directory / "summary.tsv", sep="\t", index=False, float_format="%.4g")
    (directory / "summary.md").write_text(format_markdown(summary), encoding="utf-8")
    save_figures(summary, directory)
    typer.echo(f"Wrote summary.tsv, summary.md and the figures to {directory}.")


def _match_names(patterns: list[str], names: Iterable[str]) -> list[str]:
    for pattern in patterns:
        if not fnmatch.filter(names, pattern):
            raise typer.BadParameter(f"{pattern!r} matches none of: {', '.join(names)}.")
    return [name for name in names if any(fnmatch.fnmatch(name, glob) for glob in patterns)]


def _filter_available(names: list[str]) -> list[str]:
    for name in names:
        if not SCENARIOS[name].is_available:
            typer.echo(f"Skipping {name}: it needs the table {SCENARIOS[name].table}.", err=True)
    return [name for name in names if SCENARIOS[name].is_available]


if __name__ == "__main__":
    typer.run(main)
