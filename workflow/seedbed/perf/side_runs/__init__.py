"""Training one cell on the side, for `profile` and `compare`. Nothing enters `results/runs`."""
