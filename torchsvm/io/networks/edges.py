"""Reads a network: a plain list of edges, SIF, or the tables of STRING and BioGRID."""

import io
import re
from collections.abc import Callable, Collection
from typing import Any

import numpy as np
import pandas as pd
from pandas.errors import ParserError

from torchsvm.io.expression.headings import plain
from torchsvm.io.files import PathName, only_file
from torchsvm.io.layout import Layout, lines_of
from torchsvm.io.networks.sif import as_sif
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
# The words, as `plain` leaves them, that other headers put over the ends.
_KIND_OF_NODE = re.compile(
    r"(tf|transcriptionfactor|regulator|target|source|from|to|gene|protein|node|bait|prey|ligand|receptor|mirna|drug"
    r"|kinase|substrate|parent|child|interactor|partner|symbol|id|name)+"
)
_WEIGHTS = ("weight", "combinedscore", "score", "confidence")
_COMMENTED_HEADER = re.compile(rb'(?i)"?#\s*(node1|biogrid interaction id|source|from|protein1|gene1)"?\s*[\t,; ]')
_NO_BREAK_SPACE = "\N{NO-BREAK SPACE}".encode()  # In text from a web page, it may be what separates two nodes.
_LINES_OF_PREAMBLE = 100
_LINES_OF_A_TITLE = 5


def read_network(path: PathName, *, nodes: Collection[str] = ()) -> pd.DataFrame:
    r"""Read a network's edges, for the kernels `Diffusion` and `RegularizedLaplacian`.

    It takes a plain list of edges with or without weights, STRING's exports and bulk files, BioGRID's TAB 2 and TAB 3
    files, and SIF. An edge that lacks a node is dropped.

    Parameters
    ----------
    path : str or path-like
        The file, plain or compressed. If a plain list has over three columns, name them source, target and weight.
    nodes : collection of str, default=()
        Names to expect. Where the file names its nodes in several ways, as STRING and BioGRID do, the way that has
        most of these is taken. By default it is the genes' symbols.

    Returns
    -------
    edges : DataFrame of shape (n_edges, 3)
        The columns are `source`, `target` and `weight`. The weight is 1 if the file has none, and for BioGRID. For
        STRING it is the combined score, from 0 to 1. `.attrs["notes"]` says what was read.

    Examples
    --------
    >>> from pathlib import Path
    >>> from torchsvm import read_network
    >>> _ = Path("edges.txt").write_text("TP53 MDM2 0.9\nTP53 ATM 0.7\n")
    >>> edges = read_network("edges.txt")
    >>> edges
      source target  weight
    0   TP53   MDM2     0.9
    1   TP53    ATM     0.7
    >>> edges.attrs["notes"]
    ['Read edges.txt: 2 edges with weights, between 3 nodes.']
    """
    with only_file(path) as file:
        lines = _from_header([line.replace(_NO_BREAK_SPACE, b" ") for line in lines_of(file)])
    sif = None
    if not any(map(_names_ends, lines[:_LINES_OF_A_TITLE])):
        sif = as_sif(path, lines, is_named_sif=".sif" in map(str.lower, file.path.suffixes))
    if sif is None:
        edges = _edges_of_table(path, lines, nodes)
    else:
        edges = pd.DataFrame([(row[0], node) for row in sif for node in row[2:]], columns=["source", "target"])
    weighting = "weights"
    if "weight" not in edges:
        edges["weight"] = 1.0
        weighting = "no weights"

    lacks_node = edges[["source", "target"]].isin(["", "-"]).any(axis=1)
    if lacks_node.all():
        raise ValueError(f"{path} holds no edge with a node at both ends.")
    edges = edges[~lacks_node].reset_index(drop=True)
    n_nodes = len(pd.unique(pd.concat([edges["source"], edges["target"]])))
    notes = [f"Read {path}: {len(edges):,} edges with {weighting}, between {n_nodes:,} nodes."]
    if lacks_node.any():
        notes.append(f"Dropped {lacks_node.sum():,} edges that lack a node.")
    edges.attrs["notes"] = notes
    return edges


def _edges_of_table(path: PathName, lines: list[bytes], nodes: Collection[str]) -> pd.DataFrame:
    """The sources and targets, and the weights if there are any."""
    layout, pairs, weight_column = _columns(path, lines)
    if not len(nodes):
        pairs = pairs[:1]
    needed = {column for pair in pairs for column in pair}
    if weight_column is not None:
        needed.add(weight_column)
    table = _cells(layout, sorted(needed))
    wanted = {str(node).casefold() for node in nodes}

    def count_wanted(pair: tuple[int, int]) -> int:
        names = {name.casefold() for column in pair for name in table[column].unique()}
        return len(wanted & names)

    source, target = max(pairs, key=count_wanted)
    edges = pd.DataFrame({"source": table[source], "target": table[target]})
    if weight_column is not None:
        edges["weight"] = _weights(layout, table[weight_column], edges)
    return edges


def _names_ends(line: bytes) -> bool:
    """Whether a line is a header that says which columns hold the edges."""
    keys = set(map(plain, re.split(r"[\t,; ]", line.decode())))
    return any(first in keys and second in keys for first, second in _ENDS)


def _columns(path: PathName, lines: list[bytes]) -> tuple[Layout, list[tuple[int, int]], int | None]:
    """The table, the pairs of columns that could be the edges' ends, and the column of weights."""
    layout = Layout.of(path, lines)
    keys = list(map(plain, layout.header))
    rows = [layout.cells(line) for line in layout.some_lines()]
    numeric = set()  # The columns in which a number was seen.
    for row in rows:
        numeric |= {j for j, cell in enumerate(row[: len(keys)]) if is_number(cell)}
    pairs = [(keys.index(first), keys.index(second)) for first, second in _ENDS if first in keys and second in keys]
    if not pairs:
        start = _first_of_unnamed_ends(path, keys, numeric)
        pairs = [(start, start + 1)]
        has_header = start > 0 or _names_weights(keys) or _stands_over_numbers(layout.header, rows, numeric)
        if not (has_header or _are_kinds_of_node(keys[:2], rows)):
            first_edge = layout.header
            layout.body.insert(0, layout.separator.join(f'"{cell}"' for cell in first_edge).encode())
            if len(first_edge) > 2 and is_number(first_edge[2]):
                numeric.add(2)
    return layout, pairs, _column_of_weights(keys, pairs[0], numeric)


def _from_header(lines: list[bytes]) -> list[bytes]:
    """The lines from a header that starts with "#", as STRING's and BioGRID's do, or else all of them."""
    for i, line in enumerate(lines[:_LINES_OF_PREAMBLE]):
        if _COMMENTED_HEADER.match(line):
            return [line.replace(b"#", b"", 1), *lines[i + 1 :]]
    return lines


def _names_weights(keys: list[str]) -> bool:
    return any(key in _WEIGHTS for key in keys)


def _are_kinds_of_node(keys: list[str], rows: list[list[str]]) -> bool:
    """Whether two cells, such as "TF" and "Target" or "V1" and "V2", are headings, and not nodes with such names."""
    first, second = keys
    nodes = [plain(cell) for row in rows for cell in row[:2]]
    stem = first[:-1]
    if stem == second[:-1] and first[-1:] + second[-1:] in ("12", "ab"):
        is_heading = stem in ("v", "x", "column") or _KIND_OF_NODE.fullmatch(stem) is not None
        return is_heading and not any(node.startswith(stem) and node[len(stem) :].isdigit() for node in nodes)
    return all(map(_KIND_OF_NODE.fullmatch, keys)) and second not in nodes


def _first_of_unnamed_ends(path: PathName, keys: list[str], numeric: set[int]) -> int:
    """The column of sources, where the header does not say. The targets are in the next."""
    has_row_numbers = keys[0] in ("", "index") and len(keys) > 2  # As pandas and R write them.
    start = 1 if has_row_numbers else 0
    if keys[start + 1] in _WEIGHTS:
        raise ValueError(f"{path} has one column of nodes before its weights, where an edge needs two.")
    after_ends = range(start + 2, len(keys))
    if len(after_ends) > 1 and not _names_weights(keys) and any(j in numeric for j in after_ends):
        raise ValueError(f"Name the columns of {path} that hold the edges: source, target and weight.")
    return start


def _stands_over_numbers(cells: list[str], rows: list[list[str]], numeric: set[int]) -> bool:
    """Whether a first line has words over weights, or over numbered nodes, and so is no edge."""
    if 2 in numeric and not is_number(cells[2]):
        return True
    return 0 in numeric and not any(map(is_number, cells)) and all(is_number(row[0]) for row in rows)


def _column_of_weights(keys: list[str], ends: tuple[int, int], numeric: set[int]) -> int | None:
    """The column that is named as weights, or else a last column of numbers straight after the ends, or None."""
    if keys[0] == "biogridinteractionid":  # Its scores are on a different scale for each experiment.
        return None
    for name in _WEIGHTS:
        if name in keys and (name == "weight" or keys.index(name) in numeric):
            return keys.index(name)
    last = len(keys) - 1
    if len(keys) <= 4 and last == max(ends) + 1 and last in numeric:
        return last
    return None


def _cells(layout: Layout, columns: list[int]) -> pd.DataFrame:
    """These columns of the body, as text, labelled by their positions."""
    if not layout.body:
        raise ValueError(f"{layout.path} holds no edge.")
    options = {"sep": layout.separator, "skipinitialspace": True, "dtype": object, "na_filter": False}
    try:
        table = pd.read_csv(io.BytesIO(b"\n".join(layout.body)), header=None, usecols=columns, **options)
    except (ParserError, ValueError) as error:
        raise ValueError(f"{layout.path} is not a table of edges: {error}") from error
    if list(table) != columns:
        raise ValueError(f"{layout.path} is not a table of edges: its first edge lacks some of the columns.")
    return table.fillna("").apply(lambda column: _map_distinct(column, str.strip))


def _weights(layout: Layout, cells: pd.Series, edges: pd.DataFrame) -> pd.Series:
    """Parse a column of weights. `edges` is only for naming an edge whose weight is invalid."""

    def number(cell: str) -> float:
        if is_number(cell) and len(re.findall("[.,]", cell)) < 2:
            return float(cell.replace(",", "."))
        return np.nan

    weights = _map_distinct(cells, number).astype(float)
    is_valid = (weights >= 0) & (weights < np.inf)
    if not is_valid.all():
        row = np.flatnonzero(~is_valid)[0]
        if is_missing(cells[row]):
            found = "no weight"
        else:
            found = f"the weight {cells[row][:40]!r}"
        raise ValueError(
            f"In {layout.path}, the edge from {edges['source'][row][:40]!r} to {edges['target'][row][:40]!r} has "
            f"{found}. Each needs a number of at least 0."
        )
    if "combined_score" in map(str.lower, layout.header) and weights.max() > 1:
        return weights / 1000  # STRING's bulk files give scores in thousandths.
    return weights


def _map_distinct(column: pd.Series, function: Callable[[str], Any]) -> pd.Series:
    """Map a column, calling the function only once for each distinct cell."""
    return column.map({cell: function(cell) for cell in column.unique()})
