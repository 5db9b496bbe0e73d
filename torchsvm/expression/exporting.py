"""A model, and samples for it, in the terms of a program that knows only kernels and coefficients."""

from typing import Any

import numpy as np
from scipy import sparse

from torchsvm.expression.classifier import ExpressionClassifier
from torchsvm.expression.predictions import in_models_order
from torchsvm.features import Samples
from torchsvm.io.models.libsvm import Machines


def as_machines(model: Any, notes: list[str]) -> Machines:
    if not isinstance(model, ExpressionClassifier):
        return Machines.of(model)
    fitted = model._fitted
    classes = getattr(model, "classes_", None)
    if fitted.weights is None or fitted.biases is None:
        machines = Machines.of(fitted.machine)._replace(classes=classes)
    else:  # On all the genes, so that data that needs no transform can be given as it is.
        weights = np.zeros((len(fitted.weights), fitted.n_genes))
        weights[:, fitted.columns] = fitted.weights
        machines = Machines.of_weights(weights, fitted.biases, classes)
    if model.scale_ != "log" or fitted.weights is None:
        notes.append("LIBSVM cannot transform expression as this model does. Let --data write its samples.")
    if classes is None:
        mean, spread = model._target
        return machines._replace(coefficients=spread * machines.coefficients, biases=spread * machines.biases + mean)
    return machines


def inputs_for_libsvm(model: Any, data: Any) -> Any:
    if not isinstance(model, ExpressionClassifier):
        return Samples.of(in_models_order(model, data), numeric=True).data
    fitted = model._fitted
    runs = (values if fitted.weights is not None else fitted.inputs(values) for values, *_ in model._runs(data))
    return sparse.vstack([sparse.csr_array(values) for values in runs], format="csr")
