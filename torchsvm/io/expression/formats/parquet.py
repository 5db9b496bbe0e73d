"""Tables in Parquet. They are split into ids, annotations and values as those of text are."""

import numpy as np
import pandas as pd

from torchsvm.io.expression.matrix import Matrix
from torchsvm.io.expression.source import Source
from torchsvm.io.expression.tables import as_matrix, classify_columns
from torchsvm.io.frames import PARQUET_START, read_parquet
from torchsvm.io.layout import evenly_spaced
from torchsvm.io.numbers import Body, is_missing


def recognises(source: Source) -> bool:
    return source.head.startswith(PARQUET_START)


def read(source: Source) -> Matrix:
    table = read_parquet(source.file)
    header = list(table.columns)
    some_rows = _as_text(table.iloc[evenly_spaced(range(len(table)))]).tolist()
    columns = classify_columns(source.file, header, some_rows, source.options.annotations)
    values = _as_numbers(source, table.iloc[:, columns.numeric])
    return as_matrix(header, columns, Body(values, _as_text(table.iloc[:, columns.textual]), {}))


def _as_text(table: pd.DataFrame) -> np.ndarray:
    cells = table.to_numpy(object, copy=True)
    cells[pd.isna(cells)] = ""
    return np.frompyfunc(str, 1, 1)(cells)


def _as_numbers(source: Source, table: pd.DataFrame) -> np.ndarray:
    """Numbers may have been stored as text."""
    try:
        for j, dtype in enumerate(table.dtypes):
            if dtype.kind not in "iuf":
                cells = _as_text(table.iloc[:, [j]]).ravel()
                table.isetitem(j, [np.nan if is_missing(cell) else float(cell) for cell in cells])
        return table.to_numpy(np.float64, na_value=np.nan)
    except ValueError as error:
        raise ValueError(f"{source.file} has a word among its numbers: {error!s:.100}.") from error
