"""Running other people's scripts, each in a workspace of its own. No torch."""
