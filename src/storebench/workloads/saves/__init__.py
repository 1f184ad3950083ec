"""How a job saves checkpoints: in the background or not, how it commits them, and which stay."""
