"""Any saved model's answers for samples that were read from a file."""

import shutil
import warnings
from collections.abc import Iterator
from functools import reduce
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from torchsvm.expression.classifier import ExpressionClassifier
from torchsvm.features.backed import has_backed_rows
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
    probabilities = [table[name].to_numpy() for name in table if name.startswith("p(")]
    if not probabilities:
        raise ValueError("--min-probability needs a model that gives probabilities, and this one gives none.")
    is_sure = reduce(np.maximum, probabilities) >= min_probability
    table = table.copy(deep=False)
    table["prediction"] = table["prediction"].astype(object).where(is_sure, UNASSIGNED)
    return table


def write_annotated(source: Path, samples: Any, table: pd.DataFrame, path: PathName) -> list[str]:
    """Write the data with the table's columns in `.obs`, whole or not at all. Gives the columns that they replaced."""
    if has_backed_rows(samples):
        return _annotate_copy(source, table, path)
    return write_h5ad(whole_data_set(source, samples), table, path)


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

    replaced = []
    for name, values in _as_annotations(table):
        if name in data.obs:
            replaced.append(name)
        data.obs[name] = values
    for annotations in (data.obs, data.var):
        annotations.columns = [str(name).replace("/", "_") for name in annotations]
    with replacing(path) as draft, anndata.settings.override(allow_write_nullable_strings=True):
        data.write_h5ad(draft)
    return replaced


def _annotate_copy(source: Path, table: pd.DataFrame, path: PathName) -> list[str]:
    """The same for an h5ad file that may not fit in memory. It is copied byte for byte, and then added to."""
    import h5py
    from anndata.io import write_elem

    replaced = []
    with replacing(path) as draft:
        shutil.copyfile(source, draft)
        with h5py.File(draft, "r+") as file:
            obs = file["obs"]
            order = [str(name) for name in obs.attrs["column-order"]]
            for name, values in _as_annotations(table):
                if name == obs.attrs["_index"]:
                    raise ValueError(f"The cells' names in {source} are headed {name!r}, which a new column needs.")
                if name in order:
                    replaced.append(name)
                else:
                    order.append(name)
                write_elem(obs, name, values)
            obs.attrs["column-order"] = order
    return replaced


def _as_annotations(table: pd.DataFrame) -> Iterator[tuple[str, Any]]:
    for name, column in table.items():
        heading = name.replace("/", "_")  # In HDF5 a slash would start a group.
        if column.dtype.kind in "biuf":
            yield heading, column.to_numpy()
        else:
            yield heading, pd.Categorical(np.asarray(column.map(str), object))
