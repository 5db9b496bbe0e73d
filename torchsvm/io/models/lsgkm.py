"""LS-GKM's model files: lines of `key value`, then `SV`, then a coefficient and a sequence on each line."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import is_classifier
from sklearn.utils.validation import check_is_fitted

from torchsvm.estimators.base.machine import KernelMachine
from torchsvm.estimators.svm.svc import SVC
from torchsvm.estimators.svm.svr import SVR
from torchsvm.features import Samples
from torchsvm.io.files import PathName, reading, writing
from torchsvm.kernels import GappedKmer

LONGEST_WORD = 12
# For each of the file's keys, GappedKmer's parameter and the function that parses its value.
_KERNEL_KEYS: dict[str, tuple[str, Any]] = {
    "kernel_type": ("kernel_type", str),
    "L": ("l", int),
    "k": ("k", int),
    "d": ("d", int),
    "norc": ("both_strands", lambda value: not int(value)),
    "gamma": ("gamma", float),
    "M": ("M", int),
    "H": ("H", float),
}
_NEEDED = ("svm_type", "kernel_type", "L", "k", "d", "total_sv", "rho")
_KEYS = {*_KERNEL_KEYS, *_NEEDED, "nr_class", "label", "nr_sv"}


def read_lsgkm(path: PathName) -> SVC | SVR:
    r"""Read one of LS-GKM's model files as a fitted estimator.

    Parameters
    ----------
    path : str or path-like
        The file, plain or compressed, as gkmtrain, gkmtrain-svr or `write_lsgkm` wrote it.

    Returns
    -------
    model : SVC or SVR
        A fitted model with a `GappedKmer` kernel. A classifier's classes are -1 and 1. Like LS-GKM, the model reads
        any unknown letter as A.

    Examples
    --------
    >>> from pathlib import Path
    >>> from torchsvm import read_lsgkm
    >>> header = "svm_type c_svc\nkernel_type gkm_cnt\nL 6\nk 4\nd 2\ntotal_sv 2\nrho 0\n"
    >>> _ = Path("model.txt").write_text(header + "SV\n1 TGACTCAT\n-1 CCCCGGGG\n")
    >>> read_lsgkm("model.txt").predict(["ATGACTCATT", "ACCCCGGGGT"]).tolist()
    [1, -1]
    """
    with reading(path) as file:
        lines = ((number, words) for number, words in enumerate(map(str.split, file), 1) if words)
        try:
            header = _header(lines)
            coefficients, sequences = _support(lines, int(header["total_sv"]))
            return _model(header, coefficients, sequences)
        except ValueError as error:
            raise ValueError(f"{path} is not a usable LS-GKM model: {error!s:.200}") from error


def write_lsgkm(model: KernelMachine, path: PathName) -> None:
    """Write a fitted model as one of LS-GKM's model files, for gkmpredict and gkmexplain.

    Parameters
    ----------
    model : estimator
        A fitted two-class or regression model, with a `GappedKmer` kernel whose `l` is at most 12. If its support
        sequences hold letters other than A, C, G and T, the kernel must have `unknown="A"`, as LS-GKM reads them so.
    path : str or path-like
        The file to write. A name that ends in .gz is compressed.

    Examples
    --------
    >>> from torchsvm import SVC, read_lsgkm, write_lsgkm
    >>> from torchsvm.kernels import GappedKmer
    >>> sequences = ["ATGACTCATT", "CTGACTCAGG", "ACCCCGGGGT", "TTCCCGGGAA"]
    >>> model = SVC(kernel=GappedKmer(l=6, k=4, d=2)).fit(sequences, [1, 1, -1, -1])
    >>> write_lsgkm(model, "model.txt.gz")
    >>> read_lsgkm("model.txt.gz").predict(sequences).tolist()
    [1, 1, -1, -1]
    """
    check_is_fitted(model)
    kernel = getattr(model, "kernel_", None)
    expansion = getattr(model, "_expansion", None)
    if not isinstance(kernel, GappedKmer) or kernel.l > LONGEST_WORD or expansion is None or len(expansion.biases) > 1:
        raise ValueError(f"LS-GKM's files hold one machine, with a GappedKmer kernel of l up to {LONGEST_WORD}.")
    text = expansion.support.text
    if kernel.unknown == "skip" and set(text.characters) - set("ACGTacgt"):
        raise ValueError(
            "Some support sequences hold letters other than A, C, G and T. LS-GKM would read those as A, and give "
            "other scores. Fit with GappedKmer(unknown='A')."
        )
    coefficients = expansion.coefficients.toarray()[0]
    variant = kernel.variant
    header: dict[str, Any] = {
        "svm_type": "c_svc" if is_classifier(model) else "epsilon_svr",
        "kernel_type": variant.name,
        "L": kernel.l,
        "k": kernel.k,
        "d": kernel.d,
        "norc": int(not kernel.both_strands),
    }
    if variant.is_rbf:
        header["gamma"] = _number(kernel.gamma)
    if variant.is_centred:
        header["M"] = kernel.M
        header["H"] = _number(kernel.H)
    header["nr_class"] = 2
    header["total_sv"] = len(coefficients)
    header["rho"] = _number(-expansion.biases[0])

    # The support vectors go in the order of training, with a classifier's positives first.
    order = np.argsort(expansion.support.row_numbers, kind="stable")
    if is_classifier(model):
        order = order[np.argsort(coefficients[order] < 0, kind="stable")]
        header["label"] = "1 -1"
        header["nr_sv"] = f"{np.sum(coefficients >= 0)} {np.sum(coefficients < 0)}"
    with writing(path) as file:
        file.writelines(f"{key} {value}\n" for key, value in header.items())
        file.write("SV\n")
        file.writelines(f"{_number(coefficients[i])} {text.strings[i]}\n" for i in order)


def _number(value: float) -> str:
    return f"{value:.16g}"


def _header(lines: Iterator[tuple[int, list[str]]]) -> dict[str, str]:
    """Consume the numbered lines up to and including `SV`, and give each key's value."""
    header = {}
    for number, (key, *values) in lines:
        if key == "SV":
            break
        if key not in _KEYS:
            raise ValueError(f"line {number} starts with {key[:30]!r}, which is none of its keys.")
        header[key] = " ".join(values)
    missing = [key for key in _NEEDED if key not in header]
    if missing:
        raise ValueError(f"it lacks the lines {', '.join(missing)}.")
    return header


def _support(lines: Iterator[tuple[int, list[str]]], expected: int) -> tuple[NDArray[np.float64], list[str]]:
    """The coefficients and the sequences on the remaining lines."""
    coefficients = []
    sequences = []
    for number, words in lines:
        if len(words) != 2:
            raise ValueError(f"line {number} must hold a coefficient and a sequence.")
        coefficients.append(float(words[0]))
        sequences.append(words[1])
    if len(sequences) != expected:
        raise ValueError(f"it announces {expected:,} support vectors, but holds {len(sequences):,}.")
    return np.array(coefficients), sequences


def _model(header: dict[str, str], coefficients: NDArray[np.float64], sequences: list[str]) -> SVC | SVR:
    kind = {"c_svc": SVC, "epsilon_svr": SVR}.get(header["svm_type"])
    rho = float(header["rho"])
    if kind is None:
        raise ValueError(f"svm_type is {header['svm_type']!r}, and not c_svc or epsilon_svr.")
    if not (math.isfinite(rho) and np.isfinite(coefficients).all()):
        raise ValueError("it holds NaN. LS-GKM writes that when a training sequence is shorter than L.")
    parameters = {name: parse(header[key]) for key, (name, parse) in _KERNEL_KEYS.items() if key in header}
    model = kind(kernel=GappedKmer(**parameters, unknown="A"))
    sign = -1 if header.get("label") == "-1 1" else 1  # In the file, a positive score means the first label.
    model._adopt(Samples(sequences, np.arange(len(sequences))), sign * coefficients, -sign * rho)
    return model
