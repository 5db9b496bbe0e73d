"""`ExpressionClassifier`: scales, gene names, tuning and novelty."""
