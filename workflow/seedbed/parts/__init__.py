"""What agents are built from, public as `seedbed.Adam` and so on. Stored policies name these."""
