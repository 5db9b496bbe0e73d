"""What the readers of single cells share: finding their names, and putting matrices together."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from torchsvm.features.names import listed
from torchsvm.io.expression.headings import plain
from torchsvm.io.expression.matrix import Matrix, named

# The annotations that hold names, as `plain` leaves their headings, from the most likely.
GENE_NAMES = (
    *("index", "varnames", "gene", "features", "genesymbols", "genesymbol", "symbol", "genename", "genenames"),
    *("featurename", "geneshortname", "geneids", "geneid", "accession", "name", "id"),
)
CELL_NAMES = ("index", "obsnames", "cellid", "cellnames", "barcode", "barcodes")
_GENES = "Gene Expression"


def indexed_by(table: pd.DataFrame, headings: Sequence[str]) -> pd.DataFrame | None:
    """The table, with the first of these columns that it has as its index, or None."""
    by_heading = {plain(str(name)): name for name in table}
    for heading in headings:
        if heading in by_heading:
            name = by_heading[heading]
            return table.drop(columns=name).set_axis(named(map(_as_text, table[name])).index)
    return None


def _as_text(name: Any) -> Any:
    return name.decode(errors="replace") if isinstance(name, bytes) else name


def keep_genes(matrix: Matrix, kinds: Any) -> None:
    """If some of 10x's features are genes, drop the others, such as antibodies."""
    is_gene = np.array([str(kind).lower() == _GENES.lower() for kind in kinds], bool)
    if is_gene.any():
        matrix.keep_rows(is_gene, f"they are not {_GENES}")


def join_genomes(parts: Sequence[Matrix], genomes: Sequence[str]) -> Matrix:
    """All the genomes' genes. A cell that a genome does not list has no counts of it."""
    cells = pd.concat([part.columns for part in parts])
    cells = cells[~cells.index.duplicated()]
    blocks = []
    for part in parts:
        entries = sparse.coo_array(part.values)
        places = cells.index.get_indexer(part.columns.index)
        coordinates = (entries.row, places[entries.col])
        blocks.append(sparse.csc_array((entries.data, coordinates), (len(part.rows), len(cells))))
    genes = pd.concat([part.rows.assign(genome=genome) for part, genome in zip(parts, genomes, strict=True)])
    notes = [f"Took the genes of every genome: {listed(genomes)}.", *_notes_of(parts)]
    return Matrix(parts[0].format, sparse.vstack(blocks, "csc"), genes, cells, "columns", notes)


def join_samples(parts: Sequence[Matrix], samples: Sequence[str]) -> Matrix:
    """All the samples' cells, named SAMPLE_BARCODE, since barcodes recur. The parts have the same genes."""
    cells = [
        part.columns.add_prefix(f"{sample}_", axis=0).assign(sample=sample)
        for part, sample in zip(parts, samples, strict=True)
    ]
    values = sparse.hstack([part.values for part in parts], "csc")
    notes = [f"Joined the cells of {listed(samples)}. The column 'sample' says whose each is.", *_notes_of(parts)]
    return Matrix(parts[0].format, values, parts[0].rows, pd.concat(cells), "columns", notes)


def _notes_of(parts: Sequence[Matrix]) -> list[str]:
    return list(dict.fromkeys(note for part in parts for note in part.notes))
