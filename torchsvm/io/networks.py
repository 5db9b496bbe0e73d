"""Reads a network: a plain list of edges, or the tables of STRING and BioGRID."""

import io
import re
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pandas.errors import ParserError

from torchsvm.io.files import PathName
from torchsvm.io.layout import Layout, read_lines
from torchsvm.io.numbers import is_missing, is_number

# The columns of an edge's two ends, as `_key` leaves their names. The first pair that a file has is the usual one.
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
    edges["weight"] = 1.0 if weight is None else _weights(layout, table[weight], edges)
    is_whole = ~edges[["source", "target"]].isin(["", "-"]).any(axis=1)
    if not is_whole.any():
        raise ValueError(f"{path} holds no edge with a node at both ends.")
    edges = edges[is_whole].reset_index(drop=True)
    n_nodes, weighing = len(pd.unique(pd.concat([edges["source"], edges["target"]]))), "no " * (weight is None)
    notes = [f"Read {path}: {len(edges):,} edges with {weighing}weights, between {n_nodes:,} nodes."]
    edges.attrs["notes"] = notes + [f"Dropped {np.sum(~is_whole):,} edges that lack a node."] * (not is_whole.all())
    return edges


def _columns(path: PathName) -> tuple[Layout, list[tuple[int, int]], int | None]:
    """The table, the pairs of columns that could be the edges' ends, and the column of weights."""
    lines = read_lines(path)
    for i, line in enumerate(lines[:_LINES_OF_PREAMBLE]):  # These headers start as a comment does.
        if re.match(
            rb'"?#\s*(node1|biogrid interaction id|source|from|protein1|gene1)"?\s*[\t,; ]', line, re.IGNORECASE
        ):
            lines = [line.replace(b"#", b"", 1), *lines[i + 1 :]]
            break
    layout = Layout.of(path, lines)
    keys = [re.sub(r"[\W_]", "", name.lower()) for name in layout.header]
    pairs = [(keys.index(first), keys.index(second)) for first, second in _ENDS if first in keys and second in keys]
    if ".sif" in Path(path).suffixes and len(keys) == 3:
        layout.body.insert(0, lines[-len(layout.body) - 1])
        return layout, [(0, 2)], None
    rows = [layout.cells(line) for line in layout.some_lines()]
    numeric = [j for j in range(len(keys)) if any(j < len(row) and is_number(row[j]) for row in rows)]
    if not pairs:
        start = int(keys[0] in ("", "index") and len(keys) > 2)  # Row numbers, as pandas and R write them.
        pairs = [(start, start + 1)]
        if keys[start + 1] in _WEIGHTS:
            raise ValueError(f"{path} has one column of nodes before its weights, where an edge needs two.")
        if len(keys) > start + 3 and not set(keys) & set(_WEIGHTS) and any(j > start + 1 for j in numeric):
            raise ValueError(f"Name the columns of {path} that hold the edges: source, target and weight.")
        is_header = (
            start or set(keys) & set(_WEIGHTS) or (len(keys) > 2 and 2 in numeric and not is_number(layout.header[2]))
        )
        if not (
            is_header
            or (0 in numeric and not any(map(is_number, layout.header)) and all(is_number(row[0]) for row in rows))
        ):
            layout.body.insert(0, layout.separator.join(f'"{cell}"' for cell in layout.header).encode())
            numeric += [2] * (len(keys) > 2 and is_number(layout.header[2]))
    named = [
        keys.index(name) for name in _WEIGHTS if name in keys and (name == "weight" or keys.index(name) in numeric)
    ]
    last = [len(keys) - 1] if len(keys) == max(pairs[0]) + 2 <= 4 and len(keys) - 1 in numeric else []
    is_biogrid = keys[0] == "biogridinteractionid"  # Its scores are each experiment's own.
    return layout, pairs, None if is_biogrid else next(iter(named + last), None)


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
    return table.apply(lambda column: _each_once(column, str.strip))


def _weights(layout: Layout, cells: pd.Series, edges: pd.DataFrame) -> pd.Series:
    def number(cell: str) -> float:
        return float(cell.replace(",", ".")) if is_number(cell) and len(re.findall("[.,]", cell)) < 2 else np.nan

    weights = _each_once(cells, number).astype(float)
    for row in np.flatnonzero(~((weights >= 0) & (weights < np.inf)))[:1]:
        found = "no weight" if is_missing(cells[row]) else f"the weight {cells[row][:40]!r}"
        raise ValueError(
            f"In {layout.path}, the edge from {edges['source'][row][:40]!r} to {edges['target'][row][:40]!r} has "
            f"{found}. Each needs a number of at least 0."
        )
    is_in_thousandths = (
        "combined_score" in map(str.lower, layout.header) and weights.max() > 1
    )  # As STRING's bulk files.
    return weights / 1000 if is_in_thousandths else weights


def _each_once(column: pd.Series, function: Callable[[str], Any]) -> pd.Series:
    return column.map({cell: function(cell) for cell in column.unique()})
