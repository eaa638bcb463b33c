"""This folder goes on a profiled program's PYTHONPATH, so it holds one module only."""
