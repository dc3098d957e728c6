"""The resampling schemes of a study: its folds, permutations, resamples and robust variances."""

from cramed_prob.resampling.clustered import ClusteredSamples
from cramed_prob.resampling.independent import IndependentSamples
from cramed_prob.resampling.protocol import ResamplingScheme

RESAMPLING_SCHEMES = {"independent": IndependentSamples, "clustered": ClusteredSamples}

__all__ = ["RESAMPLING_SCHEMES", "ClusteredSamples", "IndependentSamples", "ResamplingScheme"]
