"""The result of an analysis, and its presentation as text and in a notebook."""
