"""A file per kind of figure. `registry.py` lists them, and `base.py` says what one holds."""
