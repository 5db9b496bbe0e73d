"""A sequence logo of per-base scores."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection
from matplotlib.font_manager import FontProperties
from matplotlib.path import Path
from matplotlib.textpath import TextPath

from torchsvm.kernels.strings.alphabet import DNA, PROTEIN

_COLOURS = {"A": "#009e73", "C": "#0072b2", "G": "#e69f00", "T": "#d55e00", "U": "#d55e00"}


def plot_logo(scores: Any, *, letters: str | None = None, start: int = 0, ax: Axes | None = None) -> Axes:
    """Draw one sequence's scores (length, letters): positive ones stacked above the line, and negative ones below.

    `letters` names the columns, unless they are DNA's or protein's. The first position is numbered `start`.
    """
    scores = np.asarray(scores, float)
    letters = letters or {len(DNA): DNA, len(PROTEIN): PROTEIN}.get(scores.shape[-1], "")
    if scores.ndim != 2 or scores.shape[1] != len(letters) or not np.isfinite(scores).all():
        raise ValueError(
            f"The scores, of shape {scores.shape}, must be one sequence's, finite, with a column for each of `letters`."
        )
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(figsize=(min(max(len(scores) / 8, 4), 20), 2), layout="constrained")[1]

    glyphs = [_glyph(letter) for letter in letters]
    paths = []
    colours = []
    for position, column in enumerate(scores, start):
        stacked = [0.0, 0.0]  # Below the line, and above it.
        for letter in np.argsort(np.abs(column))[np.sum(column == 0) :]:
            height = column[letter]
            glyph = glyphs[letter]
            corner = (position - 0.47, stacked[int(height > 0)])
            paths.append(Path(glyph.vertices * np.array([0.94, height]) + corner, glyph.codes))
            colours.append(_COLOURS[letters[letter]] if set(letters) <= set(_COLOURS) else f"C{letter % 10}")
            stacked[int(height > 0)] += height
    ax.add_collection(PathCollection(paths, facecolors=colours, linewidths=0, transform=ax.transData))
    ax.axhline(0, color="0.3", linewidth=0.5)
    low = np.minimum(scores, 0).sum(1).min()
    high = np.maximum(scores, 0).sum(1).max()
    ax.set(
        xlim=(start - 0.5, start + len(scores) - 0.5),
        ylim=(1.05 * low, 1.05 * high or -0.05 * low or 1),
        xlabel="Position",
    )
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def _glyph(letter: str) -> Path:
    """The letter's outline, stretched to fill the unit square."""
    outline = TextPath((0, 0), letter, size=1, prop=FontProperties(family="DejaVu Sans", weight="bold"))
    box = outline.get_extents()
    return Path((outline.vertices - box.p0) / box.size, outline.codes)
