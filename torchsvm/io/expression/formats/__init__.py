"""The table of readers. A format is one module, with a function that recognises it by content and one that reads it."""

from typing import Protocol

from torchsvm.io.expression.formats import (
    cell_ranger,
    delimited,
    gctx,
    genepattern,
    geo_series,
    geo_soft,
    h5ad,
    loom,
    matrix_market,
    other_text,
    parquet,
    quantifiers,
    svmlight,
)
from torchsvm.io.expression.matrix import Matrix
from torchsvm.io.expression.source import Source


class Format(Protocol):
    def recognises(self, source: Source) -> bool: ...

    def read(self, source: Source) -> Matrix: ...


# The first that recognises a source reads it. The last takes whatever is left, or says what it seems to be.
_OF_SEVERAL_FILES: tuple[Format, ...] = (matrix_market, quantifiers)
_OF_ONE_FILE: tuple[Format, ...] = (
    h5ad,
    loom,
    gctx,
    cell_ranger,  # It takes any other HDF5 file.
    parquet,
    matrix_market,
    genepattern,  # From here on, a file is read as lines of text.
    geo_soft,
    geo_series,
    svmlight,
    other_text,
    quantifiers,
    delimited,
)


def read_matrix(source: Source) -> Matrix:
    formats = _OF_ONE_FILE if len(source.files) == 1 else _OF_SEVERAL_FILES
    return next(format for format in formats if format.recognises(source)).read(source)
