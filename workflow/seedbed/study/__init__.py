"""What was asked for: the study, its grid, a pack and a run's identity. No torch, no pandas."""
