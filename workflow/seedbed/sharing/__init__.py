"""Handing runs over: `seedbed export` and `seedbed merge`."""
