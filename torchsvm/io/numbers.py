"""Reads a table's body: the columns of numbers into one array, and the others as text."""

import re
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pyarrow
from numpy.typing import NDArray
from pyarrow import csv

from torchsvm.features.names import listed
from torchsvm.io.layout import FORMULA_ERRORS, Layout
from torchsvm.runtime import spans

_MARKS = ("", "NA", "N/A", "<NA>", "NaN", "NULL", "None", "-", "--", "'--", ".", "?", *FORMULA_ERRORS)
# The words of TCGA's and GDC's clinical tables.
_REASONS = ("Not Available", "Not Applicable", "Not Evaluated", "Not Reported", "Unknown", "Discrepancy", "Pending")
_WORDS = (*_MARKS, *(f"[{reason}]" for reason in _REASONS), "Not Reported", "Not Available")
_MISSING = {spelling for word in _WORDS for spelling in (word, word.lower(), word.upper(), word.capitalize())}
_NUMBER = re.compile(r"[-+\u2212]?((\d[\d.,]*|[.,]\d+)(e[-+]?\d+)?|inf(inity)?)", re.IGNORECASE)
_ALL_PLAIN = re.compile(r"(?:-?[0-9][0-9.]*+(?:\n|\Z))*+")
_IN_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?")
_BYTES_AT_ONCE = 1 << 24


class Body(NamedTuple):
    values: NDArray[np.float64]  # (rows, columns of numbers)
    text: NDArray[np.object_]  # (rows, other columns)
    worded_rows: dict[int, list[str]]  # Rows that hold words where the numbers go, as a row of labels does.


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def is_missing(cell: str) -> bool:
    return cell in _MISSING


def holds_numbers(cells: Collection[str]) -> bool:
    """Whether at least half of the cells that are not missing are numbers. Parsing will report the others."""
    if _ALL_PLAIN.fullmatch("\n".join(cells)):  # The usual case takes only one match.
        return True
    present = [cell for cell in cells if not is_missing(cell)]
    return 2 * sum(map(is_number, present)) >= len(present)


def read_columns(layout: Layout, id_column: int, columns: list[int], decimal: str | None) -> tuple[NDArray, NDArray]:
    """The ids (rows,) and the values (rows, columns) of a table whose format says which columns hold them."""
    body = read_body(layout, layout.some_rows(), columns, [id_column], decimal)
    ids = body.text[:, 0]
    for row, cells in body.worded_rows.items():
        raise ValueError(f"In {layout.path}, row {ids[row][:40]!r} holds {listed(cells, 3)} in place of numbers.")
    return ids, body.values


def read_text_columns(layout: Layout, columns: list[int]) -> NDArray[np.object_]:
    """(rows, columns)"""
    return read_body(layout, layout.some_rows(), [], columns, None).text


def read_body(
    layout: Layout, some_rows: list[list[str]], numeric: list[int], textual: list[int], decimal: str | None
) -> Body:
    """Parse these columns in chunks of rows: with Arrow, and cell by cell for any chunk that Arrow refuses.

    Unless `decimal` gives the decimal mark, it is guessed from `some_rows`.
    """
    n_rows = len(layout.body)
    sampled_cells = [row[j] for row in some_rows for j in numeric]
    values = np.empty((len(numeric), n_rows)).T  # Column-major, as Arrow's are.
    text = np.empty((n_rows, len(textual)), object)
    mark = decimal or _decimal_mark(layout, sampled_cells)
    names = [str(j) for j in range(len(layout.header))]
    types = {names[j]: pyarrow.float64() for j in numeric} | {names[j]: pyarrow.string() for j in textual}
    chunks = list(spans(n_rows, _BYTES_AT_ONCE // len(layout.body[-1])))
    options = {
        "read_options": csv.ReadOptions(column_names=names, use_threads=len(chunks) == 1, block_size=1 << 30),
        "parse_options": csv.ParseOptions(delimiter=layout.separator),
    }
    # Arrow indexes the marks of missing values again for each column of each chunk, so it first gets only a few.
    likely_marks = {"", "NA"} | _MISSING.intersection(sampled_cells)

    def parse(rows: slice) -> pyarrow.Table | None:
        buffer = pyarrow.py_buffer(b"\n".join([*layout.body[rows], b""]))
        for marks in (likely_marks, _MISSING):
            conversion = csv.ConvertOptions(
                column_types=types, include_columns=list(types), null_values=list(marks), decimal_point=mark or "."
            )
            with suppress(pyarrow.ArrowInvalid):
                return csv.read_csv(buffer, convert_options=conversion, **options)
        return None

    def read_with_arrow(rows: slice) -> bool:
        """Fill these rows of `values` and `text`, and say whether that worked."""
        table = parse(rows)
        if table is None or len(table) != rows.stop - rows.start:
            return False
        if numeric:
            [batch] = table.select(range(len(numeric))).combine_chunks().to_batches()
            values[rows] = batch.to_tensor(null_to_nan=True, row_major=False).to_numpy()
        for k, j in enumerate(textual):
            text[rows, k] = [cell.strip() for cell in table[names[j]].to_pylist()]
        return True

    with ThreadPoolExecutor(pyarrow.cpu_count()) as pool:
        outcomes = list(pool.map(read_with_arrow, chunks))
    refused = [rows for rows, is_read in zip(chunks, outcomes, strict=True) if not is_read]

    worded_rows = {}
    for rows in refused:
        cells = np.array([layout.row(line) for line in layout.body[rows]], object)
        text[rows] = cells[:, textual]
        mark = mark or _decimal_mark(layout, cells[:, numeric].ravel())
        for i, row in enumerate(cells, rows.start):
            if holds_numbers(row[numeric]):
                values[i] = [_parsed(layout, row, j, mark or ".") for j in numeric]
            else:
                worded_rows[i] = row[numeric].tolist()
    return Body(values, text, worded_rows)


def _decimal_mark(layout: Layout, cells: Collection[str]) -> str | None:
    """The decimal mark that these cells use, or None if none has a point or a comma."""
    with_comma = [cell for cell in cells if "," in cell and is_number(cell)]
    has_points = any("." in cell and is_number(cell) for cell in cells)
    if not with_comma:
        return "." if has_points else None
    if not all(map(_IN_THOUSANDS.fullmatch, with_comma)):
        return ","
    # Every comma could be a separator of thousands.
    if has_points or any(cell.count(",") > 1 for cell in with_comma):
        return "."
    if layout.separator == ";":
        return ","
    raise ValueError(
        f"In {layout.path}, {with_comma[0]!r} may have a decimal comma or a separator of thousands. "
        "Say which is the decimal mark: --decimal , or --decimal ."
    )


def _parsed(layout: Layout, row: NDArray, column: int, mark: str) -> float:
    """One cell as a number. It may have a typographic minus sign, a decimal comma or separators of thousands."""
    cell = row[column].replace("\u2212", "-")
    if is_missing(cell):
        return np.nan
    plain = cell
    if mark == ",":
        plain = plain.translate(str.maketrans(",.", ".,"))
    if _IN_THOUSANDS.fullmatch(plain):
        plain = plain.replace(",", "")
    try:
        return float(plain)
    except ValueError:
        row_name = next(filter(None, row))
        where = f"row {row_name[:40]!r}, column {layout.header[column][:40]!r}"
        raise ValueError(f"In {layout.path}, {where} holds {cell[:40]!r}, which is no number.") from None
