"""The sensitivity of a result to unmeasured confounders, to resampling and to the priors."""
