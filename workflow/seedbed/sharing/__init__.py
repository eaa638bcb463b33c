"""Looking after stored runs: `seedbed export`, `merge`, `ls` and `clean`."""
