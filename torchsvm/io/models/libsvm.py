"""Writes a fitted model as a file that LIBSVM's svm-predict takes."""

from collections.abc import Iterator
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.base import is_classifier, is_outlier_detector
from sklearn.utils.validation import check_is_fitted

from torchsvm.estimators.base.machine import KernelMachine
from torchsvm.estimators.base.multiclass import OneVsOne
from torchsvm.estimators.fisher import FisherDiscriminant
from torchsvm.estimators.linear.base import LinearModel
from torchsvm.features import Samples
from torchsvm.io.files import PathName, writing
from torchsvm.kernels import RBF, Kernel, Linear, Polynomial, Sigmoid

_KERNELS: dict[type, str] = {Linear: "linear", Polynomial: "polynomial", RBF: "rbf", Sigmoid: "sigmoid"}


class Machines(NamedTuple):
    """A model as LIBSVM sees it: scores(z) = coefficients @ kernel(support, z) + biases.

    `support` is (support, features), `coefficients` (machines, support) and `biases` (machines,). A classifier has
    `classes`, and a machine for each pair of them if `is_by_pair`. Otherwise it has one for each class, or just one.
    """

    kernel: Kernel
    support: Any
    coefficients: NDArray[np.float64]
    biases: NDArray[np.float64]
    classes: NDArray | None = None
    is_by_pair: bool = False
    is_one_class: bool = False

    @classmethod
    def of_weights(cls, weights: Any, biases: NDArray[np.float64], classes: NDArray | None) -> "Machines":
        """A linear model, with each row of `weights` (machines, features) as its machine's only support vector."""
        return cls(Linear(), weights, np.eye(len(biases)), biases, classes)

    @classmethod
    def of(cls, model: Any) -> "Machines":
        """Take a fitted estimator apart, or say why LIBSVM cannot hold it."""
        check_is_fitted(model)
        if isinstance(model, FisherDiscriminant):
            variates = model._expansion
            slopes = model._slopes()
            if type(variates.kernel) in _KERNELS:
                by_class = slopes @ variates.coefficients
                return cls(variates.kernel, variates.support.data, by_class, model.intercept_, model.classes_)
        if isinstance(model, LinearModel):
            return cls.of_weights(*model._parameters(), getattr(model, "classes_", None))
        if not isinstance(model, KernelMachine) or type(model.kernel_) not in _KERNELS:
            raise ValueError("LIBSVM's files hold one model, with a linear, polynomial, RBF or sigmoid kernel.")
        expansion = model._expansion
        calibration = getattr(model, "_calibration", None)
        coefficients = expansion.coefficients.toarray()
        biases = expansion.biases
        if len(biases) > 1 and not is_classifier(model):
            raise ValueError("LIBSVM's files hold one target, and this model has several.")
        is_by_pair = isinstance(getattr(model, "_scheme", None), OneVsOne)
        if is_by_pair and (calibration or model.break_ties):
            raise ValueError("LIBSVM would count votes, which this model does not. Fit it with multiclass='ovr'.")
        if calibration:  # It is linear in the scores, so it folds into the coefficients.
            coefficients = calibration.slopes[:, None] * coefficients
            biases = calibration.slopes * biases + calibration.offsets
        classes = model.classes_ if is_classifier(model) else None
        return cls(
            expansion.kernel,
            expansion.support.data,
            coefficients,
            biases,
            classes,
            is_by_pair,
            is_outlier_detector(model),
        )


def libsvm_labels(classes: NDArray) -> list[int]:
    """LIBSVM's classes are whole numbers: the model's own if they are such, and otherwise their places from 0."""
    is_whole = classes.dtype.kind in "iuf" and np.all((classes == classes.round()) & (np.abs(classes) < 2**31))
    if is_whole:
        return classes.astype(int).tolist()
    return list(range(len(classes)))


def write_libsvm(model: Any, path: PathName) -> None:
    """Write a fitted model as a LIBSVM model file, from which svm-predict gives the same predictions.

    Column j of X is LIBSVM's index j + 1. Classes that are not whole numbers become 0, 1 and so on, in the order of
    `classes_`.

    Parameters
    ----------
    model : estimator
        A fitted linear model, or a kernel model with a linear, polynomial, RBF or sigmoid kernel. A regression must
        have one target. A one-vs-one model of three or more classes must have neither `probability` nor `break_ties`,
        since LIBSVM only counts votes.
    path : str or path-like
        The file to write. A name that ends in .gz is compressed.

    Examples
    --------
    >>> from pathlib import Path
    >>> from torchsvm import SVC, write_libsvm
    >>> model = SVC(kernel="linear").fit([[0, 0], [1, 1], [3, 3], [4, 4]], [1, 1, 2, 2])
    >>> write_libsvm(model, "model.libsvm")
    >>> Path("model.libsvm").read_text().splitlines()[:3]
    ['svm_type c_svc', 'kernel_type linear', 'nr_class 2']
    """
    if isinstance(model, Machines):
        machines = model
    else:
        machines = Machines.of(model)
    kernel = machines.kernel
    classes = machines.classes
    if classes is None:
        svm_type = "one_class" if machines.is_one_class else "epsilon_svr"
        blocks = [machines.coefficients]
        biases = machines.biases
    else:
        svm_type = "c_svc"
        blocks, biases = _by_class(machines, len(classes))
    members = [np.flatnonzero(block.any(0)) for block in blocks]  # The support vectors to list under each class.
    sizes = [len(rows) for rows in members]

    header: dict[str, Any] = {"svm_type": svm_type, "kernel_type": _KERNELS[type(kernel)]}
    for name in ("degree", "gamma", "coef0"):
        if hasattr(kernel, name):
            header[name] = getattr(kernel, name)
    header["nr_class"] = max(len(blocks), 2)
    header["total_sv"] = sum(sizes)
    header["rho"] = _joined((-biases).tolist())
    if classes is not None:
        header["label"] = _joined(libsvm_labels(classes))
        header["nr_sv"] = _joined(sizes)
    with writing(path) as file:
        file.writelines(f"{key} {value}\n" for key, value in header.items())
        file.write("SV\n")
        for block, rows in zip(blocks, members, strict=True):
            if len(rows):
                support = Samples.of(machines.support, numeric=True).on_host().data[rows]
                file.writelines(_lines(block[:, rows].T, support))


def write_svmlight(X: Any, labels: Any, path: PathName) -> None:
    """Write samples for svm-predict, at full precision."""
    with writing(path) as file:
        file.writelines(_lines(np.asarray(labels)[:, None], X))


def _by_class(machines: Machines, n_classes: int) -> tuple[list[NDArray], NDArray]:
    """LIBSVM's coefficients, in a block (other classes, support) for each class, and the biases (pairs,).

    LIBSVM votes by pairs of classes. A model with a score for each class becomes the differences of those scores, so
    that the class with the highest score wins all of its votes.
    """
    coefficients = machines.coefficients
    biases = machines.biases
    pairs = list(combinations(range(n_classes), 2))
    blocks = [np.zeros((n_classes - 1, coefficients.shape[1])) for _ in range(n_classes)]
    if machines.is_by_pair:
        for (first, second), terms in zip(pairs, coefficients, strict=True):
            blocks[first][second - 1] = terms.clip(min=0)
            blocks[second][first] = terms.clip(max=0)
        return blocks, biases
    if len(biases) == 1:  # One score is the second class's, against 0 for the first.
        coefficients = np.stack([0 * coefficients[0], coefficients[0]])
        biases = np.r_[0, biases]
    for first, second in pairs:
        blocks[first][second - 1] = coefficients[first]
        blocks[second][first] = -coefficients[second]
    return blocks, np.array([biases[first] - biases[second] for first, second in pairs])


def _lines(leading: NDArray, X: Any) -> Iterator[str]:
    """A line for each row of X: its `leading` numbers (rows, numbers), and then `index:value` for what is not 0."""
    rows = sparse.csr_array(X).sorted_indices()
    for numbers, start, stop in zip(leading.tolist(), rows.indptr[:-1], rows.indptr[1:], strict=True):
        indices = (rows.indices[start:stop] + 1).tolist()
        values = rows.data[start:stop].tolist()
        entries = map("{}:{!r}".format, indices, values)
        yield f"{_joined(numbers)} {' '.join(entries)}\n"


def _joined(numbers: list) -> str:
    return " ".join(map(repr, numbers))
