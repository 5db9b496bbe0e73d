"""Cytoscape's SIF: each line has a node, a kind of interaction, and any number of other nodes."""

import csv
import re

from torchsvm.io.layout import evenly_spaced
from torchsvm.io.numbers import is_number

# Cytoscape's codes, and the words of Pathway Commons and of signalling networks.
_INTERACTION = re.compile(
    r"(?i)p[pdrm]|rc|cr|gl|mp|-+[>|]|(interacts|controls|controlled|in.complex|catalysis|reacts|neighbor|consumption"
    r"|chemical.affects|used.to|activat|inhibit|binds|regulates|represses)[a-z_ -]*"
)
_HEADING = re.compile(r"(?i)(interaction|relation(ship)?|edge|sign)?[ _]?(type)?")


def as_sif(name: object, lines: list[bytes], *, is_named_sif: bool) -> list[list[str]] | None:
    """Each line's cells, or None if the file is no SIF. A title and a header are left out."""
    lines = [line for line in lines if not line.startswith(b"#")]
    sampled = evenly_spaced(lines)
    # Names may hold spaces only if the file has another separator.
    separator = next(
        (mark for mark in "\t;," if 2 * sum(mark.encode() in line for line in sampled) > len(sampled)), " "
    )
    if not (is_named_sif or _has_interactions(_cells(name, sampled, separator))):
        return None
    rows = _cells(name, lines, separator)
    if all(len(row) < 3 for row in rows):
        return None
    interactions = {row[1] for row in rows[1:] if len(row) > 2}
    first = rows[0]
    if len(first) > 1 and first[1] not in interactions:
        is_title = any(map(_INTERACTION.fullmatch, interactions)) and not _INTERACTION.fullmatch(first[1])
        if _HEADING.fullmatch(first[1]) or (is_title and len(first) != 3):
            rows = rows[1:]
    for row in rows:
        if len(row) == 2:
            raise ValueError(f"In {name}, the line of {row[0][:40]!r} has an interaction, but no second node.")
    return rows


def _cells(name: object, lines: list[bytes], separator: str) -> list[list[str]]:
    try:
        rows = csv.reader((line.decode() for line in lines), delimiter=separator, skipinitialspace=True)
        return [[cell.strip() for cell in row if cell.strip()] for row in rows]
    except csv.Error as error:
        raise ValueError(f"{name} is not a table of edges: {error}.") from error


def _has_interactions(rows: list[list[str]]) -> bool:
    """Whether the second column holds known kinds of interaction, or a few words that are never at either end."""
    rows = [row for row in rows if len(row) > 2]
    if 2 * sum(bool(_INTERACTION.fullmatch(row[1])) for row in rows) > len(rows):
        return True
    sources = {row[0] for row in rows}
    middles = {row[1] for row in rows}
    targets = {cell for row in rows for cell in row[2:]}
    is_apart = not middles & (sources | targets) and len(middles) < len(targets)
    return is_apart and bool(sources & targets) and not any(map(is_number, targets))
