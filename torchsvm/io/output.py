"""Writes tables that a spreadsheet will show, and not run."""

from typing import Any

import pandas as pd

from torchsvm.io.files import PathName, writing_or_printing
from torchsvm.io.numbers import is_number


def write_table(table: pd.DataFrame, path: PathName | None) -> None:
    """With commas if the name ends in .csv, and otherwise with tabs. With no path it goes to standard output."""
    table = table.rename(columns=_as_text).apply(_shown)
    with writing_or_printing(path) as file:
        separator = "," if ".csv" in str(path).lower()[-7:] else "\t"
        table.to_csv(file, sep=separator, index=False, lineterminator="\n")


def _shown(column: pd.Series) -> Any:
    if column.dtype.kind == "f":
        return [f"{value:.6g}" if value == value else "" for value in column.tolist()]
    if column.dtype.kind in "biu":
        return column
    return column.map(_as_text)


def _as_text(cell: Any) -> Any:
    is_formula = isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@")) and len(cell) > 1
    if is_formula and not is_number(cell):
        return f"'{cell}"
    return cell
