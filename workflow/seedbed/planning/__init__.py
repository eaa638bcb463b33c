"""What to train next, from the study, its envs and the stored runs. No torch, no pandas."""
