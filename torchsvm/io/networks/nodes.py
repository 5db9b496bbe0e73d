"""Reads samples that are only nodes of a network, with nothing measured on them."""

import re
from collections.abc import Collection
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from torchsvm.io.expression.headings import annotation_names
from torchsvm.io.expression.labels import Labels, typed
from torchsvm.io.layout import Layout, read_lines
from torchsvm.io.numbers import is_number

NO_GENES = ["(none)"]  # A matrix needs a column, so there is one of zeros.
_HEADING = re.compile(r"(protein|gene|node|sample|orf)?[ _]?(id|name|symbol)?s?", re.IGNORECASE)
_TABLES = {".tsv", ".csv", ".txt", ".tab", ".xlsx"}


def holds_only_nodes(path: Path, labels: Collection[str]) -> bool:
    """Whether it is a table with no numbers beyond its first column and those named `labels`."""
    if not _TABLES & {suffix.lower() for suffix in path.suffixes}:
        return False
    layout = _layout(path)
    set_aside = annotation_names(labels)
    rows = [layout.cells(line) for line in layout.some_lines()]
    for row in rows:
        by_name = dict(zip(layout.header[1:], row[1:], strict=False))
        if any(is_number(cell) for name, cell in by_name.items() if name.casefold() not in set_aside):
            return False
    return True


def read_nodes(path: Path, labels: Any = None) -> Any:
    """An AnnData with a sample for each node in the first column. The other columns, and `labels`, go to `.obs`."""
    import anndata

    layout = _layout(path)
    table = pd.DataFrame(layout.padded_rows(), columns=layout.header, dtype=object).drop_duplicates()
    nodes = pd.Index(table.iloc[:, 0].tolist(), dtype=object)
    table = table.iloc[:, 1:].set_index(nodes)
    if not len(table):
        raise ValueError(f"{path} names no node.")
    if not nodes.is_unique:
        raise ValueError(f"{path} has different rows for the same node: {nodes[nodes.duplicated()][0]!r}.")
    notes = [f"Read {path}: {len(table):,} nodes, with nothing measured on them."]
    if labels is not None:
        table, _ = Labels(labels).joined(table, notes)
    return anndata.AnnData(np.zeros((len(table), 1)), typed(table), pd.DataFrame(index=NO_GENES), {"notes": notes})


def _layout(path: Path) -> Layout:
    """The layout of a table, or of a bare list of names with or without a heading."""
    lines = read_lines(path)
    if any(re.search(rb"[\t,;| ]", line.strip()) for line in lines[-5:]):
        return Layout.of(path, lines)
    layout = Layout(path, "\t", ["node"], lines)
    first_cell = layout.cells(lines[0])[0]
    if _HEADING.fullmatch(first_cell):
        layout.body = lines[1:]
    return layout
