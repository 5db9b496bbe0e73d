"""The pictures of an evaluation. Each draws on the axes that it is given."""

from itertools import cycle

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from sklearn.metrics import roc_curve

from torchsvm.evaluation.results import Evaluation

_INK, _MARK = "#0072b2", "#d55e00"
_LONGEST_NAME = 24
_MOST_ANNOTATED = 400


def confusion(ax: Axes, result: Evaluation) -> None:
    counts = pd.DataFrame(result.confusion_matrix)
    _heat_map(
        ax, counts.div(counts.sum(axis=1).clip(lower=1), axis=0), counts.map("{:,}".format).replace("0", ""), (0, 1)
    )
    ax.set(xlabel="Predicted", ylabel="True")


def roc(ax: Axes, result: Evaluation) -> None:
    own = result.held_out
    names = list(np.asarray(result.classes))
    assert own.scores is not None
    present = np.unique(own.truth)
    sides = present[1:] if len(names) == 2 else present
    colours = colormaps["tab10" if len(names) <= 10 else "tab20"]
    lines = [
        ax.plot(*roc_curve(own.truth == c, np.nan_to_num(own.scores[:, c]))[:2], color=colours(colour), clip_on=False)[
            0
        ]
        for c, colour in zip(sides, cycle(range(colours.N)))
    ]
    if len(lines) <= 20:
        ax.legend(
            lines, [_short(names[c]) for c in sides], loc="lower right", fontsize="small", ncols=1 + len(lines) // 11
        )
    _unit_square(ax, "False positive rate", "True positive rate")


def calibration(ax: Axes, result: Evaluation) -> None:
    own = result.held_out
    assert own.probabilities is not None
    confidence = own.probabilities.max(1)
    bins = np.array_split(np.argsort(confidence, kind="stable"), int(np.clip(len(confidence) // 15, 2, 10)))
    is_right = own.probabilities.argmax(1) == own.truth
    ax.plot(
        *np.array([(confidence[rows].mean(), is_right[rows].mean()) for rows in bins]).T,
        "o-",
        color=_INK,
        clip_on=False,
    )
    _unit_square(ax, "Probability given to the predicted class", "Share that were right")


def predictions(ax: Axes, result: Evaluation) -> None:
    own = result.held_out
    ax.scatter(own.truth, own.predicted, s=12, color=_INK, alpha=0.6, linewidths=0, rasterized=len(own.truth) > 2000)
    ax.axline((own.truth.mean(),) * 2, slope=1, color="0.6", linewidth=0.8, linestyle="--")
    ax.set(xlabel="True", ylabel="Predicted")


def search(ax: Axes, result: Evaluation) -> None:
    """The last parameter runs across, and the others down."""
    table = pd.DataFrame(result.search)
    *down, across, score = table.columns
    if down:
        rows = table[down].agg(", ".join, axis=1)
    else:
        rows = pd.Series("", table.index)
    grid = table.pivot_table(score, rows, across, sort=False)
    _heat_map(ax, grid, grid.map("{:.3f}".format).replace("nan", ""), (table[score].min() - 1e-3, table[score].max()))
    ax.set(xlabel=across, ylabel=", ".join(down))


def permutations(ax: Axes, result: Evaluation) -> None:
    ax.hist(result.permutation_scores, bins=20, color="0.7")
    line = ax.axvline(result.observed_score, color=_MARK)
    ax.legend([line], ["True labels"], fontsize="small")
    ax.set(xlabel="R²" if result.classes is None else "Balanced accuracy", ylabel="Permutations")


def _heat_map(ax: Axes, shades: pd.DataFrame, texts: pd.DataFrame, limits: tuple[float, float]) -> None:
    ax.imshow(
        shades.to_numpy(float), cmap="Blues", vmin=limits[0], vmax=limits[1], aspect="auto", interpolation="nearest"
    )
    if shades.size > _MOST_ANNOTATED:
        return
    across = list(map(_short, shades.columns))
    is_crowded = sum(map(len, across)) > 30
    ax.set_xticks(range(len(across)), across, rotation=90 * is_crowded)
    ax.set_yticks(range(len(shades)), list(map(_short, shades.index)))
    for (row, column), text in np.ndenumerate(texts.to_numpy()):
        if shades.iat[row, column] > 0.4 * limits[0] + 0.6 * limits[1]:
            colour = "white"
        else:
            colour = "black"
        ax.text(
            column, row, text, ha="center", va="center", color=colour, fontsize="x-small" if len(across) > 8 else None
        )


def _unit_square(ax: Axes, xlabel: str, ylabel: str) -> None:
    ax.plot([0, 1], [0, 1], color="0.6", linewidth=0.8, linestyle="--")
    ax.set(xlim=(0, 1), ylim=(0, 1), xlabel=xlabel, ylabel=ylabel)
    ax.spines[["top", "right"]].set_visible(False)


def _short(name: object) -> str:
    text = "".join(each if each.isprintable() else " " for each in str(name))
    if len(text) <= _LONGEST_NAME:
        return text
    return text[: _LONGEST_NAME - 1] + "…"
