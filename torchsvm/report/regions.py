"""Classifiers' decision regions in two dimensions."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from numpy.typing import NDArray
from scipy import sparse
from sklearn.base import clone
from sklearn.decomposition import PCA

from torchsvm.estimators.svm.transductive import is_unlabelled, labels_of
from torchsvm.evaluation.cross_validation import named
from torchsvm.evaluation.permutations import predict
from torchsvm.evaluation.samples import in_order, sample_names
from torchsvm.evaluation.unlabelled import is_transductive, last_step
from torchsvm.features import Samples, is_anndata
from torchsvm.kernels.columns import column_positions
from torchsvm.search.trial import n_rows

_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")
_RESOLUTION = 250
_MOST_IN_A_ROW = 4


def plot_decision_regions(models: Any, X: Any, y: Any, *, genes: Sequence[Any] | None = None, ax: Any = None) -> Any:
    """Draw a classifier's regions, with the samples and an SVM's margins and support vectors. Returns the axes.

    A list or a dict of classifiers is drawn side by side, on an array of axes. The plane is that of two `genes`, by
    name or position, or else of X's leading principal components. Each picture is of a copy fitted in that plane,
    so it shows how a method behaves, and not how well the whole model does.
    """
    by_title = named(models)
    plane, names = _plane(X, genes)
    y = in_order(y, "y", X, sample_names(X, n_rows(X)))
    if any(map(is_transductive, by_title.values())):
        is_known = ~is_unlabelled(y)
    else:
        is_known = np.ones(len(plane), bool)
    if len(y) != len(plane):
        raise ValueError(f"X has {len(plane)} samples, but y has {len(y)}.")
    classes, codes = np.unique(labels_of(y, is_known), return_inverse=True)
    labels = np.full(len(plane), -1)
    labels[is_known] = codes
    if ax is None:
        axes = _new_axes(len(by_title))
    else:
        axes = np.ravel(ax)
    if len(axes) != len(by_title):
        raise ValueError(f"There are {len(by_title)} classifiers, but {len(axes)} axes.")

    colours: Any
    if len(classes) <= len(_COLOURS):
        colours = _COLOURS
    else:
        colours = colormaps["tab20"](np.arange(len(classes)) % 20)
    for own, (title, model) in zip(axes, by_title.items(), strict=True):
        if is_transductive(model):
            rows = np.arange(len(plane))
        else:
            rows = np.flatnonzero(is_known)
        fitted = clone(model).fit(plane[rows], y if is_transductive(model) else labels_of(y, rows))
        _draw_regions(own, fitted, plane, classes, colours)
        _draw_samples(own, plane, labels, colours, rows[getattr(_machine(fitted), "support_", [])])
        for setter, text in ((own.set_title, title), (own.set_xlabel, names[0]), (own.set_ylabel, names[1])):
            setter(str(text), parse_math=False)
    marks = [axes[0].scatter([], [], color=colour, s=18) for colour in colours[: len(classes)]]
    for text in axes[0].legend(marks, list(map(str, classes)), fontsize="small").get_texts():
        text.set_parse_math(False)
    if isinstance(models, Mapping | list | tuple):
        return axes
    return axes[0]


def _plane(X: Any, genes: Sequence[Any] | None) -> tuple[NDArray[np.float64], list[Any]]:
    samples = Samples.of(X, numeric=genes is None or is_anndata(X)).on_host()
    if genes is None and samples.width > 2:
        _ = samples.features  # It locates a NaN.
        components = PCA(2, svd_solver="arpack" if sparse.issparse(samples.data) else "auto", random_state=0)
        plane = components.fit_transform(samples.data).astype(float)
        return plane, [f"Component {k} ({own:.0%})" for k, own in enumerate(components.explained_variance_ratio_, 1)]
    positions = np.atleast_1d(column_positions(slice(None) if genes is None else genes, samples, as_matrix=True))
    if len(positions) != 2:
        raise ValueError(f"A plot needs two genes, not {len(positions)}.")
    chosen = samples.select(positions)
    values = Samples.of(chosen.data, numeric=True).on_host().data
    if chosen.column_names is None:
        names = [f"x[{j}]" for j in positions]
    else:
        names = list(chosen.column_names)
    return np.asarray(values.toarray() if sparse.issparse(values) else values, float), names


def _new_axes(count: int) -> NDArray:
    from matplotlib import pyplot

    n_rows = -(-count // _MOST_IN_A_ROW)
    n_columns = min(count, _MOST_IN_A_ROW)
    figure = pyplot.figure(figsize=(3.6 * n_columns + 0.4, 3.5 * n_rows), layout="constrained")
    return np.array([figure.add_subplot(n_rows, n_columns, k + 1) for k in range(count)])


def _machine(model: Any) -> Any:
    """The SVM that a model ends in, if it does."""
    if hasattr(last := last_step(model), "n_support_"):
        return last
    return None


def _draw_regions(ax: Axes, model: Any, plane: NDArray, classes: NDArray, colours: Any) -> None:
    margins = 0.08 * np.where(np.ptp(plane, axis=0) > 0, np.ptp(plane, axis=0), 1)
    across, up = np.meshgrid(*np.linspace(plane.min(0) - margins, plane.max(0) + margins, _RESOLUTION).T)
    grid = np.c_[across.ravel(), up.ravel()]
    winners = pd.Index(classes).get_indexer(predict(model, [grid])).reshape(across.shape)
    shading: dict = {"cmap": ListedColormap(colours[: len(classes)]), "vmin": -0.5, "vmax": len(classes) - 0.5}
    ax.pcolormesh(across, up, winners, alpha=0.16, rasterized=True, **shading)
    if len(classes) == 2 and hasattr(model, "decision_function"):
        has_margin = hasattr(last := last_step(model), "n_support_") or type(last).__name__ == "LinearSVC"
        is_calibrated = getattr(last, "_calibration", None) is not None  # Then the scores are log-odds.
        levels = [-1, 0, 1] if has_margin and not is_calibrated else [0]
        scores = np.asarray(model.decision_function(grid)).reshape(across.shape)
        styles = ["dashed" if level else "solid" for level in levels]
        ax.contour(across, up, scores, levels, colors="0.15", linewidths=1, linestyles=styles)


def _draw_samples(ax: Axes, plane: NDArray, labels: NDArray[np.int64], colours: Any, support: NDArray) -> None:
    size = np.clip(3000 / np.sum(labels >= 0), 4, 26)
    (across, up) = plane.T
    is_known = labels >= 0
    ax.scatter(across[~is_known], up[~is_known], s=7, color="0.6", linewidths=0)
    ax.scatter(across[is_known], up[is_known], s=size, color=[colours[k] for k in labels[is_known]], linewidths=0)
    ax.scatter(
        across[support], up[support], s=3 * size, facecolors="none", edgecolors="0.15", linewidths=0.6, label="support"
    )
