"""Deciding from paired runs whether a change made training faster."""
