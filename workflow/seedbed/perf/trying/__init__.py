"""`seedbed try`: each cell for some seconds in the foreground, and what the study will cost."""
