"""Summarise replicates as means with Monte Carlo errors, and format them as Markdown."""

import pandas as pd
from scenarios import SCENARIOS

import cramed_prob as cp

FDR = 0.05
_MEAN_COLUMNS = ["recall", "precision", "f1", "fdr", "selected", "global_rejects"]
_TITLES = {
    "fdr": f"False discovery rate (bold: over two errors above {FDR})",
    "recall": "Recall",
    "f1": "F1",
    "global_rejects": f"Proportion of global tests that reject at {FDR}",
}


def summarise_records(records: pd.DataFrame) -> pd.DataFrame:
    """Return a row per scenario and method. A column `x_se` is the Monte Carlo error of `x`.

    Time is a median, because the first replicate in each process also compiles.
    """
    numeric_columns = [*_MEAN_COLUMNS[:-1], "p_global", "cpu_seconds"]
    frame = records.reindex(columns=numeric_columns).astype(float)
    p_global = frame["p_global"]
    frame["global_rejects"] = (p_global <= FDR).astype(float).where(p_global.notna())
    frame["scenario"] = pd.Categorical(records["scenario"], list(SCENARIOS))
    frame["method"] = pd.Categorical(records["method"], cp.METHODS)
    groups = frame.groupby(["scenario", "method"], observed=True)
    columns = {"replicates": groups["fdr"].count()}
    columns["failed"] = groups.size() - columns["replicates"]
    for name in _MEAN_COLUMNS:
        columns |= {name: groups[name].mean(), f"{name}_se": groups[name].sem()}
    for name, quantile in {"cpu_seconds": 0.5, "cpu_q25": 0.25, "cpu_q75": 0.75}.items():
        columns[name] = groups["cpu_seconds"].quantile(quantile)
    return pd.DataFrame(columns).reset_index().astype({"scenario": str, "method": str})


def format_markdown(summary: pd.DataFrame) -> str:
    """Return one table per score, with scenarios in rows and methods in columns."""
    parts = ["Means over replicates, with Monte Carlo errors in hundredths: 0.50 (3) is ± 0.03."]
    for score, title in _TITLES.items():
        if not (rows := summary.dropna(subset=score)).empty:
            parts += [f"## {title}", _format_table(rows, score)]
    return "\n\n".join(parts) + "\n"


def _format_table(rows: pd.DataFrame, score: str) -> str:
    methods = [method for method in cp.METHODS if method in set(rows["method"])]
    lines = [["scenario", "replicates", *methods], ["---"] * (len(methods) + 2)]
    for scenario, group in rows.groupby("scenario", sort=False):
        cells = {row["method"]: _format_cell(row, score) for _, row in group.iterrows()}
        counts = dict.fromkeys(map(str, group["replicates"].agg(["min", "max"])))
        lines.append([str(scenario), "-".join(counts), *(cells.get(m, "") for m in methods)])
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _format_cell(row: pd.Series, score: str) -> str:
    mean, error = row[score], row[f"{score}_se"]
    text = f"{mean:.2f}" + ("" if pd.isna(error) else f" ({100 * error:.0f})")
    return f"**{text}**" if score == "fdr" and mean - 2 * error > FDR else text
