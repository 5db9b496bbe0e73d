"""The pictures of an evaluation. Each draws on the axes that it is given."""

import textwrap
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from numpy.typing import NDArray
from sklearn.metrics import precision_recall_curve, roc_curve

from torchsvm.evaluation.by_target import ByTarget
from torchsvm.evaluation.measures import TITLES
from torchsvm.evaluation.results import Evaluation

_INK = "#0072b2"
_MARK = "#d55e00"
_LONGEST_NAME = 24
_MOST_ANNOTATED = 400  # Cells of a heat map.
_MOST_IN_A_LEGEND = 20
_MOST_NAMED_TARGETS = 25
_PARAMETERS_IN_WORDS = {
    "C": "Cost of a mistake (C)",
    "gamma": "Kernel's gamma",
    "k": "Number of genes",
    "max_depth": "Depth of the trees",
    "n_genes": "Number of genes",
    "n_neighbors": "Number of neighbours",
    "shrinkage": "Shrinkage",
}


def confusion(ax: Axes, result: Evaluation) -> None:
    counts = pd.DataFrame(result.confusion_matrix)
    shares = counts.div(counts.sum(axis=1).clip(lower=1), axis=0)
    texts = counts.map("{:,}".format).replace("0", "")
    _heat_map(ax, shares.rename(index=_short, columns=_short), texts, (0, 1), "Share of the true class")
    ax.set(xlabel="Predicted class", ylabel="True class")


def roc(ax: Axes, result: Evaluation) -> None:
    curves = {name: roc_curve(is_member, scores)[:2] for name, (is_member, scores) in _sides(result).items()}
    _draw_curves(ax, curves, "lower right")
    _diagonal(ax)
    _unit_square(ax, "1 - specificity", "Sensitivity")


def precision_recall(ax: Axes, result: Evaluation) -> None:
    curves = {}
    for name, (is_member, scores) in _sides(result).items():
        precisions, sensitivities, _ = precision_recall_curve(is_member, scores)
        curves[name] = sensitivities, precisions
    _draw_curves(ax, curves, "lower left", drawstyle="steps-post")
    _unit_square(ax, "Sensitivity", "Positive predictive value")


def calibration(ax: Axes, result: Evaluation) -> None:
    """Of the positive class or, with more than two, of whichever class was the most probable."""
    held_out = result.held_out
    assert held_out.probabilities is not None
    if result.positive_code is None:
        probabilities = held_out.probabilities.max(1)
        came_true = held_out.probabilities.argmax(1) == held_out.truth
        titles = ("Probability given to the predicted class", "Share that were right")
    else:
        probabilities = held_out.probabilities[:, result.positive_code]
        came_true = held_out.truth == result.positive_code
        name = _short(result.positive)
        titles = (f"Predicted probability of {name}", f"Observed share of {name}")
    n_bins = int(np.clip(len(probabilities) // 15, 2, 10))
    bins = [rows for rows in np.array_split(np.argsort(probabilities, kind="stable"), n_bins) if len(rows)]
    predicted = [probabilities[rows].mean() for rows in bins]
    observed = [came_true[rows].mean() for rows in bins]
    ax.plot(predicted, observed, "o-", color=_INK, clip_on=False)
    _diagonal(ax)
    _unit_square(ax, *titles)


def predictions(ax: Axes, result: Evaluation) -> None:
    truth = result.held_out.truth
    predicted = result.held_out.predicted
    ax.scatter(truth, predicted, s=12, color=_INK, alpha=0.6, linewidths=0, rasterized=len(truth) > 2000)
    ax.axline((truth.mean(), truth.mean()), slope=1, color="0.6", linewidth=0.8, linestyle="--")
    ax.set(xlabel="True value", ylabel="Predicted value")


def search(ax: Axes, result: Evaluation) -> None:
    """The last parameter runs across, and the others down."""
    table = pd.DataFrame(result.search)
    *down, across, score = table.columns
    phrases = [[_setting_in_words(name, value) for value in table[name]] for name in down]
    rows = pd.Series("", table.index)
    if phrases:
        rows[:] = [textwrap.fill(", ".join(filter(None, row)), 32) for row in zip(*phrases, strict=True)]
    grid = table.pivot_table(score, rows, across, sort=False).rename(columns=_short)
    texts = grid.map("{:.2f}".format).replace("nan", "")
    meaning = "Mean score in the inner folds"
    if "standardize" in down and result.classes is not None:  # An expression model's tuning.
        meaning = "Negative log loss in the inner folds"
    _heat_map(ax, grid, texts, (table[score].min() - 1e-3, table[score].max()), meaning)
    parameter = across.rpartition("__")[2]
    ax.set(xlabel=_PARAMETERS_IN_WORDS.get(parameter, parameter))


def permutations(ax: Axes, result: Evaluation) -> None:
    edges = np.histogram_bin_edges(np.r_[result.permutation_scores, result.observed_score], 25)
    ax.hist(result.permutation_scores, edges.tolist(), color="0.7")
    line = ax.axvline(result.observed_score, color=_MARK)
    ax.legend([line], ["True labels"], fontsize="small")
    ax.set(xlabel="R²" if result.classes is None else "Balanced accuracy", ylabel="Permutations")


def by_target(ax: Axes, result: ByTarget, *, measure: str) -> None:
    """A forest plot, with a colour for each model. The targets are in the order of their best scores."""
    estimates: dict[str, dict[Any, Any]] = {}
    best: dict[Any, float] = {}
    for target, model, evaluation in result.rows:
        if estimate := evaluation.estimates.get(measure):
            estimates.setdefault(model, {})[target] = estimate
            best[target] = max(estimate.value, best.get(target, -np.inf))
    targets = sorted(best, key=best.__getitem__, reverse=True)
    ranks = {target: rank for rank, target in enumerate(targets, 1)}
    points = []
    for number, by_name in enumerate(estimates.values()):
        values, lows, highs = np.array(list(by_name.values())).T
        offset = 0.6 * ((number + 0.5) / len(estimates) - 0.5)
        heights = [ranks[target] + offset for target in by_name]
        ax.hlines(heights, lows, highs, color=f"C{number}", linewidth=0.8, alpha=0.6)
        points += ax.plot(values, heights, "o", color=f"C{number}", markersize=3)
    if len(estimates) > 1:
        ax.legend(points, list(map(_short, estimates)), loc="upper left", fontsize="small")
    ax.set(xlabel=TITLES[measure], ylim=(len(targets) + 0.5, 0.5))
    if len(targets) <= _MOST_NAMED_TARGETS:
        ax.set_yticks(list(ranks.values()), list(map(_short, targets)), fontsize="small")
    else:
        ax.set(ylabel="Target's rank")
    ax.spines[["top", "right"]].set_visible(False)


def _setting_in_words(name: str, value: str) -> str:
    """A parameter's value, which is text, as a phrase. It is empty where the parameter does not apply."""
    parameter = name.rpartition("__")[2]
    if value == "" or (parameter, value) == ("standardize", "None"):
        return ""
    if parameter in ("k", "n_genes"):
        return f"{value} genes"
    if parameter == "standardize":
        return "standardised" if value == "True" else "not standardised"
    return f"{parameter} = {_short(value)}"


def _sides(result: Evaluation) -> dict[str, tuple[NDArray[np.bool_], NDArray[np.float64]]]:
    """The members and the scores of the positive class, or else of every class that has samples."""
    held_out = result.held_out
    names = np.asarray(result.classes)
    if result.positive_code is None:
        codes = np.unique(held_out.truth).tolist()
    else:
        codes = [result.positive_code]
    # An unknown class scores minus infinity, and scikit-learn takes only finite scores.
    ranks = pd.DataFrame(held_out.pooled_scores).rank().to_numpy()
    return {str(names[code]): (held_out.truth == code, ranks[:, code]) for code in codes}


def _draw_curves(ax: Axes, curves: dict[str, tuple], corner: Any, drawstyle: str = "default") -> None:
    colours = colormaps["tab10" if len(curves) <= 10 else "tab20"]
    lines = []
    for number, (x, y) in enumerate(curves.values()):
        lines += ax.plot(x, y, color=colours(number % colours.N), drawstyle=drawstyle, clip_on=False)
    if len(lines) <= _MOST_IN_A_LEGEND:
        ax.legend(lines, list(map(_short, curves)), loc=corner, fontsize="small", ncols=1 + len(lines) // 11)


def _heat_map(ax: Axes, shades: pd.DataFrame, texts: pd.DataFrame, limits: tuple[float, float], meaning: str) -> None:
    lightest, darkest = limits
    values = shades.to_numpy(float)
    image = ax.imshow(values, cmap="Blues", vmin=lightest, vmax=darkest, aspect="auto", interpolation="nearest")
    ax.figure.colorbar(image, ax=ax, label=meaning, aspect=30)
    if shades.size > _MOST_ANNOTATED:
        return
    across = list(shades.columns)
    is_crowded = sum(map(len, across)) > 24
    ax.set_xticks(range(len(across)), across, rotation=90 if is_crowded else 0)
    ax.set_yticks(range(len(shades)), list(shades.index), fontsize="small")
    font_size = "x-small" if len(across) > 6 else "small"
    for (row, column), text in np.ndenumerate(texts.to_numpy()):
        is_dark = values[row, column] > 0.4 * lightest + 0.6 * darkest
        ax.text(column, row, text, ha="center", va="center", color="white" if is_dark else "black", fontsize=font_size)


def _diagonal(ax: Axes) -> None:
    ax.plot([0, 1], [0, 1], color="0.6", linewidth=0.8, linestyle="--")


def _unit_square(ax: Axes, xlabel: str, ylabel: str) -> None:
    ax.set(xlim=(0, 1), ylim=(0, 1), xlabel=xlabel, ylabel=ylabel)
    ax.spines[["top", "right"]].set_visible(False)


def _short(name: object) -> str:
    text = "".join(character if character.isprintable() else " " for character in str(name))
    if len(text) <= _LONGEST_NAME:
        return text
    return text[: _LONGEST_NAME - 1] + "…"
