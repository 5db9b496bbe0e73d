"""The steps that come before a model in a pipeline: selecting genes, and scaling them."""
