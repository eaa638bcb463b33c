"""This folder goes on a trial's PYTHONPATH, so it holds one module only."""
