"""What the estimators share: reading input, scoring, several classes, and calibration."""
