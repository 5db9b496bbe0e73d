"""Writes tables, escaping any cell that a spreadsheet would run as a formula."""

from typing import Any

import pandas as pd

from torchsvm.io.files import PathName, writing_or_printing
from torchsvm.io.numbers import is_number
from torchsvm.runtime import spans

_CELLS_AT_ONCE = 1 << 20


def write_table(table: pd.DataFrame, path: PathName | None) -> None:
    """Write with commas if the name ends in .csv, and otherwise with tabs. With no path, write to standard output."""
    is_csv = ".csv" in str(path).lower()[-len(".csv.gz") :]
    separator = "," if is_csv else "\t"
    with writing_or_printing(path) as file:
        for rows in spans(max(len(table), 1), _CELLS_AT_ONCE // max(table.shape[1], 1)):
            part = table.iloc[rows].rename(columns=_escaped).apply(_formatted)
            part.to_csv(file, sep=separator, index=False, header=rows.start == 0, lineterminator="\n")


def _formatted(column: pd.Series) -> Any:
    """Floats get six significant digits, NaN becomes an empty cell, and text is escaped."""
    if column.dtype.kind == "f":
        return [f"{value:.6g}" if value == value else "" for value in column.tolist()]
    if column.dtype.kind in "biu":
        return column
    return column.map(_escaped)


def _escaped(cell: Any) -> Any:
    """A leading apostrophe makes a spreadsheet treat the cell as text."""
    is_formula = isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@")) and len(cell) > 1
    if is_formula and not is_number(cell):
        return f"'{cell}"
    return cell
