"""Other people's scripts and logs: running a command, and a reader per format. No torch."""
