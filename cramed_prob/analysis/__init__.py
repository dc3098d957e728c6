"""The public entry points: selection, draws of the effects, and their intervals."""
