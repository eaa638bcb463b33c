"""Compiled arithmetic, and state that is kept for each seed of a pack."""
