"""The decomposition of the exposure's effect. Estimates and all draws pass through this package."""
