"""Making envs, and stepping many copies of one together."""
