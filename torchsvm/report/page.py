"""The HTML report: one file, with no script, that asks for nothing from anywhere."""

import base64
import platform
import warnings
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from importlib import metadata
from io import BytesIO
from typing import Any, NamedTuple

import jinja2
import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

import torchsvm
from torchsvm.evaluation.by_target import ByTarget
from torchsvm.evaluation.comparison import Comparison
from torchsvm.evaluation.measures import TITLES
from torchsvm.evaluation.results import Evaluation
from torchsvm.io.files import PathName, writing
from torchsvm.report import charts

_TOP_GENES = 20
_MOST_GROUPS = 1000
_MOST_MEANS = 12  # Classes. With more, the table of genes would be too wide to read.
_COMPARABLE_BETWEEN_TARGETS = ("balanced_accuracy", "roc_auc", "r2")
_LIBRARIES = ("torch", "numpy", "scipy", "scikit-learn", "numba", "pandas")
# A dollar sign in a label is no formula, and the browser's fonts know more alphabets than matplotlib's.
_STYLE: Any = {"text.parse_math": False, "svg.fonttype": "none", "svg.hashsalt": "torchsvm", "font.size": 10}


class Picture(NamedTuple):
    title: str
    caption: str
    source: str


def write_report(
    result: Evaluation | Comparison | ByTarget,
    path: PathName,
    *,
    title: str = "Evaluation",
    notes: Sequence[str] = (),
    warnings: Sequence[str] = (),
    command: str | None = None,
) -> None:
    """Write what `evaluate` found as one HTML page, with its charts, the seed and the libraries' versions.

    Parameters
    ----------
    result : Evaluation, Comparison or ByTarget
        What `torchsvm.evaluate` gave. Many targets get a row each, and `result[target]` has a full report of its own.
    path : str or Path
        The file to write.
    title : str, default="Evaluation"
        The page's heading.
    notes : sequence of str, default=()
        Remarks on the data, which are listed with the result's own.
    warnings : sequence of str, default=()
        Likewise, but shown at the top.
    command : str, default=None
        The command that made the result, to be recorded with it.

    Examples
    --------
    >>> from pathlib import Path
    >>> from torchsvm import SVC, evaluate, write_report
    >>> from torchsvm.datasets import load_khan
    >>> X, y, X_test, y_test = load_khan()
    >>> write_report(evaluate(SVC(kernel="linear"), X, y), "report.html", title="Childhood tumours")
    >>> "Balanced accuracy" in Path("report.html").read_text(encoding="utf-8")
    True
    """
    if isinstance(result, ByTarget):
        content = _content_by_target(result)
    else:
        content = _content(result)
    loader = jinja2.PackageLoader("torchsvm.report", ".")
    environment = jinja2.Environment(loader=loader, autoescape=True, undefined=jinja2.StrictUndefined)
    page = environment.get_template("page.html").render(
        **content,
        title=title,
        titles=TITLES,
        top_genes=_TOP_GENES,
        most_groups=_MOST_GROUPS,
        most_means=_MOST_MEANS,
        notes=[*notes, *result.notes],
        warnings=[*warnings, *result.cautions],
        command=command,
        versions=_versions(),
    )
    with writing(path) as file:
        file.write(page)


def _content(result: Evaluation | Comparison) -> dict[str, Any]:
    models = _by_model(result)
    pictures = {name: list(_pictures(evaluation)) for name, evaluation in models.items()}
    return {"results": models, "pictures": pictures, "targets": None}


def _content_by_target(result: ByTarget) -> dict[str, Any]:
    """`results` is the first target's, and gives the page the models and the settings, which all targets share."""
    caption = "Each target's score and its 95% interval, from the highest score down."
    pictures = [
        Picture(TITLES[measure], caption, _drawn(partial(charts.by_target, measure=measure), result))
        for measure in result.main_measures
        if measure in _COMPARABLE_BETWEEN_TARGETS
    ]
    return {"results": _by_model(next(iter(result.values()))), "pictures": pictures, "targets": result}


def _by_model(result: Evaluation | Comparison) -> Comparison:
    if isinstance(result, Evaluation):
        return Comparison({"": result})
    return result


def _versions() -> dict[str, str]:
    libraries = {name: metadata.version(name) for name in _LIBRARIES}
    return {"torchsvm": torchsvm.__version__, "Python": platform.python_version(), **libraries}


def _pictures(result: Evaluation) -> Iterator[Picture]:
    def picture(draw: Callable[[Axes, Evaluation], None], title: str, caption: str) -> Picture:
        return Picture(title, caption, _drawn(draw, result))

    if result.classes is None:
        yield picture(charts.predictions, "Predictions", "Each was made by a model that had not seen its sample.")
    else:
        yield picture(charts.confusion, "Confusion matrix", "The number of predictions of each kind.")
    if result.roc_auc is not None:
        yield picture(charts.roc, "ROC curves", "A class against the rest, over all predictions.")
        yield picture(charts.precision_recall, "Precision and recall", "The area is the average precision.")
    if result.log_loss is not None:
        yield picture(charts.calibration, "Calibration", "On the diagonal, probabilities mean what they say.")
    if result.search is not None:
        yield picture(charts.search, "Search", "Higher is better. The best is optimistically biased: do not quote it.")
    if result.p_value is not None:
        yield picture(charts.permutations, "Permutations", "The scores that shuffled labels get.")


def _drawn(draw: Callable[[Axes, Any], None], result: Evaluation | ByTarget) -> str:
    """As an image's address, where nothing can run."""
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = Figure((4.8, 4), layout="constrained")
        svg = BytesIO()
        draw(figure.subplots(), result)
        figure.savefig(svg, format="svg", metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode()
