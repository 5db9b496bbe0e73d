"""Explanations of models on strings, and the scores of variants."""
