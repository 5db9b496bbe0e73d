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
from torchsvm.io.expression.tables import LABEL_NAMES, read_table, with_sample_names
from torchsvm.io.files import PathName, reading_bytes
from torchsvm.io.layout import Layout, read_lines

_HDF5 = b"\x89HDF"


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
    """An AnnData of samples by genes. `.uns["notes"]` says what was read, dropped and matched.

    Parameters
    ----------
    path : a file, plain or compressed; a 10x folder; or a folder or a list of files with one sample's counts each.
    labels : a table, a CLS file, a DataFrame or a Series. It is joined into `.obs` by id, and samples that it lacks
        are dropped with a warning.
    samples : "rows" or "columns", for a table in which neither the labels, `genes` nor the header show that.
    genes : names to expect, such as a model's `feature_names_in_`.
    annotations : a table's rows or columns of numbers that belong in `.obs`, such as a numeric target.
    decimal : "." or ",", where a table could be read either way.
    sheet, layer, strand : which of a spreadsheet's sheets, an h5ad file's layers or STAR's three counts to take.
    """
    import anndata

    if samples not in (None, "rows", "columns") or decimal not in (None, ".", ","):
        raise ValueError(f"samples={samples!r} must be 'rows' or 'columns', and decimal={decimal!r} '.' or ','.")
    if isinstance(annotations, str):
        annotations = [annotations]
    else:
        annotations = annotations
    if isinstance(path, str | os.PathLike):
        paths = [Path(path)]
    else:
        paths = [Path(each) for each in path]
    if len(paths) == 1:
        name = str(paths[0])
    else:
        name = f"{len(paths)} files"
    matrix = _read_matrix(paths, _Options(annotations, list(genes), decimal, sheet, layer, strand))
    table = None if labels is None else Labels(labels)
    if matrix.format == "table":
        matrix.samples = samples or _orientation(name, matrix, table, genes, annotations)
    elif samples not in (None, matrix.samples):
        raise ValueError(f"The samples of {name} ({matrix.format}) are always in {matrix.samples}.")
    if matrix.samples == "rows":
        matrix.values, matrix.rows, matrix.columns = matrix.values.T, matrix.columns, matrix.rows
    _move_annotations(matrix, annotations)
    if not sparse.issparse(matrix.values) and not (table and table.is_by_position):
        _drop_empty_samples(matrix)

    values = matrix.values.T
    obs = matrix.columns
    var = matrix.rows
    notes = matrix.notes
    if 0 in values.shape:
        raise ValueError(f"{name} holds {len(obs)} samples and {len(var)} genes.")
    what = f"{len(obs):,} samples in {matrix.samples}, and {len(var):,} genes"
    notes.insert(0, f"Read {name} ({matrix.format}): {what}.")
    if 2 * obs.index.nunique() <= len(obs) and table is None and "label" not in obs:
        notes.append("The samples' names repeat, so they are taken as their labels.")
        obs = named(obs.index + "_" + (obs.groupby(level=0).cumcount() + 1).astype(str), label=obs.index.to_numpy())
    if table:
        everyone = obs.index
        (obs, is_found) = table.joined(obs, notes)
        if not is_found.all():
            notes.append(
                f"Dropped {np.sum(~is_found):,} samples that {table.name} lacks: {listed(everyone[~is_found])}."
            )
            warnings.warn(notes[-1], stacklevel=2)
            values = values[is_found]
    if sparse.issparse(values):
        values = sparse.csr_matrix(values)
    else:
        values = np.ascontiguousarray(values)
    if matrix.format == "h5ad file" and not table:
        obs = obs
    else:
        obs = typed(obs)
    return anndata.AnnData(
        values, _told_apart(obs, "samples", notes), _told_apart(var, "genes", notes), {"notes": notes}
    )


def _read_matrix(paths: list[Path], options: _Options) -> Matrix:
    if not paths:
        raise ValueError("There is no file to read.")
    if len(paths) > 1:
        return counts.read_counts(paths, options.strand)
    [path] = paths
    if mtx := single_cells.find_mtx(path):
        return single_cells.read_mtx(mtx)
    if path.is_dir():
        files = sorted(path.glob("**/*ReadsPerGene.out.tab*")) or sorted(
            each for each in path.glob("[!.]*") if each.is_file()
        )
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
    names = [name.lower() for name in layout.header]
    if any(mark in lines[0].lower() for mark in (b"node1\tnode2", b"interactor a")):
        raise ValueError(f"{path} lists the edges of a network, and is no expression matrix.")
    matrix = read_table(layout, options.annotations, options.decimal)
    counts.drop_summaries(matrix)
    if names[:6] == ["geneid", "chr", "start", "end", "strand", "length"]:
        return with_sample_names(matrix)
    return matrix


def _orientation(
    name: str, matrix: Matrix, labels: Labels | None, genes: Sequence[str], annotations: Sequence[str]
) -> str:
    """By the labels' ids, by the expected genes, by where the labels lie, and last by what the header says."""
    sides = (matrix.rows, matrix.columns)
    wanted = {each.casefold() for each in (*annotations, *LABEL_NAMES)}
    evidence = [
        [labels.count_found(side) if labels else 0 for side in sides],
        [_count_named(genes, side) for side in reversed(sides)],
        [
            sum(str(each).casefold() in wanted for each in (*side.columns, *other.index))
            + (bool(labels and labels.is_by_position and len(labels.table) == len(side)))
            for side, other in (sides, sides[::-1])
        ],
    ]
    for in_rows, in_columns in evidence:
        if max(in_rows, in_columns) > 2 * min(in_rows, in_columns):
            return "rows" if in_rows > in_columns else "columns"
    if matrix.samples:
        return matrix.samples
    unmatched = "No label's id is among them. " * bool(labels and not any(evidence[0]))
    unmatched += "None is a gene of the model's. " * bool(len(genes) and not any(evidence[1]))
    raise ValueError(
        f"The samples of {name} may be its rows ({listed(matrix.rows.index, 3)}) or its columns "
        f"({listed(matrix.columns.index, 3)}). {unmatched}Say which: --samples rows, or --samples columns."
    )


def _count_named(genes: Sequence[str], side: pd.DataFrame) -> int:
    if len(genes):
        sources = [side.index, *(column for _, column in side.items())]
    else:
        sources = []
    return max((int(np.sum(find_ids(genes, source) >= 0)) for source in sources), default=0)


def _move_annotations(matrix: Matrix, annotations: Sequence[str]) -> None:
    """From among the genes, which by now are in rows, to the samples' table."""
    wanted = {each.casefold() for each in (*annotations, *LABEL_NAMES)}
    if matrix.format == "table" and (is_moved := matrix.rows.index.str.casefold().isin(wanted)).any():
        for name, values in zip(matrix.rows.index[is_moved], matrix.values[is_moved], strict=True):
            matrix.columns[name] = pd.to_numeric(values, downcast="integer")
        matrix.values = matrix.values[~is_moved]
        matrix.rows = matrix.rows[~is_moved]
    if matrix.format == "table" and len(matrix.rows.columns):
        matrix.notes.append(f"Took {listed(matrix.rows.columns)} to describe the genes, and not as samples.")


def _drop_empty_samples(matrix: Matrix) -> None:
    suspects = np.flatnonzero(np.isnan(matrix.values[:1]).all(0))
    if len(empty := suspects[np.isnan(matrix.values[:, suspects]).all(0)]):
        names = listed(matrix.columns.index[empty])
        matrix.notes.append(
            f"Dropped {len(empty):,} empty {'row' if matrix.samples == 'rows' else 'column'}(s), headed {names}."
        )
        kept = np.delete(np.arange(len(matrix.columns)), empty)
        matrix.values = matrix.values[:, kept]
        matrix.columns = matrix.columns.iloc[kept]


def _told_apart(table: pd.DataFrame, kind: str, notes: list[str]) -> pd.DataFrame:
    ids = table.index.astype(str).astype(object)
    if len(repeated := ids[ids.duplicated()].unique()):
        from anndata.utils import make_index_unique

        with warnings.catch_warnings(action="ignore"):
            ids = make_index_unique(ids, "#")
        is_date = repeated.str.fullmatch(r"(?i)\d+-(mar|sep|oct|dec|feb|nov|apr)|(mar|sep|oct|dec)-\d+")
        cause = " A spreadsheet seems to have turned names such as MARCH1 and MARC1 into dates." * bool(is_date.any())
        notes.append(
            f"Several {kind} go by the same name: {listed(repeated)}. All are kept, the later as NAME#1.{cause}"
        )
    return table.set_axis(ids.rename(None))
