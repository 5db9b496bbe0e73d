"""Tunes and fits an expression model on prepared values, and says what came of it."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from torchsvm.estimators.rules import as_rules
from torchsvm.expression import tuning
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
    pipelines = []
    for candidate in choice.members:
        final = dict(candidate)
        if is_C_tuned and "C" in final:  # The same penalty a sample as in the subsample that it was tuned on.
            final["C"] *= min(tuning.MOST_SAMPLES / len(target), 1)
        pipelines.append(choice.search.pipeline(final).fit(inputs, target))
    fitted = FittedPipeline.of(pipelines, choice.blend, values, target)
    labels = np.zeros(len(target), int)
    if choice.search.has_classes:
        labels = target
    return Trained(fitted, Novelty.fit(values, labels, choice.splits, choice.held_out), pipelines[0][-1].device_)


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
