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
    preparation = model._preparation
    classes = getattr(model, "classes_", None)
    if fitted.weights is None:
        machines = Machines.of(fitted.machine)._replace(classes=classes)
        offsets = (fitted.offsets + model._prior_shift) / fitted.sharpness
        if np.any(offsets):
            if len(machines.biases) == 1:  # One machine scores for the second class, and against the first.
                offsets = np.diff(offsets) / 2
            machines = machines._replace(biases=machines.biases + offsets)
    else:  # On all the genes, so that data that needs no transform can be given as it is.
        machines = Machines.of_weights(fitted.all_weights, fitted.biases + model._prior_shift, classes)
    if model.scale_ != "log" or preparation.scale.unit or preparation.adjustment or fitted.weights is None:
        notes.append("LIBSVM cannot transform expression as this model does. Let --data write its samples.")
    if classes is None:
        mean, spread = model._target
        return machines._replace(coefficients=spread * machines.coefficients, biases=spread * machines.biases + mean)
    return machines


def inputs_for_libsvm(model: Any, data: Any) -> Any:
    if not isinstance(model, ExpressionClassifier):
        return Samples.of(in_models_order(model, data), numeric=True).data
    fitted = model._fitted
    samples, _ = model._scored(data)  # It refuses whatever `predict` would.
    parts = (part for run in samples.runs() for part in run.in_parts(len(fitted.columns)))
    inputs = sparse.vstack([sparse.csr_array(fitted.inputs(part)) for part in parts], format="csr")
    if fitted.weights is None:
        return inputs
    columns = fitted.columns.astype(inputs.indices.dtype)[inputs.indices]
    return sparse.csr_array((inputs.data, columns, inputs.indptr), shape=(len(samples), fitted.n_genes))
