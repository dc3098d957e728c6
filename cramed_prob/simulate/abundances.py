"""Simulated studies as relative abundances."""

from dataclasses import replace

from cramed_prob.core.errors import InputError
from cramed_prob.core.validation import check_integer
from cramed_prob.simulate.record import Simulated


def convert_to_abundances(study: Simulated, *, min_reads: int = 1) -> Simulated:
    """Convert a simulated study's counts to the proportions that a profiler would report.

    Counts below ``min_reads`` are not detected, so each sample's detection limit is ``min_reads``
    divided by its depth. The outcome and the true effects still follow the counts.

    Parameters
    ----------
    study : Simulated
        From ``plasmode`` or ``paper_design``.
    min_reads : int, default 1
        The smallest count that is detected.

    Returns
    -------
    Simulated
        A copy whose ``counts`` holds proportions. Each row sums to 1, or to 0 if no taxon was
        detected in the sample.

    Raises
    ------
    InputError
        If ``min_reads`` is not a positive integer, or ``study`` does not hold counts.

    Examples
    --------
    >>> study = cp.simulate.convert_to_abundances(cp.simulate.paper_design(60, 25), min_reads=2)
    >>> float(study.counts.iloc[0].sum().round(6))
    1.0
    """
    check_integer("min_reads", min_reads, 1, 10**9)
    if not isinstance(study, Simulated) or (study.counts % 1).any(axis=None):
        raise InputError("study must be a Simulated with counts, from plasmode or paper_design.")
    detected = study.counts.where(study.counts >= min_reads, 0)
    return replace(study, counts=detected.div(detected.sum(axis=1).clip(lower=1), axis=0))
