"""Reads a table's body: the columns of numbers into one array, and the others as text."""

import re
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
import pyarrow
from numpy.typing import NDArray
from pyarrow import csv

from torchsvm.io.layout import Layout
from torchsvm.runtime import spans

MISSING = ("", "NA", "N/A", "#N/A", "NaN", "NULL", "None", "-", ".", "?")
_MISSING = {spelling for word in MISSING for spelling in (word, word.lower(), word.upper())}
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
    """Whether most that are not missing are numbers. The rest will be reported."""
    if _ALL_PLAIN.fullmatch("\n".join(cells)):
        return True
    return sum(1 if is_number(cell) else -1 for cell in cells if not is_missing(cell)) >= 0


def read_body(layout: Layout, some_rows: list[list[str]], is_numeric: list[bool], decimal: str | None) -> Body:
    numeric = np.flatnonzero(is_numeric).tolist()
    textual = np.flatnonzero(np.logical_not(is_numeric)).tolist()
    seen = [row[j] for row in some_rows for j in numeric]
    values = np.empty((len(numeric), len(layout.body))).T
    body = Body(values, np.empty((len(layout.body), len(textual)), object), {})
    mark = decimal or _decimal_mark(layout, seen)
    names = [str(j) for j in range(len(is_numeric))]
    types = {name: pyarrow.float64() if own else pyarrow.string() for name, own in zip(names, is_numeric, strict=True)}
    runs = list(spans(len(layout.body), _BYTES_AT_ONCE // len(layout.body[-1])))
    options = {
        "read_options": csv.ReadOptions(column_names=names, use_threads=len(runs) == 1, block_size=1 << 30),
        "parse_options": csv.ParseOptions(delimiter=layout.separator),
        "convert_options": csv.ConvertOptions(column_types=types, null_values=[*_MISSING], decimal_point=mark or "."),
    }

    def quickly(rows: slice) -> bool:
        try:
            table = csv.read_csv(pyarrow.py_buffer(b"\n".join([*layout.body[rows], b""])), **options)
        except pyarrow.ArrowInvalid:
            return False
        if len(table) != rows.stop - rows.start:
            return False
        [batch] = table.select(numeric).combine_chunks().to_batches()
        values[rows] = batch.to_tensor(null_to_nan=True, row_major=False).to_numpy()
        for k, j in enumerate(textual):
            body.text[rows, k] = [cell.strip() for cell in table[j].to_pylist()]
        return True

    with ThreadPoolExecutor(pyarrow.cpu_count()) as pool:
        left = [rows for rows, is_done in zip(runs, pool.map(quickly, runs), strict=True) if not is_done]
    for rows in left:
        cells = np.array([layout.row(line) for line in layout.body[rows]], object)
        body.text[rows] = cells[:, textual]
        mark = mark or _decimal_mark(layout, cells[:, numeric].ravel())
        for i, row in enumerate(cells, rows.start):
            if holds_numbers(row[numeric]):
                values[i] = [_parsed(layout, row, j, mark or ".") for j in numeric]
            else:
                body.worded_rows[i] = row[numeric].tolist()
    return body


def _decimal_mark(layout: Layout, cells: Collection[str]) -> str | None:
    """None if these cells do not tell."""
    with_comma = [cell for cell in cells if "," in cell and is_number(cell)]
    has_points = any("." in cell and is_number(cell) for cell in cells)
    if not with_comma:
        return "." if has_points else None
    if not all(map(_IN_THOUSANDS.fullmatch, with_comma)):
        return ","
    if has_points or any(cell.count(",") > 1 for cell in with_comma):
        return "."
    if layout.separator == ";":
        return ","
    raise ValueError(
        f"In {layout.path}, {with_comma[0]!r} may have a decimal comma or a separator of thousands. "
        "Say which is the decimal mark: --decimal , or --decimal ."
    )


def _parsed(layout: Layout, row: NDArray, column: int, mark: str) -> float:
    cell = row[column].replace("\u2212", "-")
    if is_missing(cell):
        return np.nan
    if mark == ",":
        plain = cell.translate(str.maketrans(",.", ".,"))
    else:
        plain = cell
    try:
        return float(plain.replace(",", "") if _IN_THOUSANDS.fullmatch(plain) else plain)
    except ValueError:
        where = f"row {next(filter(None, row))[:40]!r}, column {layout.header[column][:40]!r}"
        raise ValueError(f"In {layout.path}, {where} holds {cell[:40]!r}, which is no number.") from None
