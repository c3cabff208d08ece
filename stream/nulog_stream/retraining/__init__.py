"""The sample, the trainer, and the model versions that the workers share."""
