"""Counts for any number of cells, made from a few thousand. Files of them are kept in `results/atlas`.

A new cell adds up three cells of one type, and keeps each of their molecules with a chance of 0.4. Each type has some
subtypes, and a subtype halves or doubles that chance in 3% of the genes. Held-out cells have other parents.
"""

import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import io, sparse

from bench.data import located
from torchsvm.datasets import TrainTest, make_cells
from torchsvm.io.files import replacing

CACHE = Path(os.environ.get("TORCHSVM_ATLAS") or Path(__file__).parents[1] / "results" / "atlas")
_BLOCK = 5000  # Cells.
_N_PARENTS = 3
_N_TEST = 5000


@dataclass(frozen=True)
class Parents:
    counts: sparse.csr_array
    types: NDArray[np.str_]

    @classmethod
    def of_pbmc3k(cls) -> Self:
        counts = sparse.csr_array(io.mmread(located("pbmc3k/matrix.mtx.gz")).T, dtype=np.int32)
        types = pd.read_table(located("pbmc3k/cells.tsv"), index_col="barcode")["cell_type"]
        barcodes = pd.read_table(located("pbmc3k/barcodes.tsv.gz"), header=None)[0]
        return cls(counts, types[barcodes].to_numpy(str))

    @classmethod
    def simulated(cls) -> Self:
        """Of about the same size, for a machine that has no data sets."""
        logged, codes, *_ = make_cells(2700, 10_000, 9)
        return cls(sparse.csr_array(logged.expm1().rint(), dtype=np.int32), codes.astype(str))

    def half(self, *, held_out: bool) -> Self:
        rows = slice(int(held_out), None, 2)
        return type(self)(self.counts[rows], self.types[rows])

    def blocks(self, n_cells: int, n_subtypes: int, seed: int) -> Iterator[tuple[sparse.csr_array, NDArray]]:
        sizes = np.diff(np.r_[0:n_cells:_BLOCK, n_cells])
        n_threads = os.cpu_count() or 1
        with ThreadPoolExecutor(n_threads) as pool:
            for first in range(0, len(sizes), n_threads):  # No more are held than are being made.
                numbers = range(first, min(first + n_threads, len(sizes)))
                yield from pool.map(lambda number: self._block(sizes[number], n_subtypes, [seed, number]), numbers)

    def _block(self, n_cells: int, n_subtypes: int, seed: list[int]) -> tuple[sparse.csr_array, NDArray]:
        random = np.random.default_rng(seed)
        by_type = np.argsort(self.types, kind="stable")
        names, firsts, sizes = np.unique(self.types[by_type], return_index=True, return_counts=True)
        types = random.choice(len(names), n_cells, p=sizes / sizes.sum())
        parents = by_type[firsts[types] + random.integers(sizes[types], size=(_N_PARENTS, n_cells))]
        counts = sum((self.counts[rows] for rows in parents[1:]), self.counts[parents[0]])

        chances = np.full((n_subtypes, counts.shape[1]), 0.4)
        if n_subtypes > 1:
            chances *= np.random.default_rng(0).choice([0.5, 1, 2], chances.shape, p=[0.015, 0.97, 0.015])
        subtypes = random.integers(n_subtypes, size=n_cells)
        counts.data = random.binomial(counts.data, chances[subtypes.repeat(np.diff(counts.indptr)), counts.indices])
        counts.eliminate_zeros()
        return counts.astype(np.float32), np.char.add(names[types], np.char.mod(" %d", subtypes))


def in_memory(n_cells: int, n_subtypes: int = 1, parents: Parents | None = None) -> TrainTest:
    """Sparse float32 counts. The parents are pbmc3k's, unless others are given."""
    parents = parents or Parents.of_pbmc3k()
    parts = []
    for size, held_out in ((n_cells, False), (_N_TEST, True)):
        counts, labels = zip(*parents.half(held_out=held_out).blocks(size, n_subtypes, int(held_out)), strict=True)
        parts += [sparse.csr_matrix(sparse.vstack(counts, format="csr")), np.concatenate(labels)]
    return TrainTest(*parts)


def in_file(n_cells: int, n_subtypes: int = 1, *, held_out: bool = False) -> Path:
    """An h5ad file of the same cells, with a column `cell_type`. It is written a block at a time, and only once."""
    import anndata
    import h5py

    path = CACHE / f"{'held-out' if held_out else 'cells'}-{n_cells}-{n_subtypes}.h5ad"
    if path.exists():
        return path
    CACHE.mkdir(parents=True, exist_ok=True)
    parents = Parents.of_pbmc3k().half(held_out=held_out)
    labels: list[Any] = []
    with replacing(path) as draft:
        anndata.AnnData(var=pd.DataFrame(index=[f"G{gene}" for gene in range(parents.counts.shape[1])])).write(draft)
        with h5py.File(draft, "r+") as file:
            for counts, types in parents.blocks(n_cells, n_subtypes, int(held_out)):
                if labels:
                    anndata.io.sparse_dataset(file["X"]).append(counts)
                else:
                    anndata.io.write_elem(file, "X", counts, dataset_kwargs={"indptr_dtype": "int64"})
                labels += types.tolist()
            obs = pd.DataFrame({"cell_type": pd.Categorical(labels)}, [f"cell{cell}" for cell in range(n_cells)])
            with anndata.settings.override(allow_write_nullable_strings=True):
                anndata.io.write_elem(file, "obs", obs)
    return path
