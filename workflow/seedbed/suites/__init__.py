"""The shipped suites and published scores."""
