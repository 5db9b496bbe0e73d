"""Reads samples that are only nodes of a network, with nothing measured on them."""

import re
from collections.abc import Collection
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from torchsvm.io.expression.labels import Labels, typed
from torchsvm.io.expression.tables import LABEL_NAMES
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
    set_aside = {name.casefold() for name in (*labels, *LABEL_NAMES)}
    rows = [dict(list(zip(layout.header, layout.cells(line), strict=False))[1:]) for line in layout.some_lines()]
    return not any(is_number(cell) for row in rows for name, cell in row.items() if name.casefold() not in set_aside)


def read_nodes(path: Path, labels: Any = None) -> Any:
    """An AnnData. The nodes are the first column, and the others go to `.obs`."""
    import anndata

    layout = _layout(path)
    rows = [layout.row(line + layout.separator.encode() * len(layout.header)) for line in layout.body]
    table = pd.DataFrame(rows, columns=layout.header, dtype=object).drop_duplicates()
    table = table.iloc[:, 1:].set_index(pd.Index(table.iloc[:, 0].tolist(), dtype=object))
    if not len(table):
        raise ValueError(f"{path} names no node.")
    if not table.index.is_unique:
        raise ValueError(f"{path} has different rows for the same node: {table.index[table.index.duplicated()][0]!r}.")
    notes = [f"Read {path}: {len(table):,} nodes, with nothing measured on them."]
    if labels is None:
        table = table
    else:
        table = Labels(labels).joined(table, notes)[0]
    return anndata.AnnData(np.zeros((len(table), 1)), typed(table), pd.DataFrame(index=NO_GENES), {"notes": notes})


def _layout(path: Path) -> Layout:
    lines = read_lines(path)
    if any(re.search(rb"[\t,;| ]", line.strip()) for line in lines[-5:]):
        return Layout.of(path, lines)
    plain = Layout(path, "\t", ["node"], lines)
    plain.body = lines[bool(_HEADING.fullmatch(plain.cells(lines[0])[0])) :]
    return plain
