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


def read_lines(path: PathName, sheet: str | None = None) -> list[bytes]:
    """Every line that holds anything. A spreadsheet's rows come as if it had been saved with tabs."""
    if Path(path).suffix.lower() in SPREADSHEETS:
        lines = _spreadsheet(path, sheet)
    else:
        with reading_bytes(path) as file:
            first = file.readline().removeprefix(codecs.BOM_UTF8)
            first.decode()
            lines = first.splitlines() + [line.rstrip(b"\r\n") for line in file]
    if not (lines := [line for line in lines if _HAS_CONTENT.search(line)]):
        raise ValueError(f"{path} is empty.")
    return lines


@dataclass
class Layout:
    path: PathName
    separator: str
    header: list[str]
    body: list[bytes]

    @classmethod
    def of(cls, path: PathName, lines: list[bytes]) -> Self:
        """Titles and comments are passed over. A header that is one cell short, as R writes it, is given a first."""
        layout = cls(path, "\t", [], [line for line in lines if not _is_comment(line)] or lines)
        width = layout._choose_separator()
        body = layout.body
        position = next((i for i, line in enumerate(body) if layout._could_be_header(line, width)), None)
        if position is None:
            raise ValueError(f"{path} has no line that could be a table's header.")
        header = body[position]
        above = lines[: lines.index(body[position])][-1:]
        layout.body = body[position + 1 :]
        for comment in (line.replace(b"#", b"", 1) for line in above if _is_comment(line)):
            is_over_values = layout._share_of_numbers(header) > 0.5 > layout._share_of_numbers(comment)
            if is_over_values and layout._could_be_header(comment, width):
                header = comment
                layout.body = body[position:]
        cells = layout.cells(header)
        layout.header = ([""] * (width - len(cells)) + cells)[:width]
        return layout

    def cells(self, line: bytes) -> list[str]:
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

    def some_lines(self) -> list[bytes]:
        """Spread over the body, from its end."""
        return self.body[:: -max(len(self.body) // _LINES_TO_LOOK_AT, 1)]

    def _could_be_header(self, line: bytes, width: int) -> bool:
        """Most of its cells are filled, the corner aside, and its commas are not a sentence's."""
        cells = self.cells(line)
        is_prose = self.separator == "," and b", " in line and b", " not in self.body[-1] and b'"' not in line
        is_filled = 2 * (sum(map(bool, cells[1:])) + 1) > width
        return len(cells) >= width - 1 and is_filled and not is_prose

    def _share_of_numbers(self, line: bytes) -> float:
        cells = self.cells(line)[1:]
        return sum(not cell.strip("0123456789.,+-eE") for cell in cells) / max(len(cells), 1)

    def _choose_separator(self) -> int:
        """Take the first that cuts most lines into the same number of cells, and return that number."""
        some = self.some_lines()
        for self.separator in (each for each in _SEPARATORS if any(each.encode() in line for line in some)):
            [(width, count)] = Counter(len(self.cells(line)) for line in some).most_common(1)
            if width > 1 and 2 * count >= len(some):
                return width
        raise ValueError(f"{self.path} is not a table: no tab, comma, semicolon or space cuts its lines into columns.")


def _is_comment(line: bytes) -> bool:
    return line.startswith((b"#", b'"#'))


def _spreadsheet(path: PathName, sheet: str | None) -> list[bytes]:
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
    filled = [own for own in sheets.values() if own.height > 1 and own.width > 1]
    if len(filled) != 1:
        raise ValueError(f"Name the sheet of {path} that holds the table (--sheet). It has {book.sheet_names}.")
    text = io.StringIO()
    csv.writer(text, delimiter="\t").writerows([_as_typed(cell) for cell in row] for row in filled[0].to_python())
    return text.getvalue().encode().splitlines()


def _as_typed(cell: Any) -> Any:
    if isinstance(cell, datetime.date):  # As the spreadsheet shows a gene that it took for a date.
        return f"{cell.day}-{'JanFebMarAprMayJunJulAugSepOctNovDec'[3 * cell.month - 3 : 3 * cell.month]}"
    if isinstance(cell, float) and cell.is_integer():
        return int(cell)
    if isinstance(cell, str):
        return cell.replace("\n", " ")
    return cell
