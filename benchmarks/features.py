"""Time every feature, through the library and the command, on a table of any size.

    python benchmarks/features.py [--table STUDY] [--samples 200] [--taxa 200] [--no-command]

The studies are plasmodes: of a real study's counts, of `shotgun`, or by default of counts from the
paper's design. "First" is the first call in this process. Only the first command has an empty
cache of compiled code. "Again" is the second run.
"""

import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import typer
from studies import DATA_DIRECTORY, read_tables, simulate_shotgun_table
from timing import time_call, time_process, write_tables

import cramed_prob as cp

_COVARIATES = ["x1", "x2", "x3"]
_SIMULATED_CLUSTERS = cp.simulate.ClusterDesign(size=4)
_ROLES = {"exposure": "exposure", "depth": "depth", "missing_values": [], "progress": False}
# The options of `plasmode`, and those of `mediate`.
ANALYSES: dict[str, tuple[dict[str, Any], dict[str, Any]]] = {
    "default": ({}, {}),
    "calibrated": ({}, {"procedure": "calibrated"}),
    "paper": ({}, {"procedure": "paper"}),
    "three covariates": ({}, {"covariates": _COVARIATES}),
    "numeric exposure": ({}, {"exposure": "dose"}),
    "binary outcome": ({}, {"outcome": "ill"}),
    "abundances": ({}, {"family": "hurdle_lognormal"}),
    "clusters": ({"clusters": _SIMULATED_CLUSTERS}, {"cluster": "cluster"}),
    "survival": ({"outcome_family": "survival"}, {"event_observed": "event"}),
    **{
        name: ({"outcome_family": name}, {"outcome_family": name})
        for name in ("left_censored", "negative_binomial", "ordinal")
    },
    "interaction": ({"active_in": "exposed"}, {"interaction": True}),
    "subgroups": ({"subgroup_ratio": 0.0}, {"effect_modifier": "subgroup"}),
}


def load_counts(table: str | None, samples: int, taxa: int) -> pd.DataFrame:
    if table is None:
        return cp.simulate.paper_design(samples, taxa, seed=77).counts
    return simulate_shotgun_table() if table == "shotgun" else read_tables(table)[0]


def write_study(counts: pd.DataFrame, directory: Path, **design: Any) -> list[Path]:
    study, rng = cp.simulate.plasmode(counts, seed=77, **design), np.random.default_rng(77)
    metadata, size = study.metadata.copy(), len(study.metadata)
    metadata[_COVARIATES] = rng.normal(size=(size, 3))
    metadata["dose"] = metadata["exposure"] + rng.normal(0, 0.3, size)
    if "outcome_family" not in design:
        metadata["ill"] = metadata["outcome"] > metadata["outcome"].median()
    directory.mkdir(exist_ok=True)
    return write_tables(study.counts, metadata, directory)


def write_outcomes(counts_path: Path, count: int) -> Path:
    """Write a table of outcomes, each of which follows ten taxa of its own."""
    levels, rng = np.log1p(cp.read_counts(counts_path)), np.random.default_rng(count)
    levels = ((levels - levels.mean()) / levels.std()).fillna(0.0)
    outcomes = {
        f"y{index}": levels.sample(10, axis=1, random_state=rng) @ rng.normal(0, 0.4, 10)
        + rng.normal(size=len(levels))
        for index in range(count)
    }
    pd.DataFrame(outcomes).to_csv(path := counts_path.with_name(f"y{count}.tsv"), sep="\t")
    return path


def build_library_steps(
    counts: pd.DataFrame, directory: Path, outcome_counts: list[int]
) -> dict[str, Callable[[], object]]:
    steps: dict[str, Callable[[], object]] = {}
    for name, (design, options) in ANALYSES.items():
        tables = write_study(counts, directory / name, **design)
        steps[name] = partial(cp.mediate, *tables, **{"outcome": "outcome"} | _ROLES | options)
    tables, results = write_study(counts, directory), []
    for count in outcome_counts:
        outcomes = write_outcomes(tables[0], count)
        steps[f"{count} outcomes"] = partial(
            cp.mediate_many, *tables, outcome_table=outcomes, **_ROLES
        )
    analyse = steps["default"]
    return steps | {
        "default": lambda: results.append(analyse()),
        "bootstrap": lambda: cp.bootstrap(results[0], progress=False),
        "posterior": lambda: cp.sample_posterior(results[0], progress=False),
        "sensitivity": lambda: cp.sensitivity(results[0], progress=False),
        "supplement": lambda: cp.build_supplement(results[0]),
        "save": lambda: cp.save(directory / "result.nc", results[0]),
        "report": lambda: cp.write_report(directory / "report.html", results[0]),
        "compare": partial(cp.compare, *tables, outcome="outcome", **_ROLES),
    }


def build_reader_steps() -> dict[str, Callable[[], object]]:
    """Return a step that reads the largest readable table of each file type in ../shared."""
    steps = {}
    paths = (DATA_DIRECTORY / "formats").rglob("*.*")
    for path in sorted(paths, key=lambda path: path.stat().st_size):
        try:
            cp.read_counts(path)
        except cp.InputError:
            continue
        steps[f"read {path.suffix}"] = partial(cp.read_counts, path)
    return steps


def build_commands(directory: Path) -> dict[str, list[object]]:
    """Return the arguments of each command, for the tables that `build_library_steps` wrote."""

    def list_arguments(name: str) -> list[object]:
        options = {"exposure": "exposure", "outcome": "outcome", "depth": "depth"} | ANALYSES[name][
            1
        ]
        flags = [f"--covariate={each}" for each in options.pop("covariates", [])]
        flags += [f"--{key.replace('_', '-')}={value}" for key, value in options.items()]
        tables = [directory / name / "counts.tsv", directory / name / "metadata.tsv"]
        return [*tables, *flags, "--quiet", "--out", directory / name / "out"]

    default = list_arguments("default")
    return {name: ["run", *list_arguments(name)] for name in ANALYSES} | {
        "both intervals": ["run", *default, "--posterior", "--bootstrap=1000"],
        "compare": ["compare", *default[:-1], directory / "comparison"],
        "help": ["--help"],
    }


def main(
    table: str | None = None,
    samples: int = 200,
    taxa: int = 200,
    outcomes: list[int] = [1, 9, 100],  # noqa: B006
    skip: list[str] = [],  # noqa: B006
    command: bool = True,
) -> None:
    """Print seconds for the first run and for the second. `--skip` names a step to omit."""
    with tempfile.TemporaryDirectory() as name:
        directory, counts = Path(name), load_counts(table, samples, taxa)
        for step, function in (
            build_library_steps(counts, directory, outcomes) | build_reader_steps()
        ).items():
            if step not in skip:
                first, second = time_call(function), time_call(function)
                print(f"{step}: first {first:.2f}, again {second:.2f}", flush=True)
        for step, arguments in build_commands(directory).items() if command else ():
            if step not in skip:
                run = partial(time_process, ["-m", "cramed_prob", *arguments], directory / "cache")
                print(f"cramed, {step}: first {run()[0]:.2f}, again {run()[0]:.2f}", flush=True)


if __name__ == "__main__":
    typer.run(main)
