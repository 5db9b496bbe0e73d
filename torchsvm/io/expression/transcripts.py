"""Sums transcripts to genes."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from torchsvm.features.names import gene_key, listed, positions
from torchsvm.io.expression.headings import is_about_genes
from torchsvm.io.expression.matrix import Matrix, named
from torchsvm.io.layout import Layout, read_lines
from torchsvm.io.numbers import is_missing

_GENCODE_NAME = re.compile(r"ENS[A-Z]*T\d+[^|]*\|ENS[A-Z]*G\d+[^|]*\|([^|]*\|){4}")
_VERSION = re.compile(r"^([NX][MR]_\d+)\.\d+$")  # RefSeq's. `gene_key` knows Ensembl's.


def with_short_names(rows: pd.DataFrame) -> pd.DataFrame:
    """Cut GENCODE's long names, TRANSCRIPT|GENE|...|SYMBOL|..., to the transcript's id. The gene's become columns."""
    if not (len(rows) and _GENCODE_NAME.match(rows.index[0])):
        return rows
    fields = [f"{name}|||||".split("|") for name in rows.index]
    short = named(field[0] for field in fields).index
    return rows.set_axis(short).assign(gene_id=[field[1] for field in fields], gene_name=[field[5] for field in fields])


class Transcripts:
    """A table of which transcript is whose. Its columns may be in any order, and it needs no header."""

    def __init__(self, source: Any) -> None:
        self.name = "the table of transcripts"
        if isinstance(source, Mapping):
            source = pd.Series(source)
        if isinstance(source, pd.Series):
            source = source.to_frame("gene")
        if isinstance(source, pd.DataFrame):
            if not isinstance(source.index, pd.RangeIndex):
                source = source.rename_axis(None).reset_index()
            self.table = source.astype(object).fillna("").map(str)
        else:
            self.name = str(source)
            layout = Layout.of(source, read_lines(source))
            # The first line is also kept as a row. If it is a header, it matches no transcript.
            self.table = pd.DataFrame([layout.header, *layout.padded_rows()], columns=layout.header, dtype=object)

    def sum_to_genes(self, matrix: Matrix) -> None:
        """Replace the rows of a matrix of transcripts with their genes'."""
        matrix.rows, adder = self.summing(with_short_names(matrix.rows).index, matrix.notes)
        matrix.values = adder @ matrix.values
        matrix.is_summed = True

    def summing(self, transcripts: pd.Index, notes: list[str]) -> tuple[pd.DataFrame, sparse.csr_array]:
        """The genes, and the matrix (genes, transcripts) of ones that adds up the transcripts of each."""
        columns = [column for _, column in self.table.items()]
        places = [positions(transcripts, column, _key, may_share=True) for column in columns]
        n_found = [int(np.sum(found >= 0)) for found in places]
        if not any(n_found):
            raise ValueError(
                f"No id in {self.name} is one of the transcripts, which are {listed(transcripts, 3)}. If those are "
                "genes already, leave out --transcripts."
            )
        best = int(np.argmax(n_found))
        genes = columns[self._gene_column(n_found)]
        self._check_one_gene_each(columns[best], genes)

        owners = genes.to_numpy(object)[places[best]]
        is_unknown = (places[best] < 0) | np.array(list(map(is_missing, owners)))
        owners[is_unknown] = transcripts[is_unknown]
        codes, names = pd.factorize(owners)
        n_genes = len(np.unique(codes[~is_unknown]))
        notes.append(f"Summed {np.sum(~is_unknown):,} transcripts to {n_genes:,} genes, by {self.name}.")
        if is_unknown.any():
            notes.append(f"It gives no gene for {listed(transcripts[is_unknown])}. Those are kept as they are.")
        ones = np.ones(len(codes), np.float32)
        return named(names), sparse.csr_array((ones, (codes, np.arange(len(codes)))))

    def _gene_column(self, n_found: list[int]) -> int:
        """Of the columns that list neither transcripts nor row numbers, the first headed as genes', or the first."""
        candidates = []
        for j, (heading, column) in enumerate(self.table.items()):
            is_row_numbers = heading in ("", "index") and column.iloc[1:].str.isdigit().all()
            if 2 * n_found[j] < max(n_found) and not is_row_numbers and (column != "").any():
                candidates.append(j)
        if not candidates:
            raise ValueError(f"{self.name} needs a column of genes beside its transcripts.")
        headed_as_genes = [j for j in candidates if is_about_genes(str(self.table.columns[j]))]
        return (headed_as_genes or candidates)[0]

    def _check_one_gene_each(self, transcripts: pd.Series, genes: pd.Series) -> None:
        pairs = pd.DataFrame({"transcript": transcripts.to_numpy(), "gene": genes.to_numpy()}).drop_duplicates()
        ids = pairs["transcript"]
        repeated = [name for name in ids[ids.duplicated()].unique() if not is_missing(name)]
        if repeated:
            raise ValueError(f"{self.name} gives several genes for {listed(repeated)}. Keep one row for each.")


def _key(name: str) -> str:
    """A key that ignores a transcript's version."""
    return gene_key(_VERSION.sub(r"\1", name))
