"""The NumPyro models and the effect formulas. This layer depends only on arrays."""
