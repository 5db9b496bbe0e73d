"""Small tables of targets."""

import numpy as np
from sklearn.base import is_classifier

from torchsvm import MultiOutputClassifier, MultiOutputRegressor


def samples(n=45, seed=0):
    return np.random.default_rng(seed).normal(size=(n, 5))


def values(X):
    return np.c_[X[:, 0] + np.sin(3 * X[:, 1]), X[:, 1] - X[:, 2], X[:, 3]]


def labels(X):
    """Two targets of two classes, and one of three."""
    return np.c_[values(X)[:, :2] > 0, np.digitize(X[:, 3], [-0.4, 0.4])]


def with_gaps(Y):
    return np.where(np.random.default_rng(2).random(Y.shape) < 0.2, np.nan, Y)


def wrapped(inner):
    return MultiOutputClassifier(inner) if is_classifier(inner) else MultiOutputRegressor(inner)
