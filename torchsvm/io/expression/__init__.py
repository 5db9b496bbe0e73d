"""Expression matrices, and their labels."""
