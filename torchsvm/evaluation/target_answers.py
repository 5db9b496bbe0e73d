"""What one fitted model of many targets said of some samples, target by target."""

import warnings
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from torchsvm.estimators.base.warnings import UnusualSampleWarning
from torchsvm.evaluation.answers import Answers
from torchsvm.features import to_numpy


def stand_ins(model: Any, inputs: list[Any], *, with_scores: bool = True) -> list[Any]:
    """For each target, what passes for a model of it alone. In place of samples it takes a position in `inputs`.

    The model answers for all its targets at once, and each stand-in only looks its own answers up.
    """
    classes = getattr(model, "classes_", None)
    methods = ["predict"]
    if with_scores and isinstance(classes, list):
        methods += [name for name in ("predict_proba", "decision_function") if hasattr(model, name)][:1]
    with warnings.catch_warnings(action="ignore", category=UnusualSampleWarning):
        answers = {method: [_by_target(getattr(model, method)(X)) for X in inputs] for method in methods}
    parameters = getattr(model, "best_estimator_", model).get_params()

    found = []
    for position in range(len(answers["predict"][0])):
        stand_in = SimpleNamespace(get_params=parameters.copy, best_params_=getattr(model, "best_params_", None))
        if isinstance(classes, list):
            stand_in.classes_ = classes[position]
        for method, by_input in answers.items():
            setattr(stand_in, method, [by_target[position] for by_target in by_input].__getitem__)
        found.append(stand_in)
    return found


def _by_target(answer: Any) -> list[NDArray]:
    """From a list with an array for each target, or from a table with a column for each."""
    if isinstance(answer, list):
        return [np.asarray(to_numpy(values)) for values in answer]
    table = np.asarray(to_numpy(answer))
    columns = table.reshape(len(table), -1).T
    return [np.array(column.tolist()) if table.dtype == object else column for column in columns]


def on_rows(answers: Answers, rows: NDArray) -> Answers:
    """The answers for some of the samples."""
    names = ("predicted", "scores", "probabilities", "baselines")
    arrays = {name: getattr(answers, name) for name in names}
    return answers._replace(**{name: values[rows] for name, values in arrays.items() if values is not None})


def always(code: int, n_samples: int) -> Answers:
    """The answers of a fold whose training samples were all of one class."""
    return Answers(np.full(n_samples, code), None, None, None, None, None, None)
