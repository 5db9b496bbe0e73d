"""Any saved model's answers for samples that were read from a file."""

from typing import Any

import pandas as pd

from torchsvm.expression.classifier import ExpressionClassifier
from torchsvm.expression.novelty import warn_of_unusual
from torchsvm.features.names import listed, positions


def prediction_table(model: Any, data: Any, *, check_scale: bool = True) -> pd.DataFrame:
    if isinstance(model, ExpressionClassifier):
        table = model.set_params(check_scale=check_scale).predict_table(data)
        warn_of_unusual(table)
        return table
    X = in_models_order(model, data)
    predictions = model.predict(X)
    if predictions.ndim == 1:
        columns = {"prediction": predictions}
    else:
        columns = {f"prediction {number}": target for number, target in enumerate(predictions.T, 1)}
    if hasattr(model, "predict_proba"):
        columns |= {f"p({name})": own for name, own in zip(model.classes_, model.predict_proba(X).T, strict=True)}
    return pd.DataFrame(columns, data.obs_names)


def in_models_order(model: Any, data: Any) -> Any:
    """For a plain estimator, which can fill in nothing."""
    if not hasattr(model, "feature_names_in_"):
        return data.X
    columns = positions(model.feature_names_in_, data.var_names)
    if len(absent := model.feature_names_in_[columns < 0]):
        raise ValueError(f"The data lacks {len(absent):,} of the model's columns: {listed(absent)}.")
    return data[:, columns].to_df()
