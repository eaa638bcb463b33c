"""What is stored: metrics.json, checkpoints, provenance and the paths of results/. No torch."""
