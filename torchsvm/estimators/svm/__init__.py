"""The kernel SVMs, which are solved in the dual."""
