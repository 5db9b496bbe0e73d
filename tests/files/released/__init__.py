"""Model files of each format version, which must never be written again, and what their models answered.

`python -m tests.files.released` adds a file of the cases that the current version has none of yet.
"""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.feature_selection import SelectKBest
from sklearn.model_selection import StratifiedShuffleSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler, MinMaxScaler, StandardScaler

import torchsvm as t
from tests.support.reference import blobs
from tests.support.words import strings
from torchsvm.kernels import (
    RBF,
    Diffusion,
    Exponential,
    Forest,
    GappedKmer,
    Linear,
    Mismatch,
    Polynomial,
    RegularizedLaplacian,
    Sigmoid,
    Spectrum,
)

FOLDER = Path(__file__).parent
ANSWERS = FOLDER / "answers.json"  # For each file, its SHA-256 and a `record` of each model.


def cases():
    """Between them they hold every class that a file may."""
    X, codes = blobs(18, 4, 3, spread=2)
    y, dna = np.array(["a", "b", "c"])[codes], strings(18, longest=20)
    frame = pd.DataFrame(X).add_prefix("g")
    algebra = (RBF().on(["g0", "g1"]) * Linear().normalized().on("g2") + 2 * Spectrum(2).on("bases")) ** 2
    edges = pd.DataFrame({"source": range(18), "target": np.arange(1, 19) % 18, "weight": X[:, 0] ** 2})
    networks = {"near": Diffusion(edges).on("node"), "far": RegularizedLaplacian(sparse.eye_array(18, k=3)).on("node")}
    forest = t.RandomForestClassifier(3, random_state=0)
    shuffled = StratifiedShuffleSplit(2, test_size=6, random_state=0)
    return {
        "svc": (t.SVC(probability=True), frame, y),
        "linear": (t.SVC(kernel="linear", multiclass="ovr"), sparse.csr_matrix(X), y),
        "precomputed": (t.NuSVC(kernel="precomputed"), X @ X.T, codes > 0),
        "algebra": (t.SVR(kernel=algebra), frame.assign(bases=dna), X[:, 0]),
        "vectors": (t.NuSVR(kernel=Polynomial(2) + Sigmoid(0.01) + Exponential()), X.astype("f4"), X[:, 0]),
        "one class": (t.OneClassSVM(kernel=Mismatch(3, 1)), np.array(dna), None),
        "gapped": (t.SVC(kernel=GappedKmer(6, 4, 2, "wgkmrbf")), dna, codes % 2),
        "vocabulary": (t.SVC(kernel=Spectrum(13)), pd.Series(dna), codes % 2),
        "linear svc": (t.LinearSVC(class_weight={"a": 2}), X, y),
        "logistic": (t.LogisticRegression(C=3, l1_ratio=0.5), frame, y),
        "kernel logistic": (t.KernelLogisticRegression(), X, codes),
        "low rank": (t.SVC(kernel=RBF().nystroem(5)), X, y),
        "fisher": (t.FisherDiscriminant(), frame, y),
        "kernel fisher": (t.FisherDiscriminant(kernel=Forest(forest)), X, y),
        "neighbours": (t.KNeighborsClassifier(weights="distance"), X, y),
        "tree": (t.DecisionTreeClassifier(random_state=0), frame, y),
        "forest": (forest, X, y),
        "transductive": (t.TransductiveSVC(), X, np.where(np.arange(18) % 3, codes, -1)),
        "fused": (t.MultipleKernelSVC({"genes": RBF().on(slice(4)), **networks}), frame.assign(node=range(18)), y),
        "expression, network": (t.ExpressionClassifier(network=edges, C=1), frame, y),
        "expression, tree": (t.ExpressionClassifier(model="tree"), frame, y),
        "search": (
            t.GridSearchCV(make_pipeline(StandardScaler(), t.SelectGenes(2), t.SVC()), {"svc__C": [1, 9]}, cv=2),
            X,
            y,
        ),
        "expression": (t.ExpressionClassifier(C=10), np.exp(frame + 4), y),
        "expression, kernel": (t.ExpressionClassifier(kernel="rbf", n_genes=3, C=10), np.exp(frame).round(), y),
        "expression, regression": (t.ExpressionClassifier(C=1), frame, X[:, 0]),
        "expression, lasso": (t.ExpressionClassifier(model="lasso", genes=["g0", "g2", "g3"]), frame, y),
        "expression, ranks": (t.ExpressionClassifier(scale="ranks", class_weight="balanced"), frame, y),
        "linear svr": (t.LinearSVR(epsilon=0.1), frame, X[:, 0] + codes),
        "ridge": (t.KernelRidge([0.1, 1], kernel="rbf"), X, X[:, :2] ** 2),
        "ridge, laplacian": (t.KernelRidge(kernel="laplacian"), X, X[:, 0]),
        "many labels": (
            t.MultiOutputClassifier(t.SVC(probability=True, random_state=0)),
            frame,
            pd.DataFrame({"a": codes == 0, "b": codes == 1}).astype(int),
        ),
        "many responses": (t.MultiOutputRegressor(t.SVR()), X, np.where(np.eye(18, 2), np.nan, X[:, :2] ** 2)),
        "many ridges": (t.MultiOutputRegressor(t.KernelRidge(kernel="rbf")), X, X[:, :2] ** 2),
        "scikit-learn's steps": (make_pipeline(MinMaxScaler(), MaxAbsScaler(), SelectKBest(k=3), t.SVC()), frame, y),
        "tables between steps": (
            make_pipeline(StandardScaler().set_output(transform="pandas"), t.LinearSVC()),
            frame,
            y,
        ),
        "search with a splitter": (
            t.GridSearchCV(t.SVC(), {"C": [1, 9]}, cv=shuffled, scoring=["accuracy", "f1_macro"], refit="accuracy"),
            frame,
            y,
        ),
    }


def answers(model, X):
    return np.asarray(getattr(model, "decision_function", getattr(model, "predict_proba", model.predict))(X))


def described(value):
    """A parameter as plain data, which no library's `repr` has a hand in."""
    if hasattr(value, "get_params"):
        return {type(value).__name__: {name: described(each) for name, each in value.get_params(deep=False).items()}}
    if isinstance(value, dict):
        return {str(name): described(each) for name, each in value.items()}
    if isinstance(value, list | tuple):
        return [described(each) for each in value]
    is_plain = value is None or isinstance(value, int | str) or (isinstance(value, float) and value == value)
    return value if is_plain else type(value).__name__


def record(model, X):
    """What has to stay true of a released model."""
    predictions = model.predict(X)
    return {
        "scores": answers(model, X).round(9).tolist(),
        "predictions": (predictions.round(9) if predictions.dtype.kind == "f" else predictions).tolist(),
        "parameters": described(model),
    }
