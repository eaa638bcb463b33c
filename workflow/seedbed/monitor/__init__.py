"""One model of progress, behind the terminal display and `seedbed status`."""
