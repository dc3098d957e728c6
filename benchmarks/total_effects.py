"""The total effect against statsmodels' adjusted regression, on the real studies.

    python benchmarks/total_effects.py

`gap` is the distance between the two in least-squares standard errors; a Student-t total is
compared with SciPy's Student-t regression. `width` is the ratio of the 95%
interval's width to the regression's, which has robust standard errors and Satterthwaite's degrees
of freedom. `classical_width` is the ratio to the interval that assumes equal variances.
"""

from functools import partial

import numpy as np
import pandas as pd
import statsmodels.api as sm
import typer
from replicates import run_replicates
from scipy.optimize import minimize
from scipy.stats import t as student_t
from studies import PUBLISHED_OPTIONS, STUDY_OPTIONS, get_paths

import cramed_prob as cp

CASES = [
    *STUDY_OPTIONS.items(),
    ("diabimmune", PUBLISHED_OPTIONS),
    ("kim_adenoma", STUDY_OPTIONS["kim_adenoma"] | {"outcome": "neoplasia"}),
    ("schubert_cdiff", STUDY_OPTIONS["schubert_cdiff"] | {"outcome": "colonised"}),
]


def compare_with_regression(result: cp.Result, draws: dict[str, object]) -> pd.DataFrame:
    """Return a row for the estimate and one for each kind of draws."""
    study, (start, end) = result.study, result.study.contrast.coded
    x = sm.add_constant(np.column_stack([study.exposure, study.outcome_covariates]))
    model = sm.OLS(study.outcome, x)
    robust, classical = model.fit(cov_type="HC2"), model.fit()
    residual_maker = np.eye(len(x)) - x @ np.linalg.pinv(x)
    weights = np.linalg.pinv(x)[1] ** 2 / np.maximum(np.diag(residual_maker), 0.01)
    variance_form = residual_maker * weights @ residual_maker
    degrees_of_freedom = np.trace(variance_form) ** 2 / (variance_form**2).sum()
    estimate, error = np.array([robust.params[1], robust.bse[1]]) * (end - start)
    if study.outcome_family.has_event:
        estimate, error = standardise_risks(study.outcome, x, start, end)
    if study.outcome_family.name == "student_t":
        estimate = fit_student_t_slope(study.outcome, x) * (end - start)
    table = cp.intervals(result, **draws).query("effect == 'total'")
    width = (table["upper"] - table["lower"]).to_numpy()
    return pd.DataFrame(
        {
            "method": ["estimate", *table["method"]],
            "total": (total := np.append(result.effects["total"], table["median"])),
            "regression": estimate,
            "standard_error": error,
            "gap": np.abs(total - estimate) / error,
            "width": [np.nan, *width / (2 * student_t.ppf(0.975, degrees_of_freedom) * error)],
            "classical_width": [np.nan, *width / np.ptp(classical.conf_int()[1]) / (end - start)],
        }
    )


def fit_student_t_slope(y: np.ndarray, x: np.ndarray) -> float:
    """Return the exposure's maximum-likelihood coefficient, with at least one degree of freedom."""

    def compute_deviance(values: np.ndarray) -> float:
        return -student_t.logpdf(
            y, 1 + np.exp(values[-1]), x @ values[:-2], np.exp(values[-2])
        ).sum()

    return minimize(compute_deviance, [*np.linalg.lstsq(x, y)[0], np.log(y.std()), 1.5]).x[1]


def standardise_risks(y: np.ndarray, x: np.ndarray, *contrast: float) -> tuple[float, float]:
    """Return a logistic regression's mean difference in risk, and its robust standard error."""
    fit = sm.GLM(y, x, sm.families.Binomial()).fit(cov_type="HC1")
    designs = [np.where(np.arange(x.shape[1]) == 1, value, x) for value in contrast]
    risks = [fit.predict(design) for design in designs]
    slopes = [
        risk * (1 - risk) @ design / len(y) for risk, design in zip(risks, designs, strict=True)
    ]
    gradient = slopes[1] - slopes[0]
    return (risks[1] - risks[0]).mean(), np.sqrt(gradient @ fit.cov_params() @ gradient)


def measure_case(scale: str, cases: list[tuple[str, dict]], index: int) -> pd.DataFrame:
    study, options = cases[index]
    counts, metadata = get_paths(study)[0], cp.read_metadata(get_paths(study)[1])
    if options["outcome"] not in metadata:
        metadata = metadata.join(read_metabolites()[options["outcome"]])
    result = cp.mediate(counts, metadata, **options, scale=scale, seed=index, progress=False)
    draw_options = {"taxa": result.table.index[0], "progress": False}
    draws = {
        "bootstrap": cp.bootstrap(result, **draw_options),
        "posterior": cp.sample_posterior(result, chains=2, **draw_options),
    }
    return compare_with_regression(result, draws).assign(study=study, outcome=options["outcome"])


def read_metabolites() -> pd.DataFrame:
    """Return the metabolites of he_infants that vary."""
    table = cp.read_metadata(get_paths("he_infants")[0].with_name("metabolites.tsv.gz"))
    return table.loc[:, table.nunique() > 1]


def main(jobs: int = -1) -> None:
    """Print each study's maxima over both scales, then those of all the metabolites."""
    options = STUDY_OPTIONS["he_infants"]
    metabolites = [("he_infants", options | {"outcome": name}) for name in read_metabolites()]
    for name, cases in {"studies": CASES, "metabolites": metabolites}.items():
        rows = pd.concat(
            run_replicates(
                partial(measure_case, scale, cases),
                range(len(cases)),
                jobs,
                f"total_effects/{name}/{scale}",
            )
            for scale in ("counts", "log")
        )
        maxima = rows.groupby(["seed", "study", "outcome"]).max(numeric_only=True)
        summary = maxima if name == "studies" else maxima.iloc[:, 3:].describe()
        print(summary.round(3).to_string(), flush=True)


if __name__ == "__main__":
    typer.run(main)
