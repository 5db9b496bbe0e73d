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
    """Expression of 2,308 genes in four kinds of childhood tumour (Khan et al., 2001).

    The classes are Burkitt lymphoma ("BL"), Ewing sarcoma ("EWS"), neuroblastoma ("NB") and rhabdomyosarcoma ("RMS").
    The data comes with the package, and CREDITS.md beside it gives its source and licence.

    Returns
    -------
    X : ndarray of shape (63, 2308)
        The training samples' log ratios. This and the rest are the fields of a named tuple.
    y : ndarray of shape (63,)
        Their classes.
    X_test : ndarray of shape (20, 2308)
        The test samples.
    y_test : ndarray of shape (20,)
        Their classes.

    Examples
    --------
    >>> from torchsvm.datasets import load_khan
    >>> X, y, X_test, y_test = load_khan()
    >>> X.shape, X_test.shape
    ((63, 2308), (20, 2308))
    >>> sorted(set(y.tolist()))
    ['BL', 'EWS', 'NB', 'RMS']
    """
    with files(__name__).joinpath("khan.npz").open("rb") as file, np.load(file) as stored:
        X = stored["train_thousandths"] / 1000
        X_test = stored["test_thousandths"] / 1000
        return TrainTest(X, stored["train_labels"], X_test, stored["test_labels"])


def make_expression(n_samples: int, n_genes: int, n_classes: int, *, n_test: int = 0, seed: int = 0) -> TrainTest:
    """Synthetic log expression: 40 gene programmes whose activity differs by class, plus baselines and unit noise.

    Parameters
    ----------
    n_samples : int
        The number of training samples.
    n_genes : int
        The number of columns.
    n_classes : int
        The number of classes. Each sample is equally likely to be in any.
    n_test : int, default=0
        The number of test samples, drawn in the same way.
    seed : int, default=0
        Seeds the random numbers. The same arguments give the same data.

    Returns
    -------
    X : ndarray of shape (n_samples, n_genes)
        The training samples, as float32. This and the rest are the fields of a named tuple.
    y : ndarray of shape (n_samples,)
        Their classes, counted from 0.
    X_test : ndarray of shape (n_test, n_genes)
        The test samples.
    y_test : ndarray of shape (n_test,)
        Their classes.

    Examples
    --------
    >>> from torchsvm.datasets import make_expression
    >>> X, y, X_test, y_test = make_expression(100, 500, 3, n_test=20)
    >>> X.shape, X_test.shape, X.dtype.name
    ((100, 500), (20, 500), 'float32')
    """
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
    """Synthetic single cells: sparse log(1 + counts), of which about a tenth are not 0.

    The counts are Poisson. Each type has its own marker genes, and each cell its own sequencing depth.

    Parameters
    ----------
    n_cells : int
        The number of training cells.
    n_genes : int
        The number of columns.
    n_types : int
        The number of cell types. They differ in frequency.
    n_test : int, default=0
        The number of test samples, drawn in the same way.
    seed : int, default=0
        Seeds the random numbers. The same arguments give the same data.

    Returns
    -------
    X : scipy.sparse.csr_matrix of shape (n_cells, n_genes)
        The training cells. This and the rest are the fields of a named tuple.
    y : ndarray of shape (n_cells,)
        Their types, counted from 0.
    X_test : scipy.sparse.csr_matrix of shape (n_test, n_genes)
        The test cells.
    y_test : ndarray of shape (n_test,)
        Their types.

    Examples
    --------
    >>> from torchsvm.datasets import make_cells
    >>> X, y, X_test, y_test = make_cells(200, 1000, 4)
    >>> X.shape, round(X.nnz / (200 * 1000), 1)
    ((200, 1000), 0.1)
    """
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
    """Random DNA, in which every other sequence has the motif TGACTCATCC at a random place.

    Each base of the motif is written nine times in ten, and is otherwise left random.

    Parameters
    ----------
    n_samples : int
        The number of training sequences.
    length : int
        The number of bases in each, at least 10.
    n_test : int, default=0
        The number of test samples, drawn in the same way.
    seed : int, default=0
        Seeds the random numbers. The same arguments give the same data.

    Returns
    -------
    X : list of n_samples str
        The training sequences. This and the rest are the fields of a named tuple.
    y : ndarray of shape (n_samples,)
        1 for a sequence with the motif, and otherwise 0.
    X_test : list of n_test str
        The test sequences.
    y_test : ndarray of shape (n_test,)
        Their labels.

    Examples
    --------
    >>> from torchsvm.datasets import make_sequences
    >>> X, y, X_test, y_test = make_sequences(4, 50)
    >>> len(X), len(X[0]), y.tolist()
    (4, 50, [0, 1, 0, 1])
    """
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
