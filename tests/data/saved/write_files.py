"""Write the saved files of this directory, with the values expected from them. See README.md."""

import dataclasses
import hashlib
import json
import sys
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

import cramed_prob as cp
from cramed_prob.storage.netcdf import FORMAT_VERSION

TAXA = ["by_abundance", "by_presence", "007", "never zero é"]
SAMPLE_COUNT = 60


def describe_value(value):
    """Return `value` as JSON data. Numeric arrays become their dtype, shape and hash."""
    match value:
        case xr.DataTree():
            groups = {name: node.to_dataset() for name, node in value.children.items()}
            return describe_value({"attrs": value.attrs, "groups": groups})
        case xr.Dataset():
            variables = {
                name: f"{variable.dims} {describe_value(variable.values)}"
                for name, variable in value.variables.items()
            }
            return describe_value({"attrs": value.attrs, "variables": variables})
        case pd.DataFrame():
            columns = {name: column.to_numpy() for name, column in value.items()}
            dtypes = ", ".join(f"{name}: {dtype}" for name, dtype in value.dtypes.items())
            return describe_value({"index": value.index, "dtypes": dtypes, "columns": columns})
        case pd.Index():
            return f"{value.name} {value.dtype} {value.tolist()}"
        case np.ndarray() if value.dtype.kind in "OTU":
            return str(value.tolist())
        case np.ndarray():
            return f"{value.dtype}{value.shape} {hashlib.sha256(value.tobytes()).hexdigest()[:16]}"
        case np.generic():
            return value.item()
        case Mapping() | pd.Series():
            return {key: describe_value(item) for key, item in value.items()}
        case tuple() if hasattr(value, "_asdict"):
            return describe_value(value._asdict())
        case tuple() | list():
            return [describe_value(item) for item in value]
        case _ if dataclasses.is_dataclass(value):
            return describe_value(vars(value))
        case str() | int() | float() | None:
            return value
    return type(value).__name__


def simulate_tables(samples_per_subject=1):
    rng, count = np.random.default_rng(5), SAMPLE_COUNT
    treated, age = np.arange(count) % 2, rng.uniform(20, 70, count)
    mean = [20, 40, 30, 300] * np.array([5, 1, 1, 1]) ** treated[:, None]
    presence = np.where(treated[:, None], [0.95, 0.9, 0.8, 1], [0.95, 0.2, 0.8, 1])
    counts = rng.negative_binomial(6, 6 / (6 + mean)) * (rng.random(mean.shape) < presence)
    weight = treated + 0.02 * age + counts @ [0.04, 0.06, 0, 0] + rng.normal(size=count)
    columns = {
        "mouse": [f"m{index:02}" for index in range(count)],
        "diet": np.where(treated, "fat", "chow"),
        "dose": 3 * treated + rng.random(count),
        "age": age,
        "weight": weight,
        "status": np.where(weight + rng.logistic(size=count) > np.median(weight), "ill", "well"),
        "reads": rng.integers(9_000, 11_000, count),
    }
    rows = np.repeat(np.arange(count), samples_per_subject)
    ids = [f"s{index:03}" for index in range(len(rows))]
    counts = pd.DataFrame(counts[rows], ids, TAXA).assign(rare=0)
    return counts, pd.DataFrame(columns).iloc[rows].set_axis(ids)


def analyse_design(design):
    """Return the result, the bootstrap and the posterior of one design."""
    counts, metadata = simulate_tables(2 if design == "pooled" else 1)
    options = {"exposure": "diet", "reference": "chow", "covariates": ["age"], "depth": "reads"}
    draw_options = {"taxa": TAXA[:1], "progress": False}
    if design == "many_outcomes":
        metadata["log/weight"] = np.log(metadata["weight"] + 5)
        results = cp.mediate_many(counts, metadata, outcomes=["weight", "log/weight"], **options)
        return results, {"log/weight": cp.bootstrap(results, 40, taxa=TAXA[0])["log/weight"]}, None

    lineages = ["k__Bacteria; g__Blautia", "k__Bacteria; g__Dorea", *["k__Bacteria"] * 3]
    options |= {"outcome": "weight", "seed": 7} | {
        "binary": {"outcome": "status", "event": "ill", "fdr": 0.1},
        "pooled": {
            "subject": "mouse",
            "covariates": None,
            "mediator_covariates": ["age"],
            "outcome_covariates": "age + I(age**2)",
            "taxonomy": pd.DataFrame({"taxonomy": lineages}, counts.columns),
        },
        "numeric_paper": {"exposure": "dose", "reference": None, "procedure": "paper"},
        # In 0.1.0 the omitted fields took the values of "paper", whatever the name.
        "custom_procedure": {"procedure": cp.Procedure("calibrated", penalise_exposure=False)},
    }.get(design, {})
    result = cp.mediate(counts, metadata, **options)
    bootstrap = cp.bootstrap(result, 40, **draw_options)
    if design == "custom_procedure":
        return result, bootstrap, None

    draw_options |= {"draws": 20, "chains": 2}
    if design != "all_groups":
        return result, bootstrap, cp.sample_posterior(result, **draw_options)
    priors = cp.Priors(cp.MediatorPriors(90, 4, 2, 1.5), cp.OutcomePriors(3, 0.7, 0.2, 2, 0.8, 1.1))
    posterior = cp.sample_posterior(
        result, priors=priors, log_likelihood=True, predictive=True, **draw_options
    )
    for name in ("prior", "prior_predictive", "posterior_predictive", "log_likelihood"):
        posterior[name] = posterior[name].to_dataset().isel(draw=slice(2))  # for a small file
    return result, None, posterior


def write_design(design):
    path = Path(__file__).with_name(f"format{FORMAT_VERSION}_{design}.nc")
    if path.exists():
        raise FileExistsError(path)
    result, bootstrap, posterior = analyse_design(design)
    cp.save(path, result, bootstrap, posterior)
    expected = {
        "saved": describe_value({"result": result, "bootstrap": bootstrap, "posterior": posterior}),
        "mediators": result.mediators,
        "intervals": cp.intervals(result, bootstrap, posterior).to_dict("list"),
    }
    if posterior is not None:
        expected["posterior_summary"] = cp.posterior_summary(result, posterior).to_dict("list")
    path.with_suffix(".json").write_text(json.dumps(expected, indent=1) + "\n")


if __name__ == "__main__":
    for design in sys.argv[1:]:
        write_design(design)
