"""Finds the table in a delimited file or a spreadsheet: its separator, its header and its rows."""

import codecs
import csv
import datetime
import io
import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from torchsvm.io.files import PathName, reading_bytes
from torchsvm.io.limits import MOST_COLUMNS

SPREADSHEETS = (".xlsx", ".xlsm", ".xls", ".ods")
_SEPARATORS = "\t;,| "  # A tab or a semicolon outranks a comma, which may be a decimal one.
_HAS_CONTENT = re.compile(rb'[^\s,;|"]')
_LINES_TO_LOOK_AT = 24
_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")


def read_lines(path: PathName, sheet: str | None = None) -> list[bytes]:
    """Every line that holds anything. A spreadsheet's rows come as if it had been saved with tabs."""
    if Path(path).suffix.lower() in SPREADSHEETS:
        lines = _spreadsheet(path, sheet)
    else:
        with reading_bytes(path) as file:
            first = file.readline().removeprefix(codecs.BOM_UTF8)
            first.decode()  # Refuses a binary file before the rest is read.
            # Where lines end in a bare carriage return, the "first line" is the whole file.
            lines = first.splitlines() + [line.rstrip(b"\r\n") for line in file]
    lines = [line for line in lines if _HAS_CONTENT.search(line)]
    if not lines:
        raise ValueError(f"{path} is empty.")
    return lines


@dataclass
class Layout:
    """A table whose header has been split into cells, and whose body is still a list of unparsed lines."""

    path: PathName
    separator: str
    header: list[str]
    body: list[bytes]

    @classmethod
    def of(cls, path: PathName, lines: list[bytes]) -> Self:
        """Find the separator and the header, skipping titles and comments."""
        content = [line for line in lines if not _is_comment(line)] or lines
        layout = cls(path, "\t", [], content)
        width = layout._choose_separator()
        position = next((i for i, line in enumerate(content) if layout._could_be_header(line, width)), None)
        if position is None:
            raise ValueError(f"{path} has no line that could be a table's header.")
        header = content[position]
        layout.body = content[position + 1 :]

        # If that line holds mostly numbers, the real header may be a comment just above it.
        line_above = lines.index(header) - 1
        if line_above >= 0 and _is_comment(lines[line_above]):
            comment = lines[line_above].replace(b"#", b"", 1)
            is_over_values = layout._share_of_numbers(header) > 0.5 and layout._share_of_numbers(comment) < 0.5
            if is_over_values and layout._could_be_header(comment, width):
                header = comment
                layout.body = content[position:]

        cells = layout.cells(header)
        if len(cells) < width:  # R writes no cell above the row names.
            cells.insert(0, "")
        layout.header = cells[:width]
        return layout

    def cells(self, line: bytes) -> list[str]:
        """Split a line into cells, without their quotes or surrounding blanks."""
        if len(line) > MOST_COLUMNS and line.count(self.separator.encode()) > MOST_COLUMNS:
            raise ValueError(f"{self.path} has over {MOST_COLUMNS:,} columns, which is the limit.")
        try:
            text = line.decode().strip(" ")
            return list(map(str.strip, next(csv.reader([text], delimiter=self.separator, skipinitialspace=True))))
        except UnicodeDecodeError as error:
            raise ValueError(f"{self.path} is not UTF-8 text. Save it as that, plain or gzipped.") from error
        except csv.Error as error:
            raise ValueError(f"{self.path} is not a table: {error}.") from error

    def row(self, line: bytes) -> list[str]:
        """The cells of a line of the body, one for each of the header's."""
        cells = self.cells(line)
        width = len(self.header)
        if len(cells) < width or any(cells[width:]):
            raise ValueError(
                f"In {self.path}, the row that starts with {cells[0][:40]!r} has {len(cells):,} cells, where the "
                f"others have {width:,}. The file may be cut short, or a cell may hold the separator."
            )
        return cells[:width]

    def padded_rows(self) -> list[list[str]]:
        """The cells of every line of the body. A short line is filled out with empty cells, and is no error."""
        padding = self.separator.encode() * len(self.header)
        return [self.row(line + padding) for line in self.body]

    def some_lines(self) -> list[bytes]:
        """An evenly spaced sample of the body's lines, the last first."""
        step = max(len(self.body) // _LINES_TO_LOOK_AT, 1)
        return self.body[::-step]

    def _could_be_header(self, line: bytes, width: int) -> bool:
        """Whether the line is wide enough, has most of its cells filled, and is not a sentence with commas."""
        cells = self.cells(line)
        is_prose = self.separator == "," and b", " in line and b", " not in self.body[-1] and b'"' not in line
        n_filled = 1 + sum(map(bool, cells[1:]))  # The corner cell is often empty, so it always counts.
        return len(cells) >= width - 1 and 2 * n_filled > width and not is_prose

    def _share_of_numbers(self, line: bytes) -> float:
        """The fraction of the cells after the first that are empty or look like numbers."""
        cells = self.cells(line)[1:]
        return sum(not cell.strip("0123456789.,+-eE") for cell in cells) / max(len(cells), 1)

    def _choose_separator(self) -> int:
        """Set the first separator that cuts most lines into the same number of cells, and return that number."""
        sampled = self.some_lines()
        for separator in _SEPARATORS:
            if not any(separator.encode() in line for line in sampled):
                continue
            self.separator = separator
            widths = Counter(len(self.cells(line)) for line in sampled)
            [(width, n_lines)] = widths.most_common(1)
            if width > 1 and 2 * n_lines >= len(sampled):
                return width
        raise ValueError(f"{self.path} is not a table: no tab, comma, semicolon or space cuts its lines into columns.")


def _is_comment(line: bytes) -> bool:
    return line.startswith((b"#", b'"#'))


def _spreadsheet(path: PathName, sheet: str | None) -> list[bytes]:
    """The named sheet, or else the only one that holds a table, as tab-separated lines."""
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        book = CalamineWorkbook.from_path(path)
        sheets = {
            name: book.get_sheet_by_name(name, load_merged_cells=False)
            for name in book.sheet_names
            if sheet in (None, name)
        }
    except (CalamineError, OSError) as error:
        raise ValueError(f"{path} cannot be read as a spreadsheet: {error}.") from error
    filled = [grid for grid in sheets.values() if grid.height > 1 and grid.width > 1]
    if len(filled) != 1:
        raise ValueError(f"Name the sheet of {path} that holds the table (--sheet). It has {book.sheet_names}.")
    text = io.StringIO()
    writer = csv.writer(text, delimiter="\t")
    writer.writerows([_as_typed(cell) for cell in row] for row in filled[0].to_python())
    return text.getvalue().encode().splitlines()


def _as_typed(cell: Any) -> Any:
    if isinstance(cell, datetime.date):  # As the spreadsheet shows a gene that it took for a date.
        return f"{cell.day}-{_MONTHS[cell.month - 1]}"
    if isinstance(cell, float) and cell.is_integer():
        return int(cell)
    if isinstance(cell, str):
        return cell.replace("\n", " ")
    return cell
