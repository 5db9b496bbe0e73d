"""Delimited text and spreadsheets, either way round."""

import re
from collections.abc import Collection, Iterable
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
_OF_GENES = re.compile(
    r"(ensembl|entrez|hgnc)?genes?(ids?|names?|symbols?|accession(number)?|description)?|entrez(id)?|\w*symbol"
    r"|probe(set)?(id)?|idref|features?(id)?|(transcript|image)id|accession|(gene)?(length|width)"
)
_OF_SAMPLES = re.compile(r"(sample|patient|cell|subject)s?(ids?|names?|barcodes?)?|barcodes?")
_OF_EITHER = re.compile(r"id|chr(om(osome)?)?|start|end|strand|description")
_GENE_ID = re.compile(r"ENS[A-Z]*[GT]\d{6,}(\.\d+)?|.+_[as]t|ILMN_\d+", re.IGNORECASE)


def read_table(layout: Layout, annotations: Collection[str], decimal: str | None, *, n_leading: int = 0) -> Matrix:
    """Columns of words are no data, and nor are the first `n_leading`, or those named in `annotations`."""
    header = layout.header
    some = [layout.row(line) for line in layout.some_lines()]
    if not some:
        raise ValueError(f"{layout.path} has a header, but no rows.")
    columns = list(zip(*some, strict=True))
    used = [j for j, name in enumerate(header) if name or any(columns[j])]
    set_aside = {name.casefold() for name in (*annotations, *LABEL_NAMES)}
    is_numeric = [False] * len(header)
    for j in used[n_leading:]:
        is_known = header[j].casefold() in set_aside or _says(header[j], _OF_GENES, _OF_SAMPLES, _OF_EITHER)
        is_numeric[j] = not is_known and holds_numbers(columns[j])
    id_column = _id_column(header, columns, is_numeric, [j for j in used if header[j].casefold() not in set_aside])
    if id_column is not None:
        is_numeric[id_column] = False
        is_numeric[used[0]] &= not _numbers_the_rows(header[used[0]], columns[used[0]])
    names = [name for name, own in zip(header, is_numeric, strict=True) if own]
    if not names:
        raise ValueError(
            f"{layout.path} has no column of numbers, only {listed(filter(None, header))}. If it describes the "
            "samples, give it as the labels (--labels)."
        )
    if all(map(is_number, names)) and _are_values(names):
        raise ValueError(f"{layout.path} has no header: its first line holds values. Add one that names the columns.")

    body = read_body(layout, some, is_numeric, decimal)
    text = pd.DataFrame(body.text, columns=[j for j, own in enumerate(is_numeric) if not own])
    if id_column is None:
        ids = range(1, len(text) + 1)
    else:
        ids = text[id_column].replace("", "NA")
    matrix = Matrix(
        "table", body.values, _about_rows(text.drop(columns=[id_column], errors="ignore"), header, ids), named(names)
    )
    matrix.samples = _samples_by_header([header[j] for j in text.columns], matrix)
    if id_column is None:
        matrix.notes.append("The rows have no ids, so they are numbered from 1.")
    if body.worded_rows:
        is_worded = np.isin(np.arange(len(body.values)), list(body.worded_rows))
        for i, cells in body.worded_rows.items():
            matrix.columns[matrix.rows.index[i]] = cells
        matrix.values = matrix.values[~is_worded]
        matrix.rows = matrix.rows[~is_worded]
    matrix.keep_rows(~matrix.rows.index.str.fullmatch("(?i)(grand )?totals?|sum"), "it adds up the other rows")
    is_empty = matrix.rows.index == "NA"
    is_empty[is_empty] = np.isnan(matrix.values[is_empty]).all(1)
    matrix.keep_rows(~is_empty, "it has neither an id nor a value")
    return matrix


def with_sample_names(matrix: Matrix) -> Matrix:
    """featureCounts names each sample by the path of its alignments."""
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
    """Ids that are numbers are whole, and seldom repeat."""
    present = [cell for cell in cells if not is_missing(cell)]
    return not all(map(str.isdigit, present)) or (len(set(present)) < 0.8 * len(present) and "0" in present)


def _id_column(
    header: list[str], columns: list[tuple[str, ...]], is_numeric: list[bool], used: list[int]
) -> int | None:
    """The first that is no description, unless it holds data: then a later one that says that it holds ids, if any."""
    if len(used) > 1 and not is_numeric[used[1]] and _numbers_the_rows(header[used[0]], columns[used[0]]):
        are_ids = _says(header[used[1]], _OF_GENES, _OF_SAMPLES) or len(set(columns[used[1]])) == len(columns[used[1]])
        if are_ids and "descr" not in header[used[1]].lower():
            used = used[1:]
        else:
            used = used
    first = next(
        (j for j in used[:2] if "descr" not in header[j].lower() and (j == used[0] or not is_numeric[j])), None
    )
    if first is None or not (is_numeric[first] and header[first]):
        return next(iter(used), None) if first is None else first
    later = [j for j in used[2:] if _says(header[j], _OF_GENES, _OF_SAMPLES) and not holds_numbers(columns[j])]
    if later and is_numeric[used[1]]:
        return later[0]
    return None if _are_values(columns[first]) else first


def _numbers_the_rows(name: str, cells: tuple[str, ...]) -> bool:
    """As pandas and R do unless they are told not to. Such numbers would match any other file's."""
    return name.lower() in ("", "index", "unnamed: 0", "x") and all(map(str.isdigit, cells))


def _about_rows(text: pd.DataFrame, header: list[str], ids: Iterable[Any]) -> pd.DataFrame:
    """Of columns that share a name, as Affymetrix's calls do, none stays."""
    text = text.set_axis([header[j] for j in text.columns], axis=1).set_index(named(ids).index)
    return text.loc[:, ~text.columns.duplicated(keep=False) & (text.columns != "") & (text != "").any().to_numpy()]


def _samples_by_header(names: list[str], matrix: Matrix) -> str | None:
    """What the words above the ids say, or else the look of the ids themselves."""
    row_ids, column_ids = (
        np.mean([bool(_GENE_ID.fullmatch(name)) for name in side.index[:200]]) > 0.5
        for side in (matrix.rows, matrix.columns)
    )
    if row_ids != column_ids:
        return "columns" if row_ids else "rows"
    of_genes, of_samples = (any(_says(name, kind) for name in names) for kind in (_OF_GENES, _OF_SAMPLES))
    if of_genes == of_samples:
        return None
    return "columns" if of_genes else "rows"
