"""The data format of LIBSVM and SVMlight: a label, and then `index:value` for what is not 0."""

import re
from io import BytesIO

import numpy as np
from sklearn.datasets import load_svmlight_file

from torchsvm.io.expression.matrix import Matrix, named
from torchsvm.io.expression.source import Source
from torchsvm.io.limits import MOST_COLUMNS

_LINE = re.compile(rb"\s*[-+]?[\d.eE+-]+\s+(qid:\d+\s+)?\d+:")


def recognises(source: Source) -> bool:
    return any(_LINE.match(line) for line in source.lines[:10])


def read(source: Source) -> Matrix:
    """Columns are named by their index. Those of `genes` that the file never mentions are 0, and not absent."""
    try:
        values, labels = load_svmlight_file(BytesIO(b"\n".join(source.lines)), zero_based=True)
    except (ValueError, OverflowError) as error:
        raise ValueError(
            f"{source.file} starts as an svmlight file, but does not go on as one: {error!s:.200}"
        ) from error
    expected = [int(name) for name in source.options.genes if name.isdigit()]
    first = int(min([1, *expected, values.indices.min(initial=1)]))  # Indices start at 1, unless 0 is used.
    width = max([values.shape[1] - 1, *expected]) + 1
    if width > MOST_COLUMNS:
        raise ValueError(f"{source.file} has the index {width - 1:,}, and the limit is {MOST_COLUMNS:,}.")
    values.resize(len(labels), width)
    if np.array_equal(labels, labels.round()):
        labels = labels.astype(int)
    rows = named(range(1, len(labels) + 1), label=labels)
    columns = named(range(first, width))
    return Matrix("svmlight file", values[:, first:], rows, columns, samples="rows")
