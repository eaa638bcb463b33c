"""Training a pack of seeds. Every array has a leading seed axis, and no seed sees another."""
