"""The HDF5 files of 10x Genomics' Cell Ranger, and CellBender's, which add groups of their own."""

from typing import Any

import numpy as np
from scipy import sparse

from torchsvm.features.names import listed
from torchsvm.io.expression import hdf5
from torchsvm.io.expression.cells import join_genomes, keep_genes
from torchsvm.io.expression.matrix import Matrix, named
from torchsvm.io.expression.source import Source
from torchsvm.io.limits import require_room

# What other HDF5 files of the field hold at their top level.
_OTHERS = {
    "est_counts": "kallisto's abundance.h5. Name the abundance.tsv beside it",
    "umi": "Cell Ranger's molecule_info.h5. Name its filtered_feature_bc_matrix.h5",
    "assays": "an h5Seurat file. Convert it in R: SeuratDisk::Convert(file, dest = 'h5ad')",
}


def recognises(source: Source) -> bool:
    return source.head.startswith(hdf5.START)


def read(source: Source) -> Matrix:
    with hdf5.opened(source.file, source.seekable) as root:
        # Before Cell Ranger 3, each genome had a group.
        groups = {name: group for name, group in root.items() if hasattr(group, "keys") and "barcodes" in group}
        if not groups:
            for name in _OTHERS.keys() & set(root):
                raise ValueError(f"{source.file} seems to be {_OTHERS[name]}.")
            raise ValueError(f"{source.file} is an HDF5 file, but {hdf5.NONE_OF_OURS}. It holds {listed(root)}.")
        require_room(source.file, sum(map(hdf5.size_of, groups.values())))
        parts = [_read_group(group) for group in groups.values()]
        if len(parts) > 1:
            return join_genomes(parts, list(groups))
        return parts[0]


def _read_group(group: Any) -> Matrix:
    def strings(name: str) -> Any:
        return hdf5.column(group[name])

    if "features" in group:
        genes = named(strings("features/name"), gene_ids=strings("features/id"))
    else:
        genes = named(strings("gene_names"), gene_ids=strings("genes"))
    if "features/genome" in group and len(set(strings("features/genome")) - {""}) > 1:
        genes["genome"] = strings("features/genome")
    cells = named(strings("barcodes"))
    shape = tuple(group["shape"][:].tolist())
    if shape != (len(genes), len(cells)):
        raise ValueError(f"its matrix is {shape}, but it lists {len(genes):,} genes and {len(cells):,} barcodes")
    values = sparse.csc_array((group["data"].astype(np.float32)[:], group["indices"][:], group["indptr"][:]), shape)
    values.check_format()
    matrix = Matrix("10x HDF5 file", values, genes, cells, "columns")
    if "features/feature_type" in group:
        keep_genes(matrix, strings("features/feature_type"))
    return matrix
