"""Tables of labels, and how their ids are matched with the samples'."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from torchsvm.features.names import listed, positions, sample_key
from torchsvm.io.expression.microarrays import read_cls
from torchsvm.io.expression.tables import LABEL_NAMES, is_about_samples
from torchsvm.io.layout import Layout, read_lines
from torchsvm.io.numbers import is_missing, is_number

_PLAIN_NUMBER = r"[-+]?(0|[1-9]\d{0,14})([.,]\d+)?([eE][-+]?\d+)?"


class _Match(NamedTuple):
    table: pd.DataFrame  # The labels, with a row for each id.
    id_column: int
    rows: NDArray[np.int64]  # (samples,): each sample's row of the table, or -1.


class Labels:
    """A table of labels. Its ids may be in any column, and what was read as its header may be the first sample."""

    def __init__(self, source: Any) -> None:
        self.name = "the labels"
        self.is_by_position = False
        if isinstance(source, pd.Series):
            source = source.to_frame(source.name or "label")
        if isinstance(source, pd.DataFrame):
            self.table = source
            if not isinstance(source.index, pd.RangeIndex):  # The index may hold the ids.
                self.table = source.rename_axis("").reset_index()
        elif ".cls" in [suffix.lower() for suffix in Path(source).suffixes]:
            self.name = str(source)
            self.table = read_cls(source)
            self.is_by_position = True
        else:
            layout = Layout.of(source, read_lines(source))
            self.name = str(source)
            self.table = pd.DataFrame(layout.padded_rows(), columns=layout.header, dtype=object)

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

        table, id_column, rows = self._best_match(samples)
        ids = table.iloc[:, id_column].astype(str)
        is_found = rows >= 0
        if not is_found.any():
            raise ValueError(
                f"No id in {self.name} is a sample's. The samples are {listed(samples.index, 3)}, and its first column "
                f"holds {listed(table.iloc[:, 0], 3)}."
            )
        used_ids = ids.iloc[rows[is_found]]
        ids_of_distinct_rows = ids[~table.duplicated().to_numpy()]
        is_conflicting = ids_of_distinct_rows.duplicated() & ids_of_distinct_rows.isin(used_ids)
        if is_conflicting.any():
            conflicting = listed(ids_of_distinct_rows[is_conflicting].unique())
            raise ValueError(f"{self.name} has different rows for the same id: {conflicting}. Keep one of each.")
        notes.append(f"Matched {is_found.sum():,} of {len(samples):,} samples by id with {self.name}.")
        unused_ids = ids[~ids.isin(used_ids)].unique()
        if len(unused_ids):
            notes.append(f"{len(unused_ids):,} of its ids have no sample: {listed(unused_ids)}.")

        is_wanted = (np.arange(table.shape[1]) != id_column) & (table.columns != "") & ~table.columns.duplicated()
        added = table.iloc[rows[is_found], is_wanted].set_index(samples.index[is_found])
        existing = samples[is_found].drop(columns=added.columns, errors="ignore")
        return pd.concat([existing, added], axis=1), is_found

    def _best_match(self, samples: pd.DataFrame) -> _Match:
        """Find the column whose ids match the most samples."""
        # A sample may go by its id, or by any annotation that is unique to it, such as its file.
        namings = [samples.index]
        for _, column in samples.items():
            if column.dtype == object and column.is_unique:
                namings.append(pd.Index(column))
        table = self._with_samples_in_rows(samples.index, namings)
        matches = []
        for j in range(table.shape[1]):
            by_naming = (find_ids(names, table.iloc[:, j]) for names in namings)
            matches.append(max(by_naming, key=_count_matched))
        counts = [_count_matched(rows) for rows in matches]

        # Where ids are numbers, a column that merely numbers the rows matches too, so a header such as "sample" wins.
        most = max(counts)
        likely = [j for j, count in enumerate(counts) if 2 * count >= most]
        headed_as_ids = [j for j in likely if is_about_samples(str(table.columns[j]))]
        best, *rivals = sorted(headed_as_ids or likely, key=lambda j: -counts[j])
        for rival in rivals:
            if counts[rival] == counts[best] and not np.array_equal(matches[rival], matches[best]):
                both = listed(table.columns[[best, rival]])
                raise ValueError(f"In {self.name}, the ids may be in either of {both}. Name the right one 'sample'.")
        return _Match(table, best, matches[best])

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


def column_named(table: pd.DataFrame, name: str | None, option: str) -> str:
    """The column of that name, in any letter case. With no name, the only column that could hold the labels.

    `option` is the flag that an error tells the user to give.
    """
    if name is None:
        found = [column for column in table if str(column).lower() in LABEL_NAMES]
        if not found:
            found = [column for column, values in table.items() if values.nunique() > 1 and column != "file"]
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
