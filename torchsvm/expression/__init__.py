"""`ExpressionClassifier`: scales, gene names, tuning, novelty and other cohorts."""
