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
    ids: list[str]
    sequences: list[str]


def read_fasta(path: PathName) -> Records:
    """Each record's id, which is its header up to the first blank, and its sequence. The file may be compressed."""
    from Bio.SeqIO.FastaIO import SimpleFastaParser

    with reading(path) as file:
        lines = (line for line in map(str.strip, file) if line and not line.startswith((";", "#")))
        lines_from_data = dropwhile(lambda line: not (line.startswith(">") or _is_dna(line)), lines)
        if not (first := next(lines_from_data, "")).startswith(">"):
            raise ValueError(
                f"{path} is not FASTA: " + ("a sequence comes before any" if first else "it has no") + " '>' line."
            )
        pairs = list(SimpleFastaParser(chain([first], lines_from_data)))
    return Records([(header.split() or [""])[0] for header, _ in pairs], [sequence for _, sequence in pairs])


def read_valued(path: PathName) -> tuple[Records, NDArray[np.float64]]:
    """Lines of a sequence and a number, as in targets and word weights. Each id says which line it was on.

    A header, comments, a `bias` line and a second word before the number are passed over.
    """
    with reading(path) as file:
        rows = list(_valued_lines(path, file))
    if not rows:
        raise ValueError(f"{path} has no line that holds a sequence and then a number.")
    lines, sequences, values = zip(*rows, strict=True)
    return Records([f"line {line}" for line in lines], list(sequences)), np.array(values)


def _valued_lines(path: PathName, lines: Iterator[str]) -> Iterator[tuple[int, str, float]]:
    has_begun = False
    for number, line in enumerate(lines, 1):
        fields = line.replace('"', "").replace(";", " ").replace(", ", " ").split()
        if len(fields) == 1:
            fields = [field for field in fields[0].split(",") if field]
        else:
            fields = fields
        if not fields or fields[0].startswith(("#", "bias")):
            continue
        try:
            value = float(fields[-1].replace(",", "."))
        except ValueError:
            value = math.nan
        has_begun = has_begun or _is_dna(fields[0]) or (math.isfinite(value) and (len(fields) == 2 or "\t" in line))
        if not has_begun:
            continue
        if not (math.isfinite(value) and len(fields) in (2, 3) and all(map(_is_dna, fields[:-1]))):
            shown = textwrap.shorten(" ".join(field[:20] for field in fields), 70)
            raise ValueError(f"Line {number} of {path} must hold a DNA sequence and then a number, but has {shown!r}.")
        yield number, fields[0], value


def _is_dna(word: str) -> bool:
    return len(_BASES.sub("", word)) <= len(word) // 5 and word.isalpha() and len(word) > 1
