"""The linear models, whose weights are the whole model."""
