"""The HTML report: one file, with no script, that asks for nothing from anywhere."""

import base64
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from io import BytesIO
from typing import Any, NamedTuple

import jinja2
import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

import torchsvm
from torchsvm.evaluation.results import TITLES, Comparison, Evaluation
from torchsvm.io.files import PathName, writing
from torchsvm.report import charts

_TOP_GENES = 20
# A dollar sign in a label is no formula, and the browser's fonts know more alphabets than matplotlib's.
_STYLE: Any = {"text.parse_math": False, "svg.fonttype": "none", "svg.hashsalt": "torchsvm", "font.size": 10}


class Picture(NamedTuple):
    title: str
    caption: str
    source: str


def write_report(
    result: Evaluation | Comparison,
    path: PathName,
    *,
    title: str = "Evaluation",
    notes: Sequence[str] = (),
    warnings: Sequence[str] = (),
) -> None:
    """Write what `evaluate` found. `notes` and `warnings` are shown with it."""
    if isinstance(result, Mapping):
        results = dict(result)
    else:
        results = {"": result}
    loader = jinja2.PackageLoader("torchsvm.report", ".")
    template = jinja2.Environment(loader=loader, autoescape=True, undefined=jinja2.StrictUndefined).get_template(
        "page.html"
    )
    page = template.render(
        title=title,
        version=torchsvm.__version__,
        results=results,
        comparison=result if isinstance(result, Comparison) and len(result) > 1 else None,
        pictures={name: list(_pictures(own)) for name, own in results.items()},
        genes={name: None if own.genes is None else own.genes.head(_TOP_GENES) for name, own in results.items()},
        titles=TITLES,
        notes=notes,
        warnings=[
            *warnings,
            *(f"{name}: " * (len(results) > 1) + each for name, own in results.items() for each in own.cautions),
        ],
    )
    with writing(path) as file:
        file.write(page)


def _pictures(result: Evaluation) -> Iterator[Picture]:
    has_classes = result.classes is not None
    for is_drawn, draw, title, caption in (
        (
            has_classes,
            charts.confusion,
            "Confusion matrix",
            "Held-out predictions, shaded by their share of the true class.",
        ),
        (not has_classes, charts.predictions, "Predictions", "Each was made without its sample."),
        (result.roc_auc is not None, charts.roc, "ROC curves", "Each class against the rest, with the folds pooled."),
        (
            result.log_loss is not None,
            charts.calibration,
            "Calibration",
            "On the diagonal, probabilities mean what they say.",
        ),
        (result.search is not None, charts.search, "Search", "Scores in the inner folds. The best of them flatters."),
        (result.p_value is not None, charts.permutations, "Permutations", "The whole procedure, on shuffled labels."),
    ):
        if is_drawn:
            yield Picture(title, caption, _drawn(draw, result))


def _drawn(draw: Callable[[Axes, Evaluation], None], result: Evaluation) -> str:
    """As an image's address, where nothing can run."""
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = Figure((4.8, 4), layout="constrained")
        svg = BytesIO()
        draw(figure.subplots(), result)
        figure.savefig(svg, format="svg", metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode()
