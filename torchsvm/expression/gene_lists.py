"""Reads the genes to train on from a file: a list of names, or a data set whose genes are taken."""

import re
from itertools import islice
from pathlib import Path

import h5py

from torchsvm.expression.gene_names import is_worth_keeping
from torchsvm.expression.preparation import namings_of
from torchsvm.io.expression.reader import read
from torchsvm.io.files import reading
from torchsvm.io.numbers import is_number

_SEPARATOR = re.compile(r"[\t,;]")
_HEADINGS = {"gene", "genes", "gene_id", "symbol", "gene_symbol", "name", "id", "x", ""}
_LINES_LOOKED_AT = 200


def read_gene_list(path: Path) -> list[str]:
    """The names. A data set gives all that its genes go by, so that either kind of name can match."""
    if not path.exists():
        raise ValueError(f"--genes takes a count, all, or a file of genes, and there is no file {path}.")
    if _is_data_set(path):
        return _genes_of_data_set(path)
    with reading(path) as file:
        rows = [_cells(line) for line in file if line.strip() and not line.startswith("#")]
    if len(rows) == 1:
        names = rows[0]
    else:
        names = [cells[0] for cells in rows]
    if names and names[0].casefold() in _HEADINGS:
        names = names[1:]
    if not names:
        raise ValueError(f"{path} lists no genes.")
    return names


def _is_data_set(path: Path) -> bool:
    """Whether it has several numbers on a line, or is no text. A list may have a weight or two beside each name."""
    if path.is_dir() or h5py.is_hdf5(path):
        return True
    try:
        with reading(path) as file:
            lines = list(islice(file, _LINES_LOOKED_AT))
    except ValueError:
        return True
    return len(lines) > 1 and any(sum(map(is_number, _cells(line)[1:])) > 2 for line in lines)


def _genes_of_data_set(path: Path) -> list[str]:
    try:
        data = read(path)
    except ValueError as error:
        # With no labels, a table's two axes may look alike. Its samples' names will simply match no gene.
        try:
            data = read(path, samples="columns")
        except ValueError:
            raise error from None
        return [*data.var_names, *data.obs_names]
    first, *others = namings_of(data)
    return [name for naming in (first, *filter(is_worth_keeping, others)) for name in naming]


def _cells(line: str) -> list[str]:
    return [cell.strip().strip('"') for cell in _SEPARATOR.split(line.strip("\r\n"))]
