"""Batched mediator fits, the LASSO and the outcome refit. This layer knows arrays only."""
