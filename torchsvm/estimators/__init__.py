"""The scikit-learn boundary: validate, convert, delegate."""
