"""Finds the table in a delimited file or a spreadsheet: its separator, its header and its rows."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from io import BytesIO
from typing import Self, TypeVar

from torchsvm.io.files import PathName, only_file, text_blocks
from torchsvm.io.kinds import refuse_known_kinds
from torchsvm.io.limits import check_columns
from torchsvm.io.packing import File
from torchsvm.io.spreadsheets import is_spreadsheet, read_sheet

FORMULA_ERRORS = ("#N/A", "#VALUE!", "#DIV/0!", "#NUM!", "#REF!", "#NAME?", "#NULL!")
_SEPARATORS = "\t;,| "  # A tab or a semicolon outranks a comma, which may be a decimal one.
_HAS_CONTENT = re.compile(rb'[^\s,;|"]')
_FORMULA_ERRORS = tuple(error.encode() for error in FORMULA_ERRORS)
_LINES_TO_LOOK_AT = 24
_Item = TypeVar("_Item")


def read_lines(path: PathName) -> list[bytes]:
    """The lines of the file at a path, or of the one file of an archive."""
    with only_file(path) as file:
        return lines_of(file)


def lines_of(file: File, sheet: str | None = None) -> list[bytes]:
    """Every line that holds anything, in UTF-8. A spreadsheet's rows come as if it had been saved with tabs."""
    if is_spreadsheet(file.head()):
        lines = _split(read_sheet(file, sheet))
    else:
        lines = [line for text in _whole_lines(text_blocks(file)) for line in _split(text)]
    if not lines:
        raise ValueError(f"{file} is empty.")
    return lines


def _whole_lines(blocks: Iterable[bytes]) -> Iterator[bytes]:
    """The same text, cut only at the ends of lines."""
    unfinished: list[bytes] = []
    for block in blocks:
        finished, line_break, rest = block.rpartition(b"\n")
        if line_break:
            yield b"".join([*unfinished, finished, line_break])
            unfinished.clear()
        unfinished.append(rest)
    yield b"".join(unfinished)


def first_lines(file: File) -> list[bytes]:
    """At least the lines at the start of a file. For most files, no more is read."""
    head = file.head()
    if head.isascii():  # So it can be cut anywhere.
        refuse_known_kinds(file, head)
        lines = _split(head)[:-1]  # The last may go on.
        if len(lines) >= _LINES_TO_LOOK_AT:
            return lines
    return lines_of(file)


def evenly_spaced(items: Sequence[_Item]) -> list[_Item]:
    """A few of them, the last first."""
    step = max(len(items) // _LINES_TO_LOOK_AT, 1)
    return list(items[::-step])


def _split(text: bytes) -> list[bytes]:
    stream = BytesIO(text)  # It finds the ends of long lines several times as fast as `splitlines`.
    # Where lines end in a bare carriage return, the "first line" is the whole file.
    lines = stream.readline().splitlines() + [line.rstrip(b"\r\n") for line in stream]
    return list(filter(_HAS_CONTENT.search, lines))


@dataclass
class Layout:
    """A table whose header has been split into cells, and whose body is still a list of unparsed lines."""

    path: object  # What messages call the file.
    separator: str
    header: list[str]
    body: list[bytes]

    @classmethod
    def of(cls, path: object, lines: list[bytes]) -> Self:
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
        check_columns(self.path, line.count(self.separator.encode()))
        try:
            text = line.decode().strip(" ")
            return list(map(str.strip, next(csv.reader([text], delimiter=self.separator, skipinitialspace=True))))
        except csv.Error as error:
            raise ValueError(f"{self.path} is not a table: {error}.") from error

    def row(self, line: bytes) -> list[str]:
        """The cells of a line of the body, one for each of the header's."""
        cells = self.cells(line)
        width = len(self.header)
        if len(cells) < width or any(cells[width:]):
            raise ValueError(
                f"In {self.path}, the row that starts with {cells[0][:40]!r} has {len(cells):,} cells, where the "
                f"others have {width:,}. {self._cause_of_width(line, len(cells))}"
            )
        return cells[:width]

    def padded_rows(self) -> list[list[str]]:
        """The cells of every line of the body. A short line is filled out with empty cells, and is no error."""
        padding = self.separator.encode() * len(self.header)
        return [self.row(line + padding) for line in self.body]

    def some_lines(self) -> list[bytes]:
        return evenly_spaced(self.body)

    def some_rows(self) -> list[list[str]]:
        if not self.body:
            raise ValueError(f"{self.path} has a header, but no rows.")
        return [self.row(line) for line in self.some_lines()]

    def _cause_of_width(self, line: bytes, n_cells: int) -> str:
        if n_cells > len(self.header):
            return "A cell may hold the separator."
        if line == self.body[-1]:
            return "It is the last, so the file may be cut short."
        return "Give it a cell in each column, and leave those of missing values empty."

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
    """A row whose id is a spreadsheet's #N/A is none."""
    return line.startswith((b"#", b'"#')) and not line.lstrip(b'"').startswith(_FORMULA_ERRORS)
