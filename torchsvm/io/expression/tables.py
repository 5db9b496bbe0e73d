"""Splits a table into its ids, its annotations and its values, whichever way round it is."""

import re
from collections.abc import Collection, Iterable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from torchsvm.features.names import listed
from torchsvm.io.expression import headings
from torchsvm.io.expression.headings import annotation_names, is_about_genes, is_about_samples, look_like, plain
from torchsvm.io.expression.matrix import Matrix, named
from torchsvm.io.layout import Layout
from torchsvm.io.numbers import Body, holds_numbers, is_missing, is_number, read_body

_OTHER_CORNERS = re.compile(r"|names?|index|(v|x|column|unnamed)\d*")  # As `plain` leaves them.
_XENAS_CORNERS = ("sample", "samples", "sampleid")


class Columns(NamedTuple):
    """Positions in a table's header."""

    numeric: list[int]
    textual: list[int]
    ids: int | None  # One of `textual`.


def read_table(layout: Layout, annotations: Collection[str], decimal: str | None, *, n_leading: int = 0) -> Matrix:
    """Columns of words are not values, and nor are the first `n_leading`, or those named in `annotations`."""
    some_rows = layout.some_rows()
    columns = classify_columns(layout.path, layout.header, some_rows, annotations, n_leading)
    if _is_first_row(layout.header, some_rows, columns):
        raise ValueError(
            f"{layout.path} has no header: its first line holds values. Add one that names the columns. If those "
            "numbers are names, head the first column 'gene' or 'sample'."
        )
    body = read_body(layout, some_rows, columns.numeric, columns.textual, decimal)
    return as_matrix(layout.header, columns, body)


def as_matrix(header: list[str], columns: Columns, body: Body) -> Matrix:
    id_column = columns.ids
    text = pd.DataFrame(body.text, columns=columns.textual, dtype=object)
    if id_column is None:
        ids = range(1, len(text) + 1)
    else:
        ids = text[id_column].replace("", "NA")
    rows = _row_annotations(text.drop(columns=[id_column], errors="ignore"), header, ids)
    matrix = Matrix("table", body.values, rows, named(header[j] for j in columns.numeric))
    matrix.samples = _samples_by_header([header[j] for j in text.columns if header[j]], matrix)
    if id_column is None:
        matrix.notes.append("The rows have no ids, so they are numbered from 1.")

    if body.worded_rows:  # A row of words annotates the columns.
        is_worded = np.isin(np.arange(len(body.values)), list(body.worded_rows))
        for i, cells in body.worded_rows.items():
            matrix.columns[matrix.rows.index[i]] = cells
        matrix.values = matrix.values[~is_worded]
        matrix.rows = matrix.rows[~is_worded]
    is_total = matrix.rows.index.str.fullmatch(headings.TOTAL)
    matrix.keep_rows(~is_total, "it adds up the other rows")
    lacks_id = matrix.rows.index == "NA"
    is_empty = np.zeros_like(lacks_id)
    is_empty[lacks_id] = np.isnan(matrix.values[lacks_id]).all(1)
    matrix.keep_rows(~is_empty, "it has neither an id nor a value")
    return matrix


def _is_first_row(header: list[str], some_rows: list[list[str]], columns: Columns) -> bool:
    """Whether what was taken for the header is a gene and its values. Samples may also go by numbers."""
    names = [header[j] for j in columns.numeric if not is_missing(header[j])]
    if not names or not all(map(is_number, names)):
        return False
    if _are_values(names):
        return True
    corner = header[columns.ids or 0]
    if headings.is_descriptive(corner) or _OTHER_CORNERS.fullmatch(plain(corner)):
        return False
    # Whole numbers, after a word that may be a heading or a gene.
    if any(map(str.isdigit, corner)) or len(names) < 3:
        return True
    is_numbering = names == [str(number) for number in range(1, len(names) + 1)]
    cells = [row[j] for row in some_rows for j in columns.numeric]
    is_over_fractions = 2 * sum(not cell.isdigit() for cell in cells) > len(cells) and "0" not in names
    return not (is_numbering or is_over_fractions)


def _are_values(cells: Collection[str]) -> bool:
    """Whether these numbers are measurements, and not ids. Ids are whole, and seldom repeat or include 0."""
    present = [cell for cell in cells if not is_missing(cell)]
    if not all(map(str.isdigit, present)):
        return True
    return len(set(present)) < 0.8 * len(present) and "0" in present


def classify_columns(
    path: object, header: list[str], some_rows: list[list[str]], annotations: Collection[str], n_leading: int = 0
) -> Columns:
    """Which columns hold values, and which holds the rows' ids, if any does."""
    if not some_rows:
        raise ValueError(f"{path} has a header, but no rows.")
    columns = list(zip(*some_rows, strict=True))
    filled = [j for j, name in enumerate(header) if name or any(columns[j])]
    set_aside = annotation_names(annotations)
    is_numeric = [False] * len(header)
    for j in filled[n_leading:]:
        is_annotation = header[j].casefold() in set_aside or headings.is_descriptive(header[j])
        is_numeric[j] = not is_annotation and holds_numbers(columns[j])
    candidates = [j for j in filled if header[j].casefold() not in set_aside]
    id_column = _id_column(header, columns, is_numeric, candidates)
    if id_column is not None:
        is_numeric[id_column] = False
        first = filled[0]
        if _numbers_the_rows(header[first], columns[first]):
            is_numeric[first] = False
    if not any(is_numeric):
        raise ValueError(
            f"{path} has no column of numbers, only {listed(filter(None, header))}. If it describes the samples, give "
            "it as the labels (--labels)."
        )
    numeric = np.flatnonzero(is_numeric).tolist()
    textual = np.flatnonzero(np.logical_not(is_numeric)).tolist()
    return Columns(numeric, textual, id_column)


def _id_column(
    header: list[str], columns: list[tuple[str, ...]], is_numeric: list[bool], candidates: list[int]
) -> int | None:
    """The column of the rows' ids, or None. It is the first candidate, unless that is one of the cases below."""
    if not candidates:
        return None

    def is_description(j: int) -> bool:
        return "descr" in header[j].lower()

    def is_headed_as_ids(j: int) -> bool:
        return is_about_genes(header[j]) or is_about_samples(header[j])

    def could_name_rows(j: int) -> bool:
        return not is_numeric[j] and not is_description(j)

    # Row numbers give way to a column of ids beside them.
    if len(candidates) > 1:
        first, second = candidates[:2]
        if _numbers_the_rows(header[first], columns[first]) and could_name_rows(second):
            is_unique = len(set(columns[second])) == len(columns[second])
            if is_headed_as_ids(second) or is_unique:
                candidates = candidates[1:]

    # So does a description.
    first, *others = candidates
    if is_description(first):
        if others and could_name_rows(others[0]):
            return others[0]
        return first
    if not is_numeric[first] or not header[first]:
        return first

    # The table starts with a named column of numbers. They may be values, with the ids further on or absent.
    later = [j for j in others[1:] if is_headed_as_ids(j) and not holds_numbers(columns[j])]
    if later and is_numeric[others[0]]:
        return later[0]
    if _are_values(columns[first]):
        return None
    return first


def _numbers_the_rows(name: str, cells: tuple[str, ...]) -> bool:
    """Whether a column is the row numbers that pandas and R write by default. Those would match any other file's."""
    return name.lower() in ("", "index", "unnamed: 0", "x") and all(map(str.isdigit, cells))


def _row_annotations(text: pd.DataFrame, header: list[str], ids: Iterable[Any]) -> pd.DataFrame:
    """The columns of text, indexed by id, without those that are empty, unnamed, or share a name."""
    text = text.set_axis([header[j] for j in text.columns], axis=1).set_index(named(ids).index)
    shares_name = text.columns.duplicated(keep=False)  # As Affymetrix's calls do.
    has_name = text.columns != ""
    has_content = (text != "").any().to_numpy()
    return text.loc[:, ~shares_name & has_name & has_content]


def _samples_by_header(text_headers: list[str], matrix: Matrix) -> str | None:
    """Where the samples are, by the look of the ids or else by the headers of the columns of text. None if unclear."""
    rows = matrix.rows.index
    columns = matrix.columns.index
    genes_in_rows = look_like(headings.GENE_ID, rows)
    genes_in_columns = look_like(headings.GENE_ID, columns)
    if genes_in_rows == genes_in_columns:
        if len(text_headers) == 1 and plain(text_headers[0]) in _XENAS_CORNERS:
            # Xena's matrices have this word over their genes, to say what the rest of the header is.
            genes_in_rows = look_like(headings.SAMPLE_ID, columns) or look_like(headings.NUMBERED_GENE, rows)
            genes_in_columns = look_like(headings.SAMPLE_ID, rows) or look_like(headings.NUMBERED_GENE, columns)
        else:
            genes_in_rows = any(map(is_about_genes, text_headers))
            genes_in_columns = any(map(is_about_samples, text_headers))
    if genes_in_rows == genes_in_columns:
        return None
    return "columns" if genes_in_rows else "rows"
