def suites() -> None:
    """List the suites and their published results."""
    raise NotImplementedError
