"""Training one cell on the side, for `try`, `profile` and `compare`. It stores no run."""
