"""A simulated study, and the accuracy of a selection of its taxa."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd


@dataclass(frozen=True, eq=False)
class Simulated:
    """Input tables for ``mediate``, with the true effects that generated them.

    ``paper_design`` and ``plasmode`` return instances. Each parameter is also an attribute.

    Parameters
    ----------
    counts : pandas.DataFrame
        Counts, with samples in rows and taxa in columns.
    metadata : pandas.DataFrame
        One row per sample, with columns ``exposure`` (0 or 1) and ``outcome`` and, if the design
        has them, ``depth``, ``confounder`` and ``event``.
    truth : pandas.DataFrame
        One row per taxon, with columns ``mediator``, ``moved`` (whether the taxon is
        exposure-associated), ``beta`` (its outcome coefficient), ``nie`` (its natural indirect
        effect), and that effect's abundance and presence components ``niea`` and ``niep``.
    nde : float
        The true natural direct effect.
    rmst : pandas.Series, optional
        For a time to event, the ``horizon``, and the true ``nde``, ``nie`` and ``total`` on the
        restricted mean survival time. ``truth`` then has each taxon's as ``nie_rmst``.

    Examples
    --------
    >>> study = cp.simulate.paper_design(60, 25)
    >>> study.truth.columns.tolist()
    ['mediator', 'moved', 'beta', 'nie', 'niea', 'niep']
    >>> study.nde
    -2.0
    """

    counts: pd.DataFrame
    metadata: pd.DataFrame
    truth: pd.DataFrame
    nde: float
    rmst: pd.Series | None = None

    @property
    def mediators(self) -> list[str]:
        """The names of the true mediators.

        Returns
        -------
        list of str
            The taxa that are both exposure-associated and outcome-associated, in column order.

        Examples
        --------
        >>> cp.simulate.paper_design(60, 25).mediators
        ['taxon1', 'taxon2', 'taxon3', 'taxon4', 'taxon5']
        """
        return self.truth.index[self.truth["mediator"]].tolist()

    def score(self, selected: Iterable[str]) -> dict[str, float]:
        """Score a selection of taxa against the true mediators.

        Parameters
        ----------
        selected : iterable of str
            Names of the selected taxa, such as ``Result.mediators``.

        Returns
        -------
        dict of str to float
            ``recall``, ``precision``, ``f1`` and ``fdr``, the false discovery proportion. Precision
            is 1 if ``selected`` is empty. Recall and F1 are NaN if the study has no mediator.

        Examples
        --------
        >>> study = cp.simulate.paper_design(60, 25)
        >>> scores = study.score(["taxon1", "taxon2", "taxon3", "taxon9"])
        >>> scores["recall"], scores["precision"], scores["fdr"]
        (0.6, 0.75, 0.25)
        """
        selected, mediators = set(selected), set(self.mediators)
        true_positives = len(selected & mediators)
        precision = true_positives / len(selected) if selected else 1.0
        recall = true_positives / len(mediators) if mediators else np.nan
        f1 = 2 * true_positives / (len(selected) + len(mediators)) if mediators else np.nan
        return {"recall": recall, "precision": precision, "f1": f1, "fdr": 1 - precision}


def build_truth_table(
    taxa: pd.Index, is_exposure_associated: np.ndarray, beta: np.ndarray, shifts: np.ndarray
) -> pd.DataFrame:
    """Build `Simulated.truth`.

    `shifts` (taxa, 2) is the exposure's effect on each taxon, through abundance and presence.
    """
    niea, niep = (shifts * beta[:, None] + 0.0).T  # adding 0.0 converts -0.0 to 0.0
    roles = {"mediator": is_exposure_associated & (beta != 0), "moved": is_exposure_associated}
    effects = {"beta": beta, "nie": niea + niep, "niea": niea, "niep": niep}
    return pd.DataFrame(roles | effects, taxa)


def build_numbered_index(prefix: str, count: int) -> pd.Index:
    return pd.Index([f"{prefix}{number}" for number in range(1, count + 1)], name=prefix)
