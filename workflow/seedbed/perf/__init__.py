"""`seedbed profile` and `seedbed compare`, and the side runs that they share."""
