"""Classifiers' decision regions in two dimensions."""

import math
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
    """Draw classifiers' decision regions in a plane, with the samples and an SVM's margins and support vectors.

    Each picture is of a copy fitted in that plane, so it shows how a method behaves, and not how well the whole model
    does.

    Parameters
    ----------
    models : classifier, or list or dict of classifiers
        They need not be fitted. Several are drawn side by side, titled by a dict's keys or else by their class names.
    X : array-like, sparse matrix, DataFrame or AnnData of shape (n_samples, n_features)
        The samples.
    y : array-like of shape (n_samples,)
        Their classes. If any model is transductive, unlabelled samples are drawn in grey, and only such models are
        fitted on them.
    genes : sequence of two str or int, default=None
        The two columns that span the plane, by name or position. None is X's two leading principal components, or its
        own columns if it has only two.
    ax : matplotlib Axes, or array-like of them, default=None
        Where to draw, with one for each model. None makes a new figure.

    Returns
    -------
    ax : matplotlib Axes, or ndarray of Axes of shape (n_models,)
        It is an array if `models` is a list or a dict.

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> from torchsvm import SVC, plot_decision_regions
    >>> X = [[0, 0], [1, 0], [0, 1], [3, 3], [2, 3], [3, 2]]
    >>> y = ["ALL", "ALL", "ALL", "AML", "AML", "AML"]
    >>> models = {"linear": SVC(kernel="linear"), "RBF": SVC()}
    >>> axes = plot_decision_regions(models, X, y, ax=Figure().subplots(1, 2))
    >>> [ax.get_title() for ax in axes]
    ['linear', 'RBF']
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
    labels = np.full(len(plane), -1)  # Each sample's position in `classes`, or -1 if it is unlabelled.
    labels[is_known] = codes
    if ax is None:
        axes = _new_axes(len(by_title))
    else:
        axes = np.ravel(ax)
    if len(axes) != len(by_title):
        raise ValueError(f"There are {len(by_title)} classifiers, but {len(axes)} axes.")

    colours = _colours(len(classes))
    for panel, (title, model) in zip(axes, by_title.items(), strict=True):
        if is_transductive(model):
            rows = np.arange(len(plane))
            targets = y
        else:
            rows = np.flatnonzero(is_known)
            targets = labels_of(y, rows)
        fitted = clone(model).fit(plane[rows], targets)
        _draw_regions(panel, fitted, plane, classes, colours)
        _draw_samples(panel, plane, labels, colours, rows[_support(fitted)])
        panel.set_title(str(title), parse_math=False)  # A name may hold a "$".
        panel.set_xlabel(str(names[0]), parse_math=False)
        panel.set_ylabel(str(names[1]), parse_math=False)
    _draw_legend(axes[0], classes, colours)
    if isinstance(models, Mapping | list | tuple):
        return axes
    return axes[0]


def _plane(X: Any, genes: Sequence[Any] | None) -> tuple[NDArray[np.float64], list[Any]]:
    """The samples' coordinates (samples, 2), and the names of the two axes."""
    samples = Samples.of(X, numeric=genes is None or is_anndata(X)).on_host()
    if genes is None and samples.width > 2:
        return _principal_components(samples)
    columns = slice(None) if genes is None else genes
    positions = np.atleast_1d(column_positions(columns, samples, as_matrix=True))
    if len(positions) != 2:
        raise ValueError(f"A plot needs two genes, not {len(positions)}.")
    chosen = samples.select(positions)
    values = Samples.of(chosen.data, numeric=True).on_host().data
    if sparse.issparse(values):
        values = values.toarray()
    if chosen.column_names is None:
        names = [f"x[{j}]" for j in positions]
    else:
        names = list(chosen.column_names)
    return np.asarray(values, float), names


def _principal_components(samples: Samples) -> tuple[NDArray[np.float64], list[Any]]:
    _ = samples.features  # If there is a NaN this says where, which PCA's error would not.
    solver = "arpack" if sparse.issparse(samples.data) else "auto"
    pca = PCA(2, svd_solver=solver, random_state=0)
    plane = pca.fit_transform(samples.data).astype(float)
    names = [f"Component {k} ({share:.0%})" for k, share in enumerate(pca.explained_variance_ratio_, 1)]
    return plane, names


def _colours(n_classes: int) -> Any:
    """A colour for each class."""
    if n_classes <= len(_COLOURS):
        return _COLOURS[:n_classes]
    return colormaps["tab20"](np.arange(n_classes) % 20)


def _new_axes(count: int) -> NDArray:
    from matplotlib import pyplot

    n_rows = math.ceil(count / _MOST_IN_A_ROW)
    n_columns = min(count, _MOST_IN_A_ROW)
    figure = pyplot.figure(figsize=(3.6 * n_columns + 0.4, 3.5 * n_rows), layout="constrained")
    return np.array([figure.add_subplot(n_rows, n_columns, k + 1) for k in range(count)])


def _support(model: Any) -> Any:
    """The training rows that are support vectors, if the model ends in an SVM, and otherwise none."""
    last = last_step(model)
    if hasattr(last, "n_support_"):
        return getattr(last, "support_", [])
    return []


def _has_margins(model: Any) -> bool:
    """Whether scores of -1 and 1 are an SVM's margins. After calibration they are only log-odds."""
    last = last_step(model)
    is_svm = hasattr(last, "n_support_") or type(last).__name__ == "LinearSVC"
    return is_svm and getattr(last, "_calibration", None) is None


def _draw_regions(ax: Axes, model: Any, plane: NDArray, classes: NDArray, colours: Any) -> None:
    """Shade a grid by the predicted class and, for two classes, draw the boundary and any margins."""
    extent = np.ptp(plane, axis=0)
    padding = 0.08 * np.where(extent > 0, extent, 1)
    ticks = np.linspace(plane.min(0) - padding, plane.max(0) + padding, _RESOLUTION)
    across, up = np.meshgrid(ticks[:, 0], ticks[:, 1])
    grid = np.c_[across.ravel(), up.ravel()]
    predicted = pd.Index(classes).get_indexer(predict(model, [grid])).reshape(across.shape)
    shading: dict = {"cmap": ListedColormap(colours), "vmin": -0.5, "vmax": len(classes) - 0.5}
    ax.pcolormesh(across, up, predicted, alpha=0.16, rasterized=True, **shading)
    if len(classes) == 2 and hasattr(model, "decision_function"):
        if _has_margins(model):
            levels = [-1, 0, 1]
            styles = ["dashed", "solid", "dashed"]
        else:
            levels = [0]
            styles = ["solid"]
        scores = np.asarray(model.decision_function(grid)).reshape(across.shape)
        ax.contour(across, up, scores, levels, colors="0.15", linewidths=1, linestyles=styles)


def _draw_legend(ax: Axes, classes: NDArray, colours: Any) -> None:
    markers = [ax.scatter([], [], color=colour, s=18) for colour in colours]
    legend = ax.legend(markers, list(map(str, classes)), fontsize="small")
    for text in legend.get_texts():
        text.set_parse_math(False)


def _draw_samples(ax: Axes, plane: NDArray, labels: NDArray[np.int64], colours: Any, support: NDArray) -> None:
    """Draw unlabelled samples in grey and the others by class, and ring the rows in `support`."""
    is_known = labels >= 0
    size = np.clip(3000 / np.sum(is_known), 4, 26)
    across, up = plane.T
    ax.scatter(across[~is_known], up[~is_known], s=7, color="0.6", linewidths=0)
    ax.scatter(across[is_known], up[is_known], s=size, color=[colours[k] for k in labels[is_known]], linewidths=0)
    ax.scatter(
        across[support], up[support], s=3 * size, facecolors="none", edgecolors="0.15", linewidths=0.6, label="support"
    )
