"""What the `seedbed` command does, one subcommand to a file."""
