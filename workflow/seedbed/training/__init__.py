"""The loop around any learner: sampling, evaluation, checkpoints and saving."""
