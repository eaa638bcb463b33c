"""Doing one planned piece of work."""
