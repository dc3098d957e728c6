"""Public studies, downloaded on first use."""

from cramed_prob.datasets.download import diabimmune

__all__ = ["diabimmune"]
