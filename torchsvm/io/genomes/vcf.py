"""Variants from a VCF file, a batch at a time, and the table of their scores."""

import csv
import re
from collections.abc import Iterable, Iterator
from io import BufferedReader, TextIOWrapper
from itertools import chain, islice
from typing import IO

import pandas as pd
import pyarrow as pa
from pyarrow import compute

from torchsvm.io.files import PathName, only_file, writing_or_printing
from torchsvm.io.genomes.bed import whole_number
from torchsvm.io.kinds import refuse_known_kinds
from torchsvm.io.output import _escaped

COLUMNS = ("chrom", "pos", "id", "ref", "alt")
_LETTERS_AT_ONCE = 1 << 22  # Of alleles, which can each be thousands of bases long.
_LONGEST_POSITION = 12  # Digits.
_LONGEST_TITLE = 20  # Lines.
_DECIMALS = 6


def read_variants(path: PathName, batch_size: int) -> Iterator[pd.DataFrame]:
    """Yield tables of `COLUMNS`, with a row for each alternative allele. The last one may be empty."""
    with only_file(path) as file:
        head = file.head()
        if head.startswith(b"BCF"):
            raise ValueError(f"{path} is a BCF file. Convert it first: bcftools view -Oz -o variants.vcf.gz")
        if not head.startswith(b"##fileformat=VCF"):
            refuse_known_kinds(file, head)
        with file.stream(is_kept=False) as stream:
            # Only descriptions hold anything but ASCII, and they are not read.
            lines = TextIOWrapper(BufferedReader(stream), encoding="utf-8-sig", errors="replace")
            yield from _batches(lines, path, batch_size)


def _batches(lines: Iterator[str], path: PathName, batch_size: int) -> Iterator[pd.DataFrame]:
    rows: list[tuple[str, int, str, str, str]] = []
    n_letters = 0
    has_begun = False
    for number, line in _without_title(lines):
        fields = _fields(line)
        if _is_header(fields):
            has_begun = True
            continue
        if not any(fields) or fields[0].startswith("#"):
            continue
        position = _position(fields)
        if position is None:
            raise ValueError(
                f"Line {number} of {path} must begin with CHROM, POS, ID, REF and ALT between tabs, as in a VCF file, "
                f"but it is {line.strip()[:60]!r}."
            )
        has_begun = True
        chromosome, _, name, reference, alternatives = fields
        for alternative in alternatives.split(","):
            rows.append((chromosome, position, name, reference, alternative))
            n_letters += len(reference) + len(alternative)
        if len(rows) >= batch_size or n_letters >= _LETTERS_AT_ONCE:
            yield _table(rows)
            rows = []
            n_letters = 0
    if not has_begun:
        raise ValueError(f"{path} is not a VCF file: it has no #CHROM line, and no variants.")
    yield _table(rows)


def _without_title(lines: Iterator[str]) -> Iterator[tuple[int, str]]:
    """The lines with their numbers. They start at the header if it is near the top, and no variant precedes it."""
    top = list(islice(lines, _LONGEST_TITLE))
    first = 0
    for place, fields in enumerate(map(_fields, top)):
        if _position(fields) is not None:
            break
        if _is_header(fields):
            first = place
            break
    return enumerate(chain(top[first:], lines), first + 1)


def _fields(line: str) -> list[str]:
    """The first five. Only where tabs do not separate them may something else, and a spreadsheet may quote them."""
    fields = line.split("\t", 5)
    if len(fields) < 5:
        after_chromosome = re.match(r"[^\s,;]+([,;])", line)
        if after_chromosome and len(line) < csv.field_size_limit():
            fields = next(csv.reader([line], delimiter=after_chromosome[1]))
        else:
            fields = line.split(None, 5)
    return [field.strip(' "\n') for field in fields[:5]]


def _is_header(fields: list[str]) -> bool:
    """Whether the line names the columns, in the usual order. Some lists of variants leave out the #."""
    if len(fields) < 5 or fields[1].lower() != "pos":
        return False
    return fields[0].upper() == "#CHROM" or tuple(map(str.lower, fields)) == COLUMNS


def _position(fields: list[str]) -> int | None:
    """None unless the fields are a variant's."""
    if len(fields) < 5 or not fields[0] or len(fields[1]) > _LONGEST_POSITION:
        return None
    try:
        position = whole_number(fields[1])
    except ValueError:
        return None
    return position if 0 <= position < 10**_LONGEST_POSITION else None


def _table(rows: list[tuple[str, int, str, str, str]]) -> pd.DataFrame:
    return pd.DataFrame(rows, columns=list(COLUMNS)).astype({"pos": "int64"})


def write_scores(batches: Iterable[pd.DataFrame], path: PathName | None) -> int:
    """Write the batches as `write_table` would write one table, but with six decimals. Returns the number of rows.

    Arrow does the formatting, since a Python call for each of many millions of scores would take most of the time.
    """
    separator = "," if re.search(r"(?i)\.csv(\.gz)?$", str(path)) else "\t"
    n_rows = 0
    with writing_or_printing(path) as file:
        for number, batch in enumerate(batches):
            if number == 0:
                file.write(separator.join(_as_text(name, separator) for name in batch.columns) + "\n")
            _write_rows(file, batch, separator)
            n_rows += len(batch)
    return n_rows


def _write_rows(file: IO[str], batch: pd.DataFrame, separator: str) -> None:
    cells = [_cells(column, separator) for _, column in batch.items()]
    lines = compute.binary_join_element_wise(*cells, separator, null_handling="replace")
    file.write("\n".join([*lines.to_pylist(), ""]))


def _cells(column: pd.Series, separator: str) -> pa.Array:
    if column.dtype.kind in "fi":
        rounded = column.to_numpy().round(_DECIMALS) + 0  # Adding turns -0 into 0.
        return pa.array(rounded, from_pandas=True).cast(pa.string())
    values = column.tolist()
    cells = pa.array(values, pa.string())
    if compute.any(compute.match_substring_regex(cells, f'^[=+@-].|["{separator}]')).as_py():
        return pa.array([_as_text(value, separator) for value in values])
    return cells


def _as_text(cell: str, separator: str) -> str:
    """The cell as it must be written for a spreadsheet to read it back, and not to run it."""
    cell = _escaped(cell)
    if re.search(f'["\n{separator}]', cell):
        return '"' + cell.replace('"', '""') + '"'
    return cell
