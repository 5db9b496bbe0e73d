"""Delimited text and spreadsheets: whatever no other format takes."""

from torchsvm.io.expression.matrix import Matrix, named
from torchsvm.io.expression.naming import names_of_alignments
from torchsvm.io.expression.source import Source
from torchsvm.io.expression.tables import read_table
from torchsvm.io.expression.tools import FEATURE_COUNTS, drop_summaries


def recognises(source: Source) -> bool:
    return True


def read(source: Source) -> Matrix:
    matrix = read_table(source.layout, source.options.annotations, source.options.decimal)
    drop_summaries(matrix)
    if FEATURE_COUNTS.wrote(source.layout.header):  # Its samples go by the paths of their alignments.
        paths = matrix.columns.index
        matrix.columns = named(names_of_alignments(list(paths)), file=paths.to_numpy())
        matrix.format = "featureCounts table"
        matrix.samples = "columns"
    return matrix
