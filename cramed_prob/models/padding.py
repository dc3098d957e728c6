"""Pad samples to a few lengths, so that new tables reuse compiled JAX functions."""

import numpy as np

from cramed_prob.models.mediator import Design

_MIN_PADDED_LENGTH = 64


def compute_padded_length(sample_count: int) -> int:
    """Round `sample_count` up to one of four lengths per doubling."""
    step = 2 ** max(0, (sample_count - 1).bit_length() - 3)
    return max(_MIN_PADDED_LENGTH, -(-sample_count // step) * step)


def pad_samples(values: np.ndarray) -> np.ndarray:
    """Append zeros on the last axis of `values`. The padded samples must get weight 0."""
    padded = np.zeros((*values.shape[:-1], compute_padded_length(values.shape[-1])))
    padded[..., : values.shape[-1]] = values
    return padded


def pad_design(design: Design) -> Design:
    """Pad the covariates and the depth. The exposure is None, because each row has its own."""
    return Design(None, pad_samples(design.covariates.T).T, pad_samples(design.log_depth))
