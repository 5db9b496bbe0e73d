"""A sequence logo of per-base scores."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection
from matplotlib.font_manager import FontProperties
from matplotlib.path import Path
from matplotlib.textpath import TextPath
from numpy.typing import NDArray

from torchsvm.kernels.strings.alphabet import DNA, PROTEIN

COLOURS = {"A": "#009e73", "C": "#0072b2", "G": "#e69f00", "T": "#d55e00", "U": "#d55e00"}
_LETTERS_BY_COUNT = {len(DNA): DNA, len(PROTEIN): PROTEIN}
_LETTER_WIDTH = 0.94  # Of a position.


def plot_logo(scores: Any, *, letters: str | None = None, start: int = 0, ax: Axes | None = None) -> Axes:
    """Draw one sequence's scores as a logo: positive ones stacked above the line, and negative ones below.

    Parameters
    ----------
    scores : array-like of shape (length, n_letters)
        Each letter's height at each position, such as one sequence's `importance_scores`. They must be finite.
    letters : str, default=None
        The letter of each column. None is "ACGT" for 4 columns, and "ACDEFGHIKLMNPQRSTVWY" for 20.
    start : int, default=0
        The number of the first position.
    ax : matplotlib Axes, default=None
        Where to draw. None makes a new figure.

    Returns
    -------
    ax : matplotlib Axes
        The axes that were drawn on.

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> from torchsvm import plot_logo
    >>> scores = [[0, 0, 0, 1.5], [0, -0.4, 1.0, 0], [0.8, 0, 0, 0]]
    >>> ax = plot_logo(scores, start=101, ax=Figure().subplots())
    >>> ax.figure.savefig("logo.svg")
    """
    scores = np.asarray(scores, float)
    letters = letters or _LETTERS_BY_COUNT.get(scores.shape[-1], "")
    if scores.ndim != 2 or scores.shape[1] != len(letters) or not np.isfinite(scores).all():
        raise ValueError(
            f"The scores, of shape {scores.shape}, must be one sequence's, finite, with a column for each of `letters`."
        )
    if ax is None:
        from matplotlib import pyplot

        inches = min(max(len(scores) / 8, 4), 20)
        _, ax = pyplot.subplots(figsize=(inches, 2), layout="constrained")

    glyphs = [glyph_of(letter) for letter in letters]
    palette = _palette(letters)
    paths = []
    colours = []
    for position, heights in enumerate(scores, start):
        top = 0.0
        bottom = 0.0
        for index in np.argsort(np.abs(heights)):  # The smallest letters lie nearest the line.
            height = heights[index]
            if height == 0:
                continue
            if height > 0:
                base = top
                top += height
            else:
                base = bottom
                bottom += height
            corner = (position - _LETTER_WIDTH / 2, base)
            glyph = glyphs[index]
            paths.append(Path(glyph.vertices * np.array([_LETTER_WIDTH, height]) + corner, glyph.codes))
            colours.append(palette[index])
    ax.add_collection(PathCollection(paths, facecolors=colours, linewidths=0, transform=ax.transData))
    ax.axhline(0, color="0.3", linewidth=0.5)
    ax.set(xlim=(start - 0.5, start + len(scores) - 0.5), ylim=_vertical_limits(scores), xlabel="Position")
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def _palette(letters: str) -> list[str]:
    """A colour for each letter: the usual ones for bases, and otherwise matplotlib's cycle."""
    if set(letters) <= set(COLOURS):
        return [COLOURS[letter] for letter in letters]
    return [f"C{index % 10}" for index in range(len(letters))]


def _vertical_limits(scores: NDArray[np.float64]) -> tuple[float, float]:
    """Room for the deepest and the highest stack, and always a little above the line."""
    low = np.minimum(scores, 0).sum(1).min()
    high = np.maximum(scores, 0).sum(1).max()
    if high > 0:
        return 1.05 * low, 1.05 * high
    if low < 0:
        return 1.05 * low, -0.05 * low
    return 0, 1


def glyph_of(letter: str) -> Path:
    """The letter's outline, stretched to fill the unit square."""
    outline = TextPath((0, 0), letter, size=1, prop=FontProperties(family="DejaVu Sans", weight="bold"))
    box = outline.get_extents()
    return Path((outline.vertices - box.p0) / box.size, outline.codes)
