"""Intervals of a genome, from BED and narrowPeak files."""

import re
from collections.abc import Iterable

import pandas as pd

from torchsvm.io.files import PathName, reading

_SEPARATOR = re.compile(r"\s*[;,]\s*|\s+")
_SUMMIT = 9  # narrowPeak's column of the summit's distance from the start.
_WIDTHS_WITH_BLOCKS = (12, 15)  # In BED12 and gappedPeak, that column counts blocks.
_LONGEST_CHROMOSOME = 1 << 40


def read_intervals(path: PathName) -> pd.DataFrame:
    """A table of `chrom`, `start`, `end` and `summit`, which is the middle unless the file names one.

    Comments, blank lines, UCSC's `track` and `browser` lines, and any title or header are skipped.
    """
    with reading(path) as file:
        return parse_intervals(file, path)


def parse_intervals(lines: Iterable[str], name: object) -> pd.DataFrame:
    rows: list[tuple[str, int, int, int]] = []
    for number, line in enumerate(lines, 1):
        fields = _fields(line)
        if not fields[0] or fields[0].startswith("#") or fields[0].split()[0] in ("track", "browser"):
            continue
        try:
            start = whole_number(fields[1])
            end = whole_number(fields[2])
        except (IndexError, ValueError):
            if not rows and _is_heading(line, fields):
                continue
            raise ValueError(
                f"Line {number} of {name} must begin with a chromosome, a start and an end, as in a BED file, with "
                f"plain digits. It is {line.strip()[:60]!r}."
            ) from None
        summit = _summit(fields, start, end)
        if not 0 <= start <= summit <= end < _LONGEST_CHROMOSOME:
            raise ValueError(
                f"Line {number} of {name} has the start {start}, the summit {summit} and the end {end}. They must be "
                "in that order, on the chromosome. A tenth column is read as the summit's distance from the start."
            )
        rows.append((fields[0], start, end, summit))
    table = pd.DataFrame(rows, columns=["chrom", "start", "end", "summit"])
    return table.astype({"start": "int64", "end": "int64", "summit": "int64"})


def _fields(line: str) -> list[str]:
    """Split at tabs if there are any, since a name may then hold the other separators."""
    line = line.replace('"', "").strip()
    if "\t" in line:
        fields = line.split("\t")
    else:
        fields = _SEPARATOR.split(line.rstrip(",;"))
    fields[0] = fields[0].strip()
    return fields


def _is_heading(line: str, fields: list[str]) -> bool:
    """Whether it is a title or a header, and not a damaged row. A title's third word may be a number."""
    n_positions = 2 if "\t" in line else 1
    return not any(field[:1].isdigit() for field in fields[1 : 1 + n_positions])


def _summit(fields: list[str], start: int, end: int) -> int:
    middle = (start + end) // 2
    if len(fields) <= _SUMMIT or len(fields) in _WIDTHS_WITH_BLOCKS:
        return middle
    try:
        distance = whole_number(fields[_SUMMIT])
    except ValueError:
        return middle
    if distance == -1:  # No summit was called.
        return middle
    return start + distance


def whole_number(field: str) -> int:
    """A whole number, which R may have written as 1e+05."""
    if field.isdecimal():
        return int(field)
    value = float(field)
    if not value.is_integer() or re.search(r"\.\d{3}$", field):  # 12.000 may have a thousands separator.
        raise ValueError(field)
    return int(value)
