"""The study file, the identity of runs, and the plan of what to train. No torch, no pandas."""
