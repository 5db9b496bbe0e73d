"""Sequences, and tables that give a number for each."""

import math
import re
import textwrap
from collections.abc import Iterator
from itertools import chain, dropwhile
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from torchsvm.io.files import PathName, reading

_BASES = re.compile(r"[ACGTUN]+", re.IGNORECASE)


class Records(NamedTuple):
    """A file's sequences and their ids, in the file's order."""

    ids: list[str]
    sequences: list[str]


def read_fasta(path: PathName) -> Records:
    r"""Read the ids and the sequences of a FASTA file.

    Blank lines, lines that start with ";" or "#", and any title before the first record are skipped.

    Parameters
    ----------
    path : str or path-like
        The file, plain or compressed.

    Returns
    -------
    ids : list of str
        Each record's header, up to the first blank.
    sequences : list of str
        Each record's letters, in the case that the file has them. The two lists come as a named tuple.

    Examples
    --------
    >>> from pathlib import Path
    >>> from torchsvm import read_fasta
    >>> _ = Path("peaks.fa").write_text(">peak1 chr1:100-108\nACGT\nTTGA\n>peak2\nGGCATC\n")
    >>> ids, sequences = read_fasta("peaks.fa")
    >>> ids
    ['peak1', 'peak2']
    >>> sequences
    ['ACGTTTGA', 'GGCATC']
    """
    from Bio.SeqIO.FastaIO import SimpleFastaParser

    with reading(path) as file:
        lines = _lines_with_content(path, file)
        after_title = dropwhile(lambda line: not (line.startswith(">") or _is_dna(line)), lines)
        first = next(after_title, None)
        if first is None:
            raise ValueError(f"{path} is not FASTA: it has no '>' line.")
        if not first.startswith(">"):
            raise ValueError(f"{path} is not FASTA: a sequence comes before any '>' line.")
        records = list(SimpleFastaParser(chain([first], after_title)))
    ids = [(header.split() or [""])[0] for header, _ in records]
    sequences = [sequence for _, sequence in records]
    return Records(ids, sequences)


def _lines_with_content(path: PathName, lines: Iterator[str]) -> Iterator[str]:
    has_begun = False
    for number, line in enumerate(map(str.strip, lines), 1):
        if not line or line.startswith((";", "#")):
            continue
        if line.startswith(">"):
            has_begun = True
        elif has_begun and ">" in line:
            raise ValueError(
                f"Line {number} of {path} has a '>' inside a sequence, as when files are joined and the first lacks "
                "its last line break. Start a new line there."
            )
        yield line


def read_valued(path: PathName) -> tuple[Records, NDArray[np.float64]]:
    """Read lines of a sequence and a number, as in targets and word weights. Each id says which line it was on.

    A header, comments, a `bias` line and a second word before the number are skipped.
    """
    with reading(path) as file:
        rows = list(_valued_lines(path, file))
    if not rows:
        raise ValueError(f"{path} has no line that holds a sequence and then a number.")
    line_numbers, sequences, values = zip(*rows, strict=True)
    ids = [f"line {number}" for number in line_numbers]
    return Records(ids, list(sequences)), np.array(values)


def _valued_lines(path: PathName, lines: Iterator[str]) -> Iterator[tuple[int, str, float]]:
    """Yield the line number, the sequence and the value of each line of data."""
    has_begun = False
    for number, line in enumerate(lines, 1):
        fields = line.replace('"', "").replace(";", " ").replace(", ", " ").split()
        if len(fields) == 1:  # Only then is a comma a separator, and not a decimal mark.
            fields = [field for field in fields[0].split(",") if field]
        if not fields or fields[0].startswith(("#", "bias")):
            continue
        try:
            value = float(fields[-1].replace(",", "."))
        except ValueError:
            value = math.nan
        has_value = math.isfinite(value)
        if not has_begun:  # Until a line looks like data, it is a title or a header.
            is_row_of_table = has_value and (len(fields) == 2 or "\t" in line)
            has_begun = is_row_of_table or _is_dna(fields[0])
        if not has_begun:
            continue
        if not (has_value and len(fields) in (2, 3) and all(map(_is_dna, fields[:-1]))):
            shown = textwrap.shorten(" ".join(field[:20] for field in fields), 70)
            raise ValueError(f"Line {number} of {path} must hold a DNA sequence and then a number, but has {shown!r}.")
        yield number, fields[0], value


def _is_dna(word: str) -> bool:
    """Whether it is two or more letters, of which at most a fifth are not bases."""
    n_others = len(_BASES.sub("", word))
    return n_others <= len(word) // 5 and word.isalpha() and len(word) > 1
