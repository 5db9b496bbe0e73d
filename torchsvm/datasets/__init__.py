"""Data to try things on: one real expression set, and seeded generators of any size."""

from importlib.resources import files
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

__all__ = ["load_khan", "make_cells", "make_expression", "make_sequences"]

_N_PROGRAMMES = 40


class TrainTest(NamedTuple):
    """Training samples and their labels, and then test samples and theirs."""

    X: Any
    y: NDArray
    X_test: Any
    y_test: NDArray


def load_khan() -> TrainTest:
    """Four childhood tumours (Khan et al., 2001): 63 and 20 samples of 2,308 genes' log ratios. See CREDITS.md."""
    with files(__name__).joinpath("khan.npz").open("rb") as file, np.load(file) as stored:
        X = stored["train_thousandths"] / 1000
        X_test = stored["test_thousandths"] / 1000
        return TrainTest(X, stored["train_labels"], X_test, stored["test_labels"])


def make_expression(n_samples: int, n_genes: int, n_classes: int, *, n_test: int = 0, seed: int = 0) -> TrainTest:
    """Synthetic float32 log expression: gene programmes whose activity differs by class, baselines, and unit noise."""
    random = np.random.default_rng(seed)
    n = n_samples + n_test
    y = random.integers(n_classes, size=n)
    loadings = random.normal(size=(_N_PROGRAMMES, n_genes))
    loadings *= random.random(loadings.shape) < 0.1  # A programme drives a tenth of the genes.
    class_means = 0.35 * random.normal(size=(n_classes, _N_PROGRAMMES))
    activity = class_means[y] + random.normal(size=(n, _N_PROGRAMMES))
    X = random.standard_normal((n, n_genes), dtype=np.float32)
    X += activity.astype(np.float32) @ (loadings / 2).astype(np.float32)
    X += random.gamma(4, 2, size=n_genes).astype(np.float32)
    return TrainTest(X[:n_samples], y[:n_samples], X[n_samples:], y[n_samples:])


def make_cells(n_cells: int, n_genes: int, n_types: int, *, n_test: int = 0, seed: int = 0) -> TrainTest:
    """Synthetic single cells, about a tenth filled: sparse log(1 + counts), with markers and a depth for each cell."""
    random = np.random.default_rng(seed)
    n = n_cells + n_test
    y = random.choice(n_types, size=n, p=random.dirichlet(np.full(n_types, 4.0)))
    markers = random.normal(0, 0.8, (n_types, n_genes)) * (random.random((n_types, n_genes)) < 0.05)
    rates = np.exp(random.normal(-3, 1.4, n_genes) + markers)
    depths = random.lognormal(0, 0.3, (n, 1))
    batches = np.array_split(np.arange(n), 1 + n * n_genes // 10_000_000)  # Only one is dense at a time.
    counts = [sparse.csr_matrix(random.poisson(depths[rows] * rates[y[rows]])) for rows in batches]
    X = sparse.vstack(counts).log1p()
    return TrainTest(X[:n_cells], y[:n_cells], X[n_cells:], y[n_cells:])


def make_sequences(n_samples: int, length: int, *, n_test: int = 0, seed: int = 0) -> TrainTest:
    """Random DNA. Every other sequence has a motif somewhere, in which each base is right nine times in ten."""
    random = np.random.default_rng(seed)
    y = np.arange(n_samples + n_test) % 2
    bases = random.integers(4, size=(len(y), length), dtype=np.uint8)
    motif = np.array([3, 2, 0, 1, 3, 1, 0, 3, 1, 1])  # TGACTCATCC
    rows = np.flatnonzero(y)[:, None]
    starts = random.integers(length - len(motif) + 1, size=rows.shape)
    columns = starts + np.arange(len(motif))
    bases[rows, columns] = np.where(random.random(columns.shape) < 0.9, motif, bases[rows, columns])
    letters = np.frombuffer(b"ACGT", np.uint8)[bases]
    X = [row.tobytes().decode() for row in letters]
    return TrainTest(X[:n_samples], y[:n_samples], X[n_samples:], y[n_samples:])
