"""Tables of labels, and how their ids are matched with the samples'."""

import re
from collections.abc import Callable
from pathlib import PurePath
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from torchsvm.features.names import listed, positions, sample_key
from torchsvm.io.expression.cls import is_cls, read_cls
from torchsvm.io.expression.headings import LABEL_NAMES, is_about_patients, is_about_samples, plain
from torchsvm.io.expression.naming import without_aligners_suffix
from torchsvm.io.files import only_file
from torchsvm.io.frames import PARQUET_START, read_parquet
from torchsvm.io.layout import Layout, lines_of
from torchsvm.io.numbers import is_missing, is_number

_PLAIN_NUMBER = r"[-+]?(0|[1-9]\d{0,14})([.,]\d+)?([eE][-+]?\d+)?"
# Headings, as `plain` leaves them, of what differs between the sequencing runs of one sample.
_OF_A_RUN = re.compile(
    r"(fastq|fq|bam|reads?|r|file(name)?|path|md5)\d?|(lane|run|unit|flowcell|experiment)(id|name|number|accession)?"
    r"|fastq(ftp|md5|bytes)|bases|bytes|spots|avgspotlen|strandedness|(release|create)date"
)
_END_OF_A_PART = re.compile(r"[-_. ]")


class _Match(NamedTuple):
    table: pd.DataFrame  # The labels, with a row for each id.
    id_column: int
    rows: NDArray[np.int64]  # (samples,): each sample's row of the table, or -1.
    is_by_patient: bool


class Labels:
    """A table of labels. Its ids may be in any column, and what was read as its header may be the first sample."""

    def __init__(self, source: Any, cls: str | None = None) -> None:
        self.name = "the labels"
        self.is_by_position = False
        if isinstance(source, pd.Series):
            source = source.to_frame(source.name or "label")
        if isinstance(source, pd.DataFrame):
            self.table = source
            if not isinstance(source.index, pd.RangeIndex):  # The index may hold the ids.
                self.table = source.rename_axis("").reset_index()
        else:
            self.name = str(source)
            self.table = self._read(source, cls)

    def _read(self, path: Any, cls: str | None) -> pd.DataFrame:
        with only_file(path) as file:
            if file.head().startswith(PARQUET_START):
                return read_parquet(file)
            lines = lines_of(file)
        if is_cls(lines) or ".cls" in [suffix.lower() for suffix in file.path.suffixes]:
            self.is_by_position = True
            return read_cls(path, lines, cls)
        layout = Layout.of(path, lines)
        return pd.DataFrame(layout.padded_rows(), columns=layout.header, dtype=object)

    def count_found(self, axis: pd.DataFrame) -> int:
        """How many entries of a matrix's axis have a row here."""
        if self.is_by_position:
            return 0
        return int(np.sum(self._best_match(axis).rows >= 0))

    def joined(self, samples: pd.DataFrame, notes: list[str]) -> tuple[pd.DataFrame, NDArray[np.bool_]]:
        """The samples that have a row here, with this table's columns added, and a mask (samples,) of those."""
        if self.is_by_position:
            if len(self.table) != len(samples):
                raise ValueError(f"{self.name} has {len(self.table)} labels, but there are {len(samples)} samples.")
            notes.append(f"Took the labels of {self.name} in order, since a CLS file has no ids.")
            columns = {name: column.to_numpy() for name, column in self.table.items()}
            return samples.assign(**columns), np.ones(len(samples), bool)

        table, id_column, rows, is_by_patient = self._best_match(samples)
        ids = table.iloc[:, id_column].astype(str)
        is_found = rows >= 0
        if not is_found.any():
            raise ValueError(
                f"No id in {self.name} is a sample's. The samples are {listed(samples.index, 3)}, and its first column "
                f"holds {listed(table.iloc[:, 0], 3)}."
            )
        used_ids = ids.iloc[rows[is_found]]
        is_wanted = (table.columns != "") & ~table.columns.duplicated()
        is_wanted &= ~self._differ_by_run(table, ids, ids.isin(used_ids), notes)
        is_wanted[id_column] &= is_by_patient
        notes.append(f"Matched {is_found.sum():,} of {len(samples):,} samples by id with {self.name}.")
        if is_by_patient:
            patients = listed([table.columns[id_column]])
            notes.append(f"A patient's row serves each sample whose id starts with theirs. {patients} can be --groups.")
        unused_ids = ids[~ids.isin(used_ids)].unique()
        if len(unused_ids):
            notes.append(f"{len(unused_ids):,} of its ids have no sample: {listed(unused_ids)}.")

        added = table.iloc[rows[is_found], is_wanted].set_index(samples.index[is_found])
        existing = samples[is_found].drop(columns=added.columns, errors="ignore")
        return pd.concat([existing, added], axis=1), is_found

    def _differ_by_run(self, table: pd.DataFrame, ids: pd.Series, is_used: pd.Series, notes: list[str]) -> NDArray:
        """A mask of the columns in which the rows of one id differ. Only those of its sequencing runs may."""
        is_repeated = (is_used & ids.duplicated(keep=False)).to_numpy()
        if not is_repeated.any():
            return np.zeros(table.shape[1], bool)
        repeated = table[is_repeated].set_axis(range(table.shape[1]), axis=1).astype(str)
        differs = repeated.groupby(ids[is_repeated].to_numpy()).nunique(dropna=False) > 1  # (ids, columns)
        is_of_runs = np.array([name == "" or bool(_OF_A_RUN.fullmatch(plain(str(name)))) for name in table.columns])
        conflicts = differs & ~is_of_runs
        if conflicts.any(axis=None):
            raise ValueError(
                f"{self.name} has different rows for the same id: {listed(conflicts.index[conflicts.any(axis=1)])}. "
                f"They differ in {listed(table.columns[conflicts.any().to_numpy()])}. Keep one of each."
            )
        is_dropped = differs.any().to_numpy()
        if is_dropped.any():
            notes.append(f"Took the rows that differ only in {listed(table.columns[is_dropped])} as one sample's runs.")
        return is_dropped

    def _best_match(self, samples: pd.DataFrame) -> _Match:
        """Find the column whose ids match the most samples."""
        namings = _namings(samples)
        table = self._with_samples_in_rows(samples.index, namings)
        # A looser way of matching is tried only if the stricter ones find nothing.
        for find in (find_ids, _find_alignments, _find_patients):
            matches = [_best_rows(find, namings, column) for _, column in table.items()]
            counts = [_count_matched(rows) for rows in matches]
            if any(counts):
                break

        # Where ids are numbers, a column that merely numbers the rows matches too, so a header such as "sample" wins.
        most = max(counts)
        likely = [j for j, count in enumerate(counts) if 2 * count >= most]
        headed_as_ids = [j for j in likely if _heads_ids(str(table.columns[j]))]
        best, *rivals = sorted(headed_as_ids or likely, key=lambda j: -counts[j])
        for rival in rivals:
            if counts[rival] == counts[best] and not np.array_equal(matches[rival], matches[best]):
                both = listed(table.columns[[best, rival]])
                raise ValueError(f"In {self.name}, the ids may be in either of {both}. Name the right one 'sample'.")
        return _Match(table, best, matches[best], find is _find_patients)

    def _with_samples_in_rows(self, sample_ids: pd.Index, namings: list[pd.Index]) -> pd.DataFrame:
        """The table, transposed if its header lists the samples, or given a header if its own is a sample's row."""
        table = self.table
        header = table.columns.astype(str)
        n_in_header = max(np.sum(find_ids(names, header) >= 0) for names in namings)
        if n_in_header > max(len(header) / 2, 1):
            return table.set_index(table.columns[0]).T.rename_axis("").reset_index()
        if n_in_header and (not is_number(header[0]) or find_ids(sample_ids, table.iloc[:, 0]).max() >= 0):
            new_header = ["sample", "label", *(f"column {j}" for j in range(3, len(header) + 1))]
            return pd.DataFrame([list(header), *table.to_numpy().tolist()], columns=new_header, dtype=object)
        return table


def _namings(samples: pd.DataFrame) -> list[pd.Index]:
    """A sample may go by its id, or by any annotation that is unique to it, such as its file."""
    columns = [column for _, column in samples.items() if column.dtype.kind == "O"]
    if "file" in samples:  # GDC's sample sheet gives each file's name.
        columns.append(samples["file"].map(lambda path: PurePath(str(path)).name))
    return [samples.index, *(pd.Index(column) for column in columns if column.is_unique)]


def _heads_ids(name: str) -> bool:
    return is_about_samples(name) or name.lower() == "id"


def _best_rows(find: Callable, namings: list[pd.Index], ids: pd.Series) -> NDArray[np.int64]:
    return max((find(names, ids) for names in namings), key=_count_matched)


def _find_alignments(names: pd.Index, ids: pd.Series) -> NDArray[np.int64]:
    """Where each name is, if an aligner's suffix is overlooked in both."""
    stems = {str(name): without_aligners_suffix(str(name)) for name in (*names, *ids)}
    if all(name == stem for name, stem in stems.items()):
        return np.full(len(names), -1)
    # Two files that leave the same stem, as those of different folders can, are not one sample's.
    name_stems = pd.Index([stems[str(name)] for name in names], dtype=object)
    rows = find_ids(name_stems, [stems[str(name)] for name in ids])
    rows[name_stems.duplicated(keep=False)] = -1
    id_stems = pd.Index([stems[str(name)] for name in ids.unique()], dtype=object)
    rows[name_stems.isin(id_stems[id_stems.duplicated()])] = -1
    return rows


def _find_patients(names: pd.Index, ids: pd.Series) -> NDArray[np.int64]:
    """The longest id that each name starts with, as TCGA-A1-A0SD-01 does with its patient's, TCGA-A1-A0SD."""
    rows = np.full(len(names), -1)
    if not (is_about_patients(str(ids.name)) or ids.astype(str).str.upper().str.startswith("TCGA").any()):
        return rows
    places = {sample_key(str(patient)): row for row, patient in reversed(list(enumerate(ids)))}
    for sample, name in enumerate(map(str, names)):
        for end in _END_OF_A_PART.finditer(name, 1, 100):
            rows[sample] = places.get(sample_key(name[: end.start()]), rows[sample])
    return rows


def _count_matched(rows: NDArray[np.int64]) -> int:
    return len(np.unique(rows[rows >= 0]))


def find_ids(wanted: Any, among: Any) -> NDArray[np.int64]:
    """Where each id is, or -1. Where it is not found as it is, letter case and R's renaming are overlooked."""
    return positions(wanted, among, sample_key)


def typed(table: pd.DataFrame) -> pd.DataFrame:
    """A copy with missing cells as NaN, and columns of plain numbers as numbers. A name such as 007 stays text."""
    table = table.copy()
    for name, column in table.items():
        if pd.api.types.infer_dtype(column) == "string":
            missing_marks = [cell for cell in column.dropna().unique() if _is_no_label(cell)]
            column = column.mask(column.isin(missing_marks))
            if column.dropna().str.fullmatch(_PLAIN_NUMBER).all():
                column = column.astype(object).map(lambda cell: cell.replace(",", "."), na_action="ignore")
                column = pd.to_numeric(column)
            table[name] = column
    return table


def _is_no_label(cell: str) -> bool:
    """Among numbers "-" and "none" are missing values, but a marker can be negative and a treatment none."""
    return is_missing(cell) and cell.lower() not in ("-", "none")


def _is_bookkeeping(column: Any) -> bool:
    return column == "file" or plain(str(column)) in ("patientid", "fastq1", "fastq2")


def column_named(table: pd.DataFrame, name: str | None, option: str) -> str:
    """The column of that name, in any letter case. With no name, the only column that could hold the labels.

    `option` is the flag that an error tells the user to give.
    """
    if name is None:
        found = [column for column in table if str(column).lower() in LABEL_NAMES]
        if not found:
            found = [column for column, values in table.items() if values.nunique() > 1 and not _is_bookkeeping(column)]
    else:
        found = [table.columns[place] for place in positions([name], table.columns, str.casefold) if place >= 0]
    if len(found) == 1:
        return found[0]
    if not len(table.columns):
        raise ValueError("The samples have no labels. Give a table of them with --labels.")
    if name is None:
        problem = "Say which column holds the labels"
    else:
        problem = f"There is no column {name!r}. Name another"
    raise ValueError(f"{problem} ({option}): {listed(table.columns, 30)}.")
