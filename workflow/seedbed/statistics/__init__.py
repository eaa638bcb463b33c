"""Estimators and tests, from arrays to arrays. They know no run and no study."""
