"""Matrix Market files with their lists of genes and cells, as Cell Ranger, GEO, kb and R lay them out."""

import re
from collections import defaultdict
from collections.abc import Sequence
from io import BufferedReader, RawIOBase
from itertools import pairwise
from pathlib import Path, PurePath
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import io, sparse

from torchsvm.features.names import listed
from torchsvm.io.expression.cells import join_genomes, join_samples, keep_genes
from torchsvm.io.expression.id_lists import read_lists
from torchsvm.io.expression.matrix import Matrix
from torchsvm.io.expression.naming import names_of_files
from torchsvm.io.expression.source import Source
from torchsvm.io.limits import Guarded, require_room
from torchsvm.io.packing import File, files_beside

_BANNER = re.compile(rb"(?i)%%MatrixMarket[ \t]")
_SIZES = re.compile(rb"(?m)^[ \t]*(\d{1,18})[ \t]+(\d{1,18})(?:[ \t]+(\d{1,18}))?\s*$")
_FILTERED = re.compile(r"(?i)(?<!un)filtered")
_UNFILTERED = re.compile(r"(?i)unfiltered|(?<![a-z])raw(?![a-z])")
_BYTES_AN_ENTRY = 28  # As it is read, and then in compressed columns.


class _Part(NamedTuple):
    file: File
    genes: pd.DataFrame
    cells: pd.DataFrame


class _WholeLines(RawIOBase):
    """Passes on text that ends in a line break and has no NUL. SciPy's parser can crash the process on any other."""

    def __init__(self, stream: Guarded) -> None:
        self._stream = stream
        self._ending = b"\n"

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        chunk = self._stream.next_chunk(len(buffer))
        if b"\0" in chunk:
            raise ValueError("it holds binary data")
        if not chunk:
            chunk = self._ending
            self._ending = b""
        buffer[: len(chunk)] = chunk
        return len(chunk)


def recognises(source: Source) -> bool:
    return bool(_matrices(source.files))


def read(source: Source) -> Matrix:
    matrices = _matrices(source.files)
    neighbours = source.files
    if len(neighbours) == 1 and isinstance(source.file.path, Path):
        neighbours = files_beside(source.file.path)
    by_folder = defaultdict(list)
    for file in neighbours:
        by_folder[file.path.parent].append(file)

    wanted = _without_unfiltered(matrices)
    parts = [_Part(file, *read_lists(file, by_folder[file.path.parent])) for file in wanted]
    names = names_of_files([file.path for file in wanted])
    if len(parts) == 1:
        matrix = _read_part(parts[0])
    elif _are_genomes(parts):
        matrix = join_genomes(list(map(_read_part, parts)), names)
    elif _are_samples(parts):
        matrix = join_samples(list(map(_read_part, parts)), names)
    else:
        raise ValueError(
            f"{source.name} holds several matrices, with different genes or the same cells: {listed(wanted)}. "
            "Name one of them."
        )
    if len(wanted) < len(matrices):
        matrix.notes.append("Took the filtered cells. The unfiltered matrix also holds empty droplets.")
    return matrix


def _matrices(files: Sequence[File]) -> list[File]:
    """The Matrix Market files. One that is there both plain and compressed counts once."""
    if len(files) == 1:
        found = [file for file in files if _BANNER.match(file.head())]
    else:  # The name spares opening every file. If a file so named is damaged, reading it will say so.
        found = [file for file in files if {".mtx", ".mm"} & set(PurePath(file.path.name.lower()).suffixes[-2:])]
    return list({str(file).removesuffix(".gz"): file for file in found}.values())


def _without_unfiltered(matrices: list[File]) -> list[File]:
    """Where a tool wrote both, the matrices of cells, and not those of all droplets."""
    shared = set.intersection(*(set(file.path.parent.parts) for file in matrices))
    places = ["/".join(part for part in file.path.parts if part not in shared) for file in matrices]
    if not any(map(_FILTERED.search, places)):
        return matrices
    return [
        file
        for file, place in zip(matrices, places, strict=True)
        if _FILTERED.search(place) or not _UNFILTERED.search(place)
    ]


def _are_genomes(parts: Sequence[_Part]) -> bool:
    """Before Cell Ranger 3 each genome had a folder, whose name its genes' ids began with, or else the same cells."""
    ids = pd.concat([part.genes["gene_ids"].drop_duplicates() for part in parts])
    folders = {part.file.path.parent for part in parts}
    if not ids.is_unique or len(folders) < len(parts):
        return False
    are_prefixed = all(part.genes["gene_ids"].str.startswith(f"{part.file.path.parent.name}_").all() for part in parts)
    return are_prefixed or all(_have_same_cells(*pair) for pair in pairwise(parts))


def _are_samples(parts: Sequence[_Part]) -> bool:
    """Whether the genes are the same, and the cells are not, as they would be for spliced and unspliced counts."""
    return all(
        first.genes.equals(second.genes) and not _have_same_cells(first, second) for first, second in pairwise(parts)
    )


def _have_same_cells(first: _Part, second: _Part) -> bool:
    """Mostly, that is. A few barcodes recur by chance."""
    n_shared = first.cells.index.isin(second.cells.index).sum()
    return bool(2 * n_shared > min(len(first.cells), len(second.cells)))


def _read_part(part: _Part) -> Matrix:
    file, genes, cells = part
    n_rows, n_columns, n_entries = _announced_sizes(file)
    if sorted([n_rows, n_columns]) != sorted([len(genes), len(cells)]):
        raise ValueError(
            f"{file} is {n_rows, n_columns}, but {len(genes):,} genes and {len(cells):,} barcodes are listed."
        )
    require_room(file, _BYTES_AN_ENTRY * n_entries)
    with file.stream(is_kept=False) as stream:
        try:
            entries = sparse.coo_array(io.mmread(BufferedReader(_WholeLines(stream), 1 << 20), spmatrix=False))
            entries.data = entries.data.astype(np.float32, casting="same_kind")
        except (ValueError, OverflowError, TypeError) as error:
            raise ValueError(f"{file} is not a whole Matrix Market file: {error!s:.200}") from error
    # Only kb's name tells which way round a square matrix is.
    if n_rows != len(genes) or (n_rows == n_columns and file.path.name.startswith("cells_x_")):
        entries = entries.T
    matrix = Matrix("10x folder", entries.tocsc(), genes.drop(columns="kind"), cells, "columns")
    keep_genes(matrix, genes["kind"])
    return matrix


def _announced_sizes(file: File) -> tuple[int, int, int]:
    """The numbers of rows, columns and entries."""
    head = file.head()
    sizes = _SIZES.search(head)
    if not (_BANNER.match(head) and sizes):
        raise ValueError(f"{file} is not a whole Matrix Market file: it lacks the banner, or the line of sizes.")
    n_rows = int(sizes[1])
    n_columns = int(sizes[2])
    n_entries = int(sizes[3] or n_rows * n_columns)  # A dense file lists them all.
    return n_rows, n_columns, n_entries
