"""Stored runs: the metrics.json model, its folder and its provenance. No torch."""
