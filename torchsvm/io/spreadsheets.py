"""Workbooks of Excel and LibreOffice, as lines of text."""

import csv
import datetime
import io
from typing import Any

from torchsvm.io.packing import File

_STARTS = (b"PK\3\4", b"\xd0\xcf\x11\xe0")  # Of xlsx and ods, and of xls.
_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")


def is_spreadsheet(head: bytes) -> bool:
    return head.startswith(_STARTS)


def read_sheet(file: File, sheet: str | None) -> bytes:
    """The named sheet, or else the only one that holds a table, as if it had been saved with tabs."""
    from python_calamine import CalamineError, CalamineWorkbook

    content = io.BytesIO(file.content(has_lines=False))  # Given a path, calamine would go by its suffix.
    try:
        book = CalamineWorkbook.from_filelike(content)
        sheets = {
            name: book.get_sheet_by_name(name, load_merged_cells=False)
            for name in book.sheet_names
            if sheet in (None, name)
        }
    except (CalamineError, OSError) as error:
        raise ValueError(
            f"{file} cannot be read as a spreadsheet: {error}. If it is an archive inside another, unpack it first."
        ) from error
    filled = [grid for grid in sheets.values() if grid.height > 1 and grid.width > 1]
    if len(filled) != 1:
        raise ValueError(f"Name the sheet of {file} that holds the table (--sheet). It has {book.sheet_names}.")
    text = io.StringIO()
    writer = csv.writer(text, delimiter="\t")
    writer.writerows([_as_typed(cell) for cell in row] for row in filled[0].to_python())
    return text.getvalue().encode()


def _as_typed(cell: Any) -> Any:
    if isinstance(cell, datetime.date):  # As the spreadsheet shows a gene that it took for a date.
        return f"{cell.day}-{_MONTHS[cell.month - 1]}"
    if isinstance(cell, float) and cell.is_integer():
        return int(cell)
    if isinstance(cell, str):
        return cell.replace("\n", " ")
    return cell
