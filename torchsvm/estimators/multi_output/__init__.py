"""Many targets at once: `MultiOutputClassifier` and `MultiOutputRegressor`."""
