"""Goes on `PYTHONPATH`, so it holds nothing but the module that Python imports as it starts."""
