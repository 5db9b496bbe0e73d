"""`evaluate`: folds, measures, permutations and results."""
