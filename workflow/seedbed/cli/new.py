def new() -> None:
    """Copy a baseline."""
    raise NotImplementedError
