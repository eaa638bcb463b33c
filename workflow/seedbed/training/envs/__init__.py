"""Stepping many copies of an env together."""
