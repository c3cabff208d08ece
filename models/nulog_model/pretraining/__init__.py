"""The recipe for the base model. Run it with `python -m nulog_model.pretraining`."""
