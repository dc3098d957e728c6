"""The two exposure groups that descriptive statistics compare."""

import numpy as np

from cramed_prob.study.record import Study


def split_by_exposure(study: Study) -> tuple[np.ndarray, tuple[str, str]]:
    """Return a mask of the exposed samples, and the labels of the other group and of theirs.

    A numeric exposure is split at its median.
    """
    contrast, exposure = study.contrast, study.exposure
    if not contrast.numeric:
        return exposure == 1, (contrast.reference, contrast.exposed)
    median = np.median(exposure)
    if median == exposure.max():
        return exposure == median, ("< median", "median")
    return exposure > median, ("≤ median", "> median")
