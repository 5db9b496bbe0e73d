"""Writes tables, escaping any cell that a spreadsheet would run as a formula."""

from typing import Any

import pandas as pd

from torchsvm.io.files import PathName, writing_or_printing
from torchsvm.io.numbers import is_number


def write_table(table: pd.DataFrame, path: PathName | None) -> None:
    """Write with commas if the name ends in .csv, and otherwise with tabs. With no path, write to standard output."""
    table = table.rename(columns=_escaped).apply(_formatted)
    is_csv = ".csv" in str(path).lower()[-len(".csv.gz") :]
    separator = "," if is_csv else "\t"
    with writing_or_printing(path) as file:
        table.to_csv(file, sep=separator, index=False, lineterminator="\n")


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
