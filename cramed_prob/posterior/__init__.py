"""The samplers, their convergence, and their draws as InferenceData."""
