"""Delimited text and spreadsheets, either way round."""

import re
from collections.abc import Collection, Iterable
from itertools import compress
from pathlib import PurePath
from typing import Any

import numpy as np
import pandas as pd

from torchsvm.features.names import listed
from torchsvm.io.expression.matrix import Matrix, named
from torchsvm.io.layout import Layout
from torchsvm.io.numbers import holds_numbers, is_missing, is_number, read_body

LABEL_NAMES = ("label", "labels", "class", "target", "y")
_PUNCTUATION = re.compile(r"[\W_]")
# Headers, as `plain` leaves them, of columns that identify or describe genes, samples, or either.
_OF_GENES = re.compile(
    r"(ensembl|entrez|hgnc)?genes?(ids?|names?|symbols?|accession(number)?|description)?|entrez(id)?|\w*symbol"
    r"|probe(set)?(id)?|idref|features?(id)?|(transcript|image)id|accession|(gene)?(length|width)"
)
_OF_SAMPLES = re.compile(r"(sample|patient|cell|subject)s?(ids?|names?|barcodes?)?|barcodes?")
_OF_EITHER = re.compile(r"id|chr(om(osome)?)?|start|end|strand|description")
_GENE_ID = re.compile(r"ENS[A-Z]*[GT]\d{6,}(\.\d+)?|.+_[as]t|ILMN_\d+", re.IGNORECASE)


def read_table(layout: Layout, annotations: Collection[str], decimal: str | None, *, n_leading: int = 0) -> Matrix:
    """Split a table into its ids, its annotations and its values.

    Columns of words are not values, and nor are the first `n_leading`, or those named in `annotations`.
    """
    header = layout.header
    some_rows = [layout.row(line) for line in layout.some_lines()]
    if not some_rows:
        raise ValueError(f"{layout.path} has a header, but no rows.")
    is_numeric, id_column = _classify_columns(header, some_rows, annotations, n_leading)
    names = list(compress(header, is_numeric))
    if not names:
        raise ValueError(
            f"{layout.path} has no column of numbers, only {listed(filter(None, header))}. If it describes the "
            "samples, give it as the labels (--labels)."
        )
    if all(map(is_number, names)) and _are_values(names):
        raise ValueError(f"{layout.path} has no header: its first line holds values. Add one that names the columns.")

    body = read_body(layout, some_rows, is_numeric, decimal)
    text = pd.DataFrame(body.text, columns=[j for j in range(len(header)) if not is_numeric[j]])
    if id_column is None:
        ids = range(1, len(text) + 1)
    else:
        ids = text[id_column].replace("", "NA")
    rows = _row_annotations(text.drop(columns=[id_column], errors="ignore"), header, ids)
    matrix = Matrix("table", body.values, rows, named(names))
    matrix.samples = _samples_by_header([header[j] for j in text.columns], matrix)
    if id_column is None:
        matrix.notes.append("The rows have no ids, so they are numbered from 1.")

    if body.worded_rows:  # A row of words annotates the columns.
        is_worded = np.isin(np.arange(len(body.values)), list(body.worded_rows))
        for i, cells in body.worded_rows.items():
            matrix.columns[matrix.rows.index[i]] = cells
        matrix.values = matrix.values[~is_worded]
        matrix.rows = matrix.rows[~is_worded]
    is_total = matrix.rows.index.str.fullmatch("(?i)(grand )?totals?|sum")
    matrix.keep_rows(~is_total, "it adds up the other rows")
    lacks_id = matrix.rows.index == "NA"
    is_empty = np.zeros_like(lacks_id)
    is_empty[lacks_id] = np.isnan(matrix.values[lacks_id]).all(1)
    matrix.keep_rows(~is_empty, "it has neither an id nor a value")
    return matrix


def annotation_names(annotations: Iterable[str]) -> set[str]:
    """The case-folded names of the rows or columns that describe samples: these, and the usual names for labels."""
    return {name.casefold() for name in (*annotations, *LABEL_NAMES)}


def with_sample_names(matrix: Matrix) -> Matrix:
    """Shorten featureCounts' names for the samples, which are the paths of their alignments."""
    stems = pd.Index([re.sub(r"(?i)\.[bs]am$", "", PurePath(path).name) for path in matrix.columns.index])
    if stems.is_unique:
        matrix.columns = named(stems, file=matrix.columns.index.to_numpy())
    matrix.format = "featureCounts table"
    matrix.samples = "columns"
    return matrix


def is_about_genes(name: str) -> bool:
    return _says(name, _OF_GENES)


def is_about_samples(name: str) -> bool:
    return _says(name, _OF_SAMPLES) or name.lower() == "id"


def plain(name: str) -> str:
    """A header as it is matched: in lower case, with its spaces and punctuation taken out."""
    return _PUNCTUATION.sub("", name.lower())


def _says(name: str, *kinds: re.Pattern) -> bool:
    key = plain(name)
    return any(kind.fullmatch(key) for kind in kinds)


def _are_values(cells: Collection[str]) -> bool:
    """Whether these numbers are measurements, and not ids. Ids are whole, and seldom repeat or include 0."""
    present = [cell for cell in cells if not is_missing(cell)]
    if not all(map(str.isdigit, present)):
        return True
    return len(set(present)) < 0.8 * len(present) and "0" in present


def _classify_columns(
    header: list[str], some_rows: list[list[str]], annotations: Collection[str], n_leading: int
) -> tuple[list[bool], int | None]:
    """Whether each column holds values, and which holds the rows' ids, if any does."""
    columns = list(zip(*some_rows, strict=True))
    filled = [j for j, name in enumerate(header) if name or any(columns[j])]
    set_aside = annotation_names(annotations)
    is_numeric = [False] * len(header)
    for j in filled[n_leading:]:
        is_annotation = header[j].casefold() in set_aside or _says(header[j], _OF_GENES, _OF_SAMPLES, _OF_EITHER)
        is_numeric[j] = not is_annotation and holds_numbers(columns[j])
    candidates = [j for j in filled if header[j].casefold() not in set_aside]
    id_column = _id_column(header, columns, is_numeric, candidates)
    if id_column is not None:
        is_numeric[id_column] = False
        first = filled[0]
        if _numbers_the_rows(header[first], columns[first]):
            is_numeric[first] = False
    return is_numeric, id_column


def _id_column(
    header: list[str], columns: list[tuple[str, ...]], is_numeric: list[bool], candidates: list[int]
) -> int | None:
    """The column of the rows' ids, or None. It is the first candidate, unless that is one of the cases below."""
    if not candidates:
        return None

    def is_description(j: int) -> bool:
        return "descr" in header[j].lower()

    def is_headed_as_ids(j: int) -> bool:
        return _says(header[j], _OF_GENES, _OF_SAMPLES)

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
    genes_in_rows = _are_gene_ids(matrix.rows.index)
    genes_in_columns = _are_gene_ids(matrix.columns.index)
    if genes_in_rows == genes_in_columns:
        genes_in_rows = any(_says(name, _OF_GENES) for name in text_headers)
        genes_in_columns = any(_says(name, _OF_SAMPLES) for name in text_headers)
    if genes_in_rows == genes_in_columns:
        return None
    return "columns" if genes_in_rows else "rows"


def _are_gene_ids(ids: pd.Index) -> bool:
    """Whether most of the first 200 are Ensembl's, Affymetrix's or Illumina's."""
    return bool(np.mean([bool(_GENE_ID.fullmatch(name)) for name in ids[:200]]) > 0.5)
