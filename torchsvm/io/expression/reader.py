"""Reads an expression matrix in any of its formats, turns it the right way, and joins its labels."""

import os
import warnings
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from torchsvm.features.backed import with_backed_rows
from torchsvm.features.names import listed
from torchsvm.features.on_disk import DiskMatrix
from torchsvm.io.expression import formats
from torchsvm.io.expression.cls import READINGS
from torchsvm.io.expression.headings import annotation_names
from torchsvm.io.expression.labels import Labels, find_ids, typed
from torchsvm.io.expression.matrix import Matrix, named
from torchsvm.io.expression.source import Options, Source
from torchsvm.io.expression.tools import STRANDS
from torchsvm.io.expression.transcripts import Transcripts
from torchsvm.io.files import PathName
from torchsvm.io.packing import files_behind

_CHOICES = {
    "samples": ("rows", "columns"),
    "decimal": (".", ","),
    "strand": STRANDS,
    "quantity": ("counts", "tpm"),
    "cls": READINGS,
}
_GENE_AS_DATE = r"(?i)\d+-(mar|sep|oct|dec|feb|nov|apr)|(mar|sep|oct|dec)-\d+"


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
    quantity: str | None = None,
    transcripts: Any = None,
    cls: str | None = None,
    backed: bool = False,
) -> Any:
    r"""Read an expression matrix, and its samples' labels, as an AnnData of samples by genes.

    By their content, it recognises delimited text, spreadsheets and Parquet; GCT, gctx and RES; GEO's series matrices
    and SOFT; the output of salmon, kallisto, RSEM, GDC, featureCounts, HTSeq and STAR; Matrix Market folders, 10x and
    CellBender HDF5 files, h5ad and loom; and svmlight.

    Parameters
    ----------
    path : str, path-like or a list of them
        A file, plain or compressed; a Matrix Market folder; or a folder or a list with a quantifier's output for each
        sample. A zip or tar archive stands for the file or the folder that it holds.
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
        Which of an h5ad or loom file's layers to read, or "raw". None is `.X`.
    strand : {"unstranded", "forward", "reverse"}, default=None
        Which of STAR's or GDC's three counts to read. None is the one that fits STAR's reads, and GDC's unstranded.
    quantity : {"counts", "tpm"}, default=None
        Which column of salmon's, kallisto's, RSEM's or GDC's to read. None is the counts.
    transcripts : str, path-like, DataFrame, Series or dict, default=None
        A table of transcripts and their genes, such as tximport's tx2gene. The values are summed to those genes.
        Versions are overlooked, and a transcript that it lacks stays as it is.
    cls : {"genepattern", "gsea"}, default=None
        Whose reading of a CLS file to follow, where they differ: GenePattern numbers the classes' names from 0, and
        GSEA gives them out in order of appearance. None is an error for such a file.
    backed : bool, default=False
        Whether a large sparse matrix in an h5ad file stays there, to be read as it is needed. torchsvm's models then
        take the result without loading it. `.X[rows]` loads some rows, and `.copy()` all of them, as it takes to write
        the result or give it to other libraries. Any other matrix is held in memory.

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

    _check_choices(samples=samples, decimal=decimal, strand=strand, quantity=quantity, cls=cls)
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
    transcript_table = None if transcripts is None else Transcripts(transcripts)
    options = Options(annotations, list(genes), decimal, sheet, layer, strand, quantity, transcript_table, backed)
    matrix = _read_matrix(name, paths, options, other_inputs=[labels, transcripts])
    label_table = None if labels is None else Labels(labels, cls)

    if matrix.format == "table":
        matrix.samples = samples or _orientation(name, matrix, label_table, genes, annotations)
    elif samples not in (None, matrix.samples):
        raise ValueError(f"The samples of {name} ({matrix.format}) are always in {matrix.samples}.")
    if isinstance(matrix.values, DiskMatrix):
        values = matrix.values
        obs = matrix.rows
        var = matrix.columns
    else:
        is_joined_by_position = label_table is not None and label_table.is_by_position
        values = _by_sample(matrix, options, drops_empty=not is_joined_by_position)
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
    elif not isinstance(values, DiskMatrix):
        values = np.ascontiguousarray(values)
    has_types = matrix.format == formats.h5ad.FORMAT and label_table is None
    if not has_types:
        obs = typed(obs)
    obs = _with_unique_ids(obs, "samples", notes)
    var = _with_unique_ids(var, "genes", notes)
    if isinstance(values, DiskMatrix):
        return with_backed_rows(values, obs, var, {"notes": notes})
    return anndata.AnnData(values, obs, var, {"notes": notes})


def _by_sample(matrix: Matrix, options: Options, *, drops_empty: bool) -> Any:
    """The values (samples, genes). `matrix` is left with genes in rows, and its `samples` say what the file had."""
    if matrix.samples == "rows":
        matrix.values = matrix.values.T
        matrix.rows, matrix.columns = matrix.columns, matrix.rows
    if matrix.format == "table":
        _move_annotations(matrix, options.annotations)
    if options.transcripts is not None and not matrix.is_summed:
        options.transcripts.sum_to_genes(matrix)
    if drops_empty and not sparse.issparse(matrix.values):
        _drop_empty_samples(matrix)
    return matrix.values.T


def _check_choices(**given: str | None) -> None:
    for option, value in given.items():
        if value not in (None, *_CHOICES[option]):
            raise ValueError(f"{option}={value!r} must be one of {listed(_CHOICES[option])}.")


def _read_matrix(name: str, paths: list[Path], options: Options, other_inputs: list[Any]) -> Matrix:
    """Read the files behind the paths. A folder may also hold `other_inputs`, which are no samples."""
    if not paths:
        raise ValueError("There is no file to read.")
    other_paths = {Path(path).absolute() for path in other_inputs if isinstance(path, str | os.PathLike)}
    with ExitStack() as stack:
        files = [file for path in paths for file in files_behind(path, stack)]
        files = [file for file in files if Path(file.path).absolute() not in other_paths] or files
        given = set(paths)
        named_files = {file for file in files if file.path in given}
        return formats.read_matrix(Source(name, files, options, named_files))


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
    return table.set_axis(pd.Index(ids, dtype=object).rename(None))
