"""Any saved model's answers for samples that were read from a file."""

import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from torchsvm.expression.classifier import ExpressionClassifier
from torchsvm.features.names import listed, positions
from torchsvm.io.files import PathName, replacing

UNASSIGNED = "Unassigned"


def prediction_table(model: Any, data: Any, *, check_scale: bool = True) -> pd.DataFrame:
    """A row for each sample: its `prediction`, any probabilities and, from an expression model, its novelty."""
    if isinstance(model, ExpressionClassifier):
        return model.set_params(check_scale=check_scale)._table(data, warns=True)
    X = in_models_order(model, data)
    predictions = model.predict(X)
    if predictions.ndim == 1:
        columns = {"prediction": predictions}
    else:
        columns = {f"prediction {number}": target for number, target in enumerate(predictions.T, 1)}
    if hasattr(model, "predict_proba") and predictions.ndim == 1:
        for name, probabilities in zip(model.classes_, model.predict_proba(X).T, strict=True):
            columns[f"p({name})"] = probabilities
    return pd.DataFrame(columns, data.obs_names)


def in_models_order(model: Any, data: Any) -> Any:
    """For a plain estimator, which can fill in nothing."""
    if not hasattr(model, "feature_names_in_"):
        return data.X
    columns = positions(model.feature_names_in_, data.var_names)
    absent = model.feature_names_in_[columns < 0]
    if len(absent):
        raise ValueError(f"The data lacks {len(absent):,} of the model's columns: {listed(absent)}.")
    return data[:, columns].to_df()


def with_unassigned(table: pd.DataFrame, min_probability: float) -> pd.DataFrame:
    """The table, with "Unassigned" for each sample whose likeliest class has a lower probability than this."""
    probabilities = table.filter(regex=r"^p\(")
    if probabilities.empty:
        raise ValueError("--min-probability needs a model that gives probabilities, and this one gives none.")
    is_sure = probabilities.max(axis=1) >= min_probability
    return table.assign(prediction=table["prediction"].astype(object).where(is_sure, UNASSIGNED))


def whole_data_set(path: Path, samples: Any) -> Any:
    """All of the h5ad file that `samples` were read from, with its layers and embeddings. Otherwise `samples`."""
    import anndata
    import h5py

    if not path.is_file() or not h5py.is_hdf5(path):
        return samples
    with h5py.File(path) as file:
        if "obs" not in file:
            return samples
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # Reading `samples` has said all there is.
        whole = anndata.read_h5ad(path)
    if whole.n_obs != samples.n_obs:
        return samples
    return whole


def write_h5ad(data: Any, table: pd.DataFrame, path: PathName) -> list[str]:
    """Add the table's columns to the data's `.obs`, and write it whole or not at all. Gives the columns it replaced."""
    import anndata

    table = table.rename(columns=lambda name: name.replace("/", "_"))  # In HDF5 a slash would start a group.
    replaced = [name for name in table if name in data.obs]
    for name, column in table.items():
        if column.dtype.kind in "biuf":
            data.obs[name] = column.to_numpy()
        else:
            data.obs[name] = pd.Categorical(np.asarray(column.map(str), object))
    for annotations in (data.obs, data.var):
        annotations.columns = [str(name).replace("/", "_") for name in annotations]
    with replacing(path) as draft, anndata.settings.override(allow_write_nullable_strings=True):
        data.write_h5ad(draft)
    return replaced
