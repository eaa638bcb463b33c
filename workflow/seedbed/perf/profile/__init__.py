"""Profiling a cell in all of its processes."""
