"""The lists of genes and of cells that lie beside a Matrix Market file."""

import csv
import re
from collections.abc import Sequence

import pandas as pd

from torchsvm.features.names import listed
from torchsvm.io.expression.headings import is_descriptive, look_like, plain
from torchsvm.io.expression.matrix import named
from torchsvm.io.layout import lines_of
from torchsvm.io.packing import File

# What a list's name calls it, from the most usual.
_OF_GENES = ("features", "genes", "genenames", "geneids", "gene", "rownames", "rows", "var")
_OF_CELLS = ("barcodes", "barcode", "cells", "cellnames", "cellids", "cellmetadata", "colnames", "cols", "obs")
_TWO_WORDS = re.compile(r"(gene|cell|row|col)[_-](names|ids|metadata)")
_SUFFIXES = re.compile(r"(\.(tsv|txt|csv|tab))?(\.(gz|bz2|xz|zst))?$")
_WORD = re.compile(r"[^\W_]+")
_BARCODE = re.compile(r".*[ACGT]{12}.*")
_OTHER_HEADINGS = ("", "x", "v1", "name", "index", "bcwells")


def read_lists(matrix: File, beside: Sequence[File]) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The genes, by symbol and with the columns `gene_ids` and `kind`, and the cells. `beside` is its folder."""
    gene_file = _list_for(matrix, beside, _OF_GENES)
    genes = _read_list(gene_file)
    cells = _read_list(_list_for(matrix, beside, _OF_CELLS))
    if look_like(_BARCODE, pd.Index(genes.iloc[:, 0])):  # Lists that are called rows and columns may be either.
        genes, cells = cells, genes

    ids = genes.iloc[:, 0].to_numpy()
    symbols = ids
    for heading, column in genes.iloc[:, 1:].items():
        if heading == 1 or re.search("name|symbol", str(heading).lower()):
            symbols = column.to_numpy()
            break
    kb_symbols = [file for file in beside if file.path.name == gene_file.path.name.replace(".txt", ".names.txt")]
    if kb_symbols and kb_symbols != [gene_file]:
        names = _read_list(kb_symbols[0]).iloc[:, 0].to_numpy()
        if len(names) == len(ids):
            symbols = names
    kinds = genes.iloc[:, 2].to_numpy() if genes.shape[1] > 2 else ""

    about_cells = {name: column.to_numpy() for name, column in cells.iloc[:, 1:].items() if isinstance(name, str)}
    return named(symbols, gene_ids=ids, kind=kinds), named(cells.iloc[:, 0], **about_cells)


def _list_for(matrix: File, beside: Sequence[File], roles: Sequence[str]) -> File:
    """The list whose name has most in common with the matrix's, or else the one that a GEO series' samples share."""
    matrix_words = set(_words(matrix))
    fitting: list[tuple[int, int, int, File]] = []  # The least is the best.
    shared = []
    for file in beside:
        words = _words(file)
        role = next((word for word in reversed(words) if word in (*_OF_GENES, *_OF_CELLS)), None)
        if role not in roles or file.path == matrix.path or words[-1] in ("mtx", "mm"):
            continue
        other_words = set(words) - {role}
        if other_words <= matrix_words:
            fitting.append((-len(other_words), roles.index(role), len(fitting), file))
        elif not any(word.startswith("gsm") for word in other_words - matrix_words):
            shared.append(file)
    if fitting:
        return min(fitting)[-1]
    if len(shared) > 1:
        raise ValueError(f"The {roles[0]} of {matrix} may be any of {listed(shared)}. Leave only one there.")
    if not shared:
        raise ValueError(f"There is no {roles[0]}.tsv, or a list with a name like it, beside {matrix}.")
    return shared[0]


def _words(file: File) -> list[str]:
    name = _SUFFIXES.sub("", file.path.name.lower(), count=1)
    return _WORD.findall(_TWO_WORDS.sub(r"\1\2", name))


def _read_list(file: File) -> pd.DataFrame:
    """The list's columns, which are numbered if it has no header. R's row numbers are dropped."""
    lines = [line.decode() for line in lines_of(file)]
    separator = next((mark for mark in ("\t", ",", ";", '" "') if mark in lines[-1]), "\t").strip('"')
    try:
        rows = [list(map(str.strip, row)) for row in csv.reader(lines, delimiter=separator)]
    except csv.Error as error:
        raise ValueError(f"{file} is not a list of names: {error}.") from error
    width = len(rows[-1])
    first = rows[0]
    has_header = len(first) == width - 1 or plain(first[0]) in _OTHER_HEADINGS or is_descriptive(first[0])
    table = pd.DataFrame(rows[1:] if has_header else rows, dtype=object)
    if table.empty or table.shape[1] != width or len(first) < width - 1 or table.isna().any(axis=None):
        raise ValueError(f"{file} is not a list of names: it has none, or its lines have different numbers of cells.")
    if width > 1 and table[0].str.isdigit().all() and _counts_up(table[0]):
        table = table.iloc[:, 1:]
    table = table.set_axis(range(table.shape[1]), axis=1)
    headings = ["", *first][-table.shape[1] :]
    if has_header and not re.fullmatch(r"V\d", headings[-1]):  # R makes up V1, V2 and so on.
        return table.set_axis(headings, axis=1)
    return table


def _counts_up(cells: pd.Series) -> bool:
    numbers = cells.tolist()
    return any(numbers == list(map(str, range(start, start + len(numbers)))) for start in (0, 1))
