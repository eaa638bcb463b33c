"""From stored runs to tidy frames of estimates and intervals. No plotting."""
