"""Counts the work that a GPU would be given, on CPU tensors that pose as CUDA ones."""
