"""The report on models of peaks. Its pictures are SVG from the template, so that hundreds of models stay small."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import jinja2
import numpy as np
from matplotlib.path import Path
from numpy.typing import NDArray

from torchsvm.io.files import PathName, writing
from torchsvm.kernels.strings.alphabet import DNA
from torchsvm.report.logo import COLOURS, glyph_of
from torchsvm.report.page import _versions
from torchsvm.sequences.motifs import Motif
from torchsvm.sequences.training import Findings

_COMMANDS = {Path.MOVETO: "M", Path.LINETO: "L", Path.CURVE3: "Q", Path.CURVE4: "C"}
_LEAST_VISIBLE_BITS = 0.02


class Letter(NamedTuple):
    """A letter of a logo. `bottom` and `height` are in bits."""

    base: str
    position: int
    bottom: float
    height: float


def write_peaks_report(
    findings: Mapping[str, Findings], path: PathName, *, warnings: Sequence[str], settings: Mapping[str, Any]
) -> None:
    """One page with each model's AUC, the match of its background, and its logos."""
    loader = jinja2.PackageLoader("torchsvm.report", ".")
    environment = jinja2.Environment(loader=loader, autoescape=True, undefined=jinja2.StrictUndefined)
    page = environment.get_template("peaks.html").render(
        findings=findings,
        warnings=warnings,
        settings=settings,
        outlines={base: _outline(base) for base in DNA},
        colours=COLOURS,
        letters=_letters,
        curves=_curves,
        versions=_versions(),
    )
    with writing(path) as file:
        file.write(page)


def _outline(base: str) -> str:
    """The letter in the unit square, as an SVG path."""
    steps = []
    for points, code in glyph_of(base).iter_segments(simplify=False):
        if code == Path.CLOSEPOLY:
            steps.append("Z")
        else:
            steps.append(_COMMANDS[code] + " ".join(f"{value:.3f}" for value in points))
    return "".join(steps)


def _letters(motif: Motif) -> Iterator[Letter]:
    for position, heights in enumerate(motif.heights):
        bottom = 0.0
        for index in np.argsort(heights):
            if heights[index] >= _LEAST_VISIBLE_BITS:
                yield Letter(DNA[index], position, bottom, heights[index])
            bottom += heights[index]


def _curves(histograms: NDArray[np.int64]) -> list[str]:
    """Each histogram as the points of a line in the unit square."""
    n_bins = histograms.shape[1]
    middles = (np.arange(n_bins) + 0.5) / n_bins
    heights = histograms / histograms.max()
    return [" ".join(f"{x:.3f},{y:.3f}" for x, y in zip(middles, row, strict=True)) for row in heights]
