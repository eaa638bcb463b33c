def try_() -> None:
    """Try a study."""
    raise NotImplementedError
