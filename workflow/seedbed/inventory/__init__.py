"""What `results/runs/` holds and which studies use it: `seedbed ls` and `seedbed clean`."""
