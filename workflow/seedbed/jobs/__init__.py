"""What the rules run. Each job reads a frozen plan, never the study file."""
