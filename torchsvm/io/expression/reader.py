"""Reads an expression matrix in any of its formats, turns it the right way, and joins its labels."""

import os
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from torchsvm.features.names import listed
from torchsvm.io.expression import counts, microarrays, single_cells, svmlight
from torchsvm.io.expression.labels import Labels, find_ids, typed
from torchsvm.io.expression.matrix import Matrix, named
from torchsvm.io.expression.tables import annotation_names, read_table, with_sample_names
from torchsvm.io.files import PathName, reading_bytes
from torchsvm.io.layout import Layout, read_lines

_HDF5 = b"\x89HDF"
_FEATURE_COUNTS_HEADER = ["geneid", "chr", "start", "end", "strand", "length"]
_GENE_AS_DATE = r"(?i)\d+-(mar|sep|oct|dec|feb|nov|apr)|(mar|sep|oct|dec)-\d+"


@dataclass(frozen=True)
class _Options:
    annotations: Sequence[str]
    genes: Sequence[str]
    decimal: str | None
    sheet: str | None
    layer: str | None
    strand: str | None


def read(
    path: PathName | Sequence[PathName],
    labels: Any = None,
    *,
    samples: str | None = None,
    genes: Sequence[str] = (),
    annotations: Sequence[str] = (),
    decimal: str | None = None,
    sheet: str | None = None,
    layer: str | None = None,
    strand: str | None = None,
) -> Any:
    r"""Read an expression matrix, and its samples' labels, as an AnnData of samples by genes.

    It recognises delimited text, spreadsheets, GCT and RES files, GEO series matrices, the counts of featureCounts,
    HTSeq and STAR, 10x folders and HDF5 files, h5ad, and svmlight. The whole matrix is held in memory.

    Parameters
    ----------
    path : str, path-like or a list of them
        A file, plain or compressed; a 10x folder; or a folder or a list of files with one sample's counts each.
    labels : str, path-like, DataFrame or Series, default=None
        A table of the samples, or a CLS file. It is joined into `.obs` by id, and samples that it lacks are dropped
        with a warning. Only a CLS file, which has no ids, is joined by position.
    samples : {"rows", "columns"}, default=None
        Where a table has its samples. None infers that from the labels' ids, from `genes`, from a row or column of
        labels, or from the header, and is an error if none of those shows it.
    genes : sequence of str, default=()
        Names to expect, such as a model's `feature_names_in_`. They show which way round a table is, and which
        all-zero columns an svmlight file has. They do not select genes.
    annotations : str or sequence of str, default=()
        A table's rows or columns of numbers that belong in `.obs`, such as a numeric target.
    decimal : {".", ","}, default=None
        The decimal mark, for a table that could be read either way. None infers it.
    sheet : str, default=None
        Which of a spreadsheet's sheets to read. None is the only one that holds a table.
    layer : str, default=None
        Which of an h5ad file's layers to read, or "raw". None is `.X`.
    strand : {"unstranded", "forward", "reverse"}, default=None
        Which of STAR's three counts to read. None is the one that fits the reads.

    Returns
    -------
    data : AnnData of shape (n_samples, n_genes)
        `.X` is sparse if the file is, and has NaN for a missing value. `.obs` describes the samples, and `.var` the
        genes. Repeated ids are all kept, the later as NAME#1. `.uns["notes"]` says what was read, dropped and matched.

    Examples
    --------
    >>> from pathlib import Path
    >>> from torchsvm import read
    >>> _ = Path("counts.csv").write_text("gene,S1,S2\nTP53,10,0\nMYC,3,25\nCD4,7,8\n")
    >>> _ = Path("samples.csv").write_text("sample,tumour\nS2,AML\nS1,ALL\n")
    >>> data = read("counts.csv", labels="samples.csv")
    >>> data.X
    array([[10.,  3.,  7.],
           [ 0., 25.,  8.]])
    >>> data.obs["tumour"].to_dict()
    {'S1': 'ALL', 'S2': 'AML'}
    >>> data.uns["notes"][0]
    'Read counts.csv (table): 2 samples in columns, and 3 genes.'
    """
    import anndata

    if samples not in (None, "rows", "columns") or decimal not in (None, ".", ","):
        raise ValueError(f"samples={samples!r} must be 'rows' or 'columns', and decimal={decimal!r} '.' or ','.")
    if isinstance(annotations, str):
        annotations = [annotations]
    if isinstance(path, str | os.PathLike):
        paths = [Path(path)]
    else:
        paths = [Path(file) for file in path]
    if len(paths) == 1:
        name = str(paths[0])
    else:
        name = f"{len(paths)} files"
    matrix = _read_matrix(paths, _Options(annotations, list(genes), decimal, sheet, layer, strand))
    label_table = None if labels is None else Labels(labels)

    if matrix.format == "table":
        matrix.samples = samples or _orientation(name, matrix, label_table, genes, annotations)
    elif samples not in (None, matrix.samples):
        raise ValueError(f"The samples of {name} ({matrix.format}) are always in {matrix.samples}.")
    if matrix.samples == "rows":  # From here on genes are in rows, and `matrix.samples` only says what the file had.
        matrix.values = matrix.values.T
        matrix.rows, matrix.columns = matrix.columns, matrix.rows
    if matrix.format == "table":
        _move_annotations(matrix, annotations)
    is_joined_by_position = label_table is not None and label_table.is_by_position
    if not sparse.issparse(matrix.values) and not is_joined_by_position:
        _drop_empty_samples(matrix)

    values = matrix.values.T
    obs = matrix.columns
    var = matrix.rows
    notes = matrix.notes
    if 0 in values.shape:
        raise ValueError(f"{name} holds {len(obs)} samples and {len(var)} genes.")
    contents = f"{len(obs):,} samples in {matrix.samples}, and {len(var):,} genes"
    notes.insert(0, f"Read {name} ({matrix.format}): {contents}.")

    if label_table is not None:
        all_ids = obs.index
        obs, is_found = label_table.joined(obs, notes)
        if not is_found.all():
            dropped = all_ids[~is_found]
            notes.append(f"Dropped {len(dropped):,} samples that {label_table.name} lacks: {listed(dropped)}.")
            warnings.warn(notes[-1], stacklevel=2)
            values = values[is_found]
    elif 2 * obs.index.nunique() <= len(obs) and "label" not in obs:
        notes.append("The samples' names repeat, so they are taken as their labels.")
        occurrence = obs.groupby(level=0).cumcount() + 1
        obs = named(obs.index + "_" + occurrence.astype(str), label=obs.index.to_numpy())

    if sparse.issparse(values):
        values = sparse.csr_matrix(values)
    else:
        values = np.ascontiguousarray(values)
    if matrix.format != "h5ad file" or label_table is not None:  # An h5ad file's own columns have types already.
        obs = typed(obs)
    obs = _with_unique_ids(obs, "samples", notes)
    var = _with_unique_ids(var, "genes", notes)
    return anndata.AnnData(values, obs, var, {"notes": notes})


def _read_matrix(paths: list[Path], options: _Options) -> Matrix:
    """Choose the reader for several files, a folder, an HDF5 file or text."""
    if not paths:
        raise ValueError("There is no file to read.")
    if len(paths) > 1:
        return counts.read_counts(paths, options.strand)
    [path] = paths
    if mtx := single_cells.find_mtx(path):
        return single_cells.read_mtx(mtx)
    if path.is_dir():
        files = sorted(path.glob("**/*ReadsPerGene.out.tab*"))  # STAR's, which may have a subfolder each.
        if not files:
            files = sorted(entry for entry in path.glob("[!.]*") if entry.is_file())
        if not files:
            raise ValueError(f"{path} holds neither a 10x matrix nor files of counts.")
        return counts.read_counts(files, options.strand)
    if path.is_file():
        with reading_bytes(path, is_kept=False) as file:
            is_hdf5 = file.read(len(_HDF5)) == _HDF5
        if is_hdf5:
            return single_cells.read_hdf5(path, options.layer)
    return _read_text(path, read_lines(path, options.sheet), options)


def _read_text(path: Path, lines: list[bytes], options: _Options) -> Matrix:
    """Recognise a text format by its first lines, and read it."""
    if lines[0].startswith((b"#1.2", b"#1.3")):
        return microarrays.read_gct(path, lines, options.decimal)
    if lines[0].lower().lstrip(b'"').startswith((b"!series", b"!sample")):
        return microarrays.read_series_matrix(path, lines, options.decimal)
    if microarrays.is_res(lines):
        return microarrays.read_res(path, lines, options.decimal)
    if svmlight.is_svmlight(lines):
        return svmlight.read_svmlight(path, lines, options.genes)
    if lines[0].startswith(b">"):
        raise ValueError(f"{path} holds sequences, and no expression. `torchsvm gkm` and `read_fasta` take those.")
    if ".cls" in path.suffixes:
        raise ValueError(f"{path} holds labels, and no values. Give it as the labels of a GCT or RES file.")
    layout = Layout.of(path, lines)
    if counts.is_one_sample(layout):
        return counts.read_counts([path], options.strand)
    if any(mark in lines[0].lower() for mark in (b"node1\tnode2", b"interactor a")):
        raise ValueError(f"{path} lists the edges of a network, and is no expression matrix.")
    matrix = read_table(layout, options.annotations, options.decimal)
    counts.drop_summaries(matrix)
    if [name.lower() for name in layout.header[:6]] == _FEATURE_COUNTS_HEADER:
        return with_sample_names(matrix)
    return matrix


def _orientation(
    name: str, matrix: Matrix, labels: Labels | None, genes: Sequence[str], annotations: Sequence[str]
) -> str:
    """Whether a table's samples are its "rows" or its "columns".

    Each kind of evidence is a pair of counts: for samples in rows, and for samples in columns. The first kind with one
    count over twice the other decides. If none does, the header decides.
    """
    rows = matrix.rows
    columns = matrix.columns
    by_ids = (0, 0)
    if labels is not None:
        by_ids = (labels.count_found(rows), labels.count_found(columns))
    by_genes = (_count_genes(genes, columns), _count_genes(genes, rows))
    by_labels = (_count_labels(rows, columns, labels, annotations), _count_labels(columns, rows, labels, annotations))
    for in_rows, in_columns in (by_ids, by_genes, by_labels):
        if in_rows > 2 * in_columns:
            return "rows"
        if in_columns > 2 * in_rows:
            return "columns"
    if matrix.samples:
        return matrix.samples

    unmatched = ""
    if labels is not None and not any(by_ids):
        unmatched += "No label's id is among them. "
    if len(genes) and not any(by_genes):
        unmatched += "None is a gene of the model's. "
    raise ValueError(
        f"The samples of {name} may be its rows ({listed(rows.index, 3)}) or its columns "
        f"({listed(columns.index, 3)}). {unmatched}Say which: --samples rows, or --samples columns."
    )


def _count_genes(genes: Sequence[str], axis: pd.DataFrame) -> int:
    """The most of these genes that are found among an axis's ids, or in any one of its annotations."""
    if not len(genes):
        return 0
    sources = [axis.index, *(column for _, column in axis.items())]
    return max(int(np.sum(find_ids(genes, source) >= 0)) for source in sources)


def _count_labels(
    sample_axis: pd.DataFrame, gene_axis: pd.DataFrame, labels: Labels | None, annotations: Sequence[str]
) -> int:
    """How many sets of labels the samples would have, if the axes were this way round."""
    wanted = annotation_names(annotations)
    count = sum(str(name).casefold() in wanted for name in (*sample_axis.columns, *gene_axis.index))
    if labels is not None and labels.is_by_position and len(labels.table) == len(sample_axis):
        count += 1
    return count


def _move_annotations(matrix: Matrix, annotations: Sequence[str]) -> None:
    """Move rows of labels and annotations from among the genes to the samples' table."""
    is_moved = matrix.rows.index.str.casefold().isin(annotation_names(annotations))
    if is_moved.any():
        for name, values in zip(matrix.rows.index[is_moved], matrix.values[is_moved], strict=True):
            matrix.columns[name] = pd.to_numeric(values, downcast="integer")
        matrix.values = matrix.values[~is_moved]
        matrix.rows = matrix.rows[~is_moved]
    if len(matrix.rows.columns):
        matrix.notes.append(f"Took {listed(matrix.rows.columns)} to describe the genes, and not as samples.")


def _drop_empty_samples(matrix: Matrix) -> None:
    """Drop the samples whose values are all missing."""
    suspects = np.flatnonzero(np.isnan(matrix.values[:1]).all(0))  # The first gene rules most out, at little cost.
    empty = suspects[np.isnan(matrix.values[:, suspects]).all(0)]
    if not len(empty):
        return
    axis = "row" if matrix.samples == "rows" else "column"
    matrix.notes.append(f"Dropped {len(empty):,} empty {axis}(s), headed {listed(matrix.columns.index[empty])}.")
    kept = np.delete(np.arange(len(matrix.columns)), empty)
    matrix.values = matrix.values[:, kept]
    matrix.columns = matrix.columns.iloc[kept]


def _with_unique_ids(table: pd.DataFrame, kind: str, notes: list[str]) -> pd.DataFrame:
    """Rename repeats of an id to NAME#1, NAME#2 and so on. `kind` is "samples" or "genes", for the note."""
    ids = table.index.astype(str).astype(object)
    repeated = ids[ids.duplicated()].unique()
    if len(repeated):
        from anndata.utils import make_index_unique

        with warnings.catch_warnings(action="ignore"):
            ids = make_index_unique(ids, "#")
        note = f"Several {kind} go by the same name: {listed(repeated)}. All are kept, the later as NAME#1."
        if repeated.str.fullmatch(_GENE_AS_DATE).any():
            note += " A spreadsheet seems to have turned names such as MARCH1 and MARC1 into dates."
        notes.append(note)
    return table.set_axis(ids.rename(None))
