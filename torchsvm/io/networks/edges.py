"""Reads a network: a plain list of edges, or the tables of STRING and BioGRID."""

import io
import re
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pandas.errors import ParserError

from torchsvm.io.expression.tables import plain
from torchsvm.io.files import PathName
from torchsvm.io.layout import Layout, read_lines
from torchsvm.io.numbers import is_missing, is_number

# The columns of an edge's two ends, as `plain` leaves their names. The first pair that a file has is the usual one.
_ENDS = (
    ("officialsymbolinteractora", "officialsymbolinteractorb"),
    ("systematicnameinteractora", "systematicnameinteractorb"),
    ("entrezgeneinteractora", "entrezgeneinteractorb"),
    *((f"{name}1", f"{name}2") for name in ("node", "protein", "gene")),
    *((f"node1{name}", f"node2{name}") for name in ("stringid", "externalid")),
    *((f"{name}a", f"{name}b") for name in ("preferredname", "stringid", "node", "protein", "gene", "interactor")),
    ("source", "target"),
    ("from", "to"),
)
_WEIGHTS = ("weight", "combinedscore", "score", "confidence")
_COMMENTED_HEADER = re.compile(rb'(?i)"?#\s*(node1|biogrid interaction id|source|from|protein1|gene1)"?\s*[\t,; ]')
_LINES_OF_PREAMBLE = 100


def read_network(path: PathName, *, nodes: Collection[str] = ()) -> pd.DataFrame:
    """A table of `source`, `target` and `weight`, for `Diffusion` and `RegularizedLaplacian`.

    Where the file names its nodes in several ways, as STRING and BioGRID do, the one that has most of `nodes` is
    taken, and otherwise the genes' symbols. `.attrs["notes"]` says what was read.
    """
    layout, pairs, weight = _columns(path)
    pairs = pairs if len(nodes) else pairs[:1]
    table = _cells(layout, sorted({*np.ravel(pairs).tolist(), *([] if weight is None else [weight])}))
    wanted = {str(node).casefold() for node in nodes}
    pair = max(pairs, key=lambda pair: len(wanted & {own.casefold() for j in pair for own in table[j].unique()}))
    edges = pd.DataFrame({"source": table[pair[0]], "target": table[pair[1]]})
    if weight is None:
        edges["weight"] = 1.0
    else:
        edges["weight"] = _weights(layout, table[weight], edges)
    is_whole = ~edges[["source", "target"]].isin(["", "-"]).any(axis=1)
    if not is_whole.any():
        raise ValueError(f"{path} holds no edge with a node at both ends.")
    edges = edges[is_whole].reset_index(drop=True)
    n_nodes = len(pd.unique(pd.concat([edges["source"], edges["target"]])))
    weighing = "no " * (weight is None)
    notes = [f"Read {path}: {len(edges):,} edges with {weighing}weights, between {n_nodes:,} nodes."]
    edges.attrs["notes"] = notes + [f"Dropped {np.sum(~is_whole):,} edges that lack a node."] * (not is_whole.all())
    return edges


def _columns(path: PathName) -> tuple[Layout, list[tuple[int, int]], int | None]:
    """The table, the pairs of columns that could be the edges' ends, and the column of weights."""
    lines = _from_header(read_lines(path))
    layout = Layout.of(path, lines)
    keys = list(map(plain, layout.header))
    first_line = lines[-len(layout.body) - 1]
    if ".sif" in Path(path).suffixes and len(keys) == 3:
        layout.body.insert(0, first_line)
        return layout, [(0, 2)], None
    rows = [layout.cells(line) for line in layout.some_lines()]
    numeric = {j for row in rows for j, cell in enumerate(row[: len(keys)]) if is_number(cell)}
    pairs = [(keys.index(first), keys.index(second)) for first, second in _ENDS if first in keys and second in keys]
    if not pairs:
        start = _first_of_unnamed_ends(path, keys, numeric)
        pairs = [(start, start + 1)]
        if not (start or set(keys) & set(_WEIGHTS) or _stands_over_numbers(layout.header, rows, numeric)):
            layout.body.insert(0, layout.separator.join(f'"{cell}"' for cell in layout.header).encode())
            numeric |= {j for j, cell in enumerate(layout.header) if j == 2 and is_number(cell)}
    return layout, pairs, _column_of_weights(keys, pairs[0], numeric)


def _from_header(lines: list[bytes]) -> list[bytes]:
    """STRING's and BioGRID's headers start as a comment does."""
    for i, line in enumerate(lines[:_LINES_OF_PREAMBLE]):
        if _COMMENTED_HEADER.match(line):
            return [line.replace(b"#", b"", 1), *lines[i + 1 :]]
    return lines


def _first_of_unnamed_ends(path: PathName, keys: list[str], numeric: set[int]) -> int:
    start = int(keys[0] in ("", "index") and len(keys) > 2)  # After row numbers, as pandas and R write them.
    if keys[start + 1] in _WEIGHTS:
        raise ValueError(f"{path} has one column of nodes before its weights, where an edge needs two.")
    if len(keys) > start + 3 and not set(keys) & set(_WEIGHTS) and any(j > start + 1 for j in numeric):
        raise ValueError(f"Name the columns of {path} that hold the edges: source, target and weight.")
    return start


def _stands_over_numbers(cells: list[str], rows: list[list[str]], numeric: set[int]) -> bool:
    """Whether a first line has words over weights, or over numbered nodes, and so is no edge."""
    if 2 in numeric and not is_number(cells[2]):
        return True
    return 0 in numeric and not any(map(is_number, cells)) and all(is_number(row[0]) for row in rows)


def _column_of_weights(keys: list[str], ends: tuple[int, int], numeric: set[int]) -> int | None:
    if keys[0] == "biogridinteractionid":  # Its scores are each experiment's own.
        return None
    for name in _WEIGHTS:
        if name in keys and (name == "weight" or keys.index(name) in numeric):
            return keys.index(name)
    last = len(keys) - 1
    if last == max(ends) + 1 <= 3 and last in numeric:
        return last
    return None


def _cells(layout: Layout, columns: list[int]) -> pd.DataFrame:
    if not layout.body:
        raise ValueError(f"{layout.path} holds no edge.")
    options = {"sep": layout.separator, "skipinitialspace": True, "dtype": object, "na_filter": False}
    try:
        table = pd.read_csv(io.BytesIO(b"\n".join(layout.body)), header=None, usecols=columns, **options)
    except UnicodeDecodeError as error:
        raise ValueError(f"{layout.path} is not UTF-8 text. Save it as that, plain or gzipped.") from error
    except (ParserError, ValueError) as error:
        raise ValueError(f"{layout.path} is not a table of edges: {error}") from error
    return table.fillna("").apply(lambda column: _each_once(column, str.strip))


def _weights(layout: Layout, cells: pd.Series, edges: pd.DataFrame) -> pd.Series:
    def number(cell: str) -> float:
        if is_number(cell) and len(re.findall("[.,]", cell)) < 2:
            return float(cell.replace(",", "."))
        return np.nan

    weights = _each_once(cells, number).astype(float)
    for row in np.flatnonzero(~((weights >= 0) & (weights < np.inf)))[:1]:
        if is_missing(cells[row]):
            found = "no weight"
        else:
            found = f"the weight {cells[row][:40]!r}"
        raise ValueError(
            f"In {layout.path}, the edge from {edges['source'][row][:40]!r} to {edges['target'][row][:40]!r} has "
            f"{found}. Each needs a number of at least 0."
        )
    # As STRING's bulk files have them.
    is_in_thousandths = "combined_score" in map(str.lower, layout.header) and weights.max() > 1
    return weights / 1000 if is_in_thousandths else weights


def _each_once(column: pd.Series, function: Callable[[str], Any]) -> pd.Series:
    return column.map({cell: function(cell) for cell in column.unique()})
