"""Training a method that is written for one seed, in ordinary PyTorch."""
