"""Tunes and fits an expression model on prepared values, and says what came of it."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from torchsvm.estimators.rules import as_rules
from torchsvm.expression import preparation
from torchsvm.expression.cells import Cells
from torchsvm.expression.centroids import ClassSums, class_labels
from torchsvm.expression.choosing import Choice
from torchsvm.expression.fitted import FittedPipeline
from torchsvm.expression.novelty import Novelty

_MOST_RULES_SAID = 60


class Trained(NamedTuple):
    fitted: FittedPipeline
    novelty: Novelty
    device: str


def fit_chosen(choice: Choice, values: Any, inputs: Any, target: NDArray, *, is_C_tuned: bool) -> Trained:
    """Fit what the tuning chose to all the samples. `inputs` are the `values`, with any nodes beside them."""
    candidates = _at_full_size(choice, len(target), is_C_tuned=is_C_tuned)
    pipelines = [choice.search.pipeline(candidate).fit(inputs, target) for candidate in candidates]
    fitted = FittedPipeline.of(pipelines, choice.blend, values, target)
    labels = class_labels(target, has_classes=choice.search.has_classes)
    sums = ClassSums.of(values, labels, labels.max() + 1)
    return Trained(fitted, Novelty.fit(values, labels, sums, choice.splits, choice.held_out), pipelines[0][-1].device_)


def fit_cells(choice: Choice, cells: Cells, values: Any, *, is_C_tuned: bool, verbose: bool) -> Trained:
    """The same for many sparse cells. `values` are theirs as the host has them."""
    members = []
    for candidate in _at_full_size(choice, len(cells.target), is_C_tuned=is_C_tuned):
        narrowing = cells.narrowing(candidate["n_genes"], standardize=candidate["standardize"])
        model = choice.search.estimator(candidate).set_params(verbose=verbose)
        members.append((narrowing, model.fit(cells.shared(narrowing.of(cells.values)), cells.target)))
    fitted = FittedPipeline.of_linear(members, choice.blend, np.sqrt(cells.sums.moments()[1]))
    labels = class_labels(cells.target, has_classes=cells.has_classes)
    return Trained(fitted, Novelty.fit(values, labels, cells.sums, choice.splits, choice.held_out), model.device_)


def _at_full_size(choice: Choice, n_samples: int, *, is_C_tuned: bool) -> list[dict[str, Any]]:
    """The chosen candidates, with the same penalty a sample as in the subsample that they were tuned on."""
    if not is_C_tuned or "C" not in choice.members[0]:
        return choice.members
    share = min(preparation.MOST_SAMPLES / n_samples, 1)
    return [candidate | {"C": candidate["C"] * share} for candidate in choice.members]


def described(fitted: FittedPipeline, model: str, names: NDArray, classes: Any) -> list[str]:
    """What is worth saying of this kind of model, once it is fitted."""
    machine = fitted.machine
    if model == "lasso" and fitted.weights is not None:
        return [f"The lasso kept {fitted.weights.any(0).sum():,} genes."]
    if hasattr(machine, "weights_"):
        shares = " and ".join(f"{weight:.2f} for the {name}" for name, weight in machine.weights_.items())
        return [f"The kernels' weights are {shares}."]
    if model == "tree" and len(machine.trees_.nodes) <= _MOST_RULES_SAID:
        rules = as_rules(machine.trees_, names[fitted.columns], classes)
        return [f"The tree's rules, on the transformed values:\n{rules}"]
    return []
