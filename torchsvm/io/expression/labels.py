"""Tables of labels, and how their ids are matched with the samples'."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from torchsvm.features.names import listed, positions, sample_key
from torchsvm.io.expression.microarrays import read_cls
from torchsvm.io.expression.tables import LABEL_NAMES, is_about_samples
from torchsvm.io.layout import Layout, read_lines
from torchsvm.io.numbers import is_missing, is_number

_PLAIN_NUMBER = r"[-+]?(0|[1-9]\d{0,14})([.,]\d+)?([eE][-+]?\d+)?"


class Labels:
    """A table of text. Its ids may be in any column, and its header may be the first sample's row."""

    def __init__(self, source: Any) -> None:
        self.name = "the labels"
        self.is_by_position = False
        if isinstance(source, pd.Series | pd.DataFrame):
            if isinstance(source, pd.Series):
                table = source.to_frame(source.name or "label")
            else:
                table = source
            if isinstance(table.index, pd.RangeIndex):
                self.table = table
            else:
                self.table = table.rename_axis("").reset_index()
        elif ".cls" in [suffix.lower() for suffix in Path(source).suffixes]:
            self.name = str(source)
            self.table = read_cls(source)
            self.is_by_position = True
        else:
            layout = Layout.of(source, read_lines(source))
            width = len(layout.header)
            rows = [layout.row(line + layout.separator.encode() * width) for line in layout.body]
            self.name = str(source)
            self.table = pd.DataFrame(rows, columns=layout.header, dtype=object)

    def count_found(self, axis: pd.DataFrame) -> int:
        if self.is_by_position:
            return 0
        return int(np.sum(self._best_match(axis)[2] >= 0))

    def joined(self, samples: pd.DataFrame, notes: list[str]) -> tuple[pd.DataFrame, NDArray[np.bool_]]:
        """The samples that have a row here, with its columns added, and which those are."""
        if self.is_by_position:
            if len(self.table) != len(samples):
                raise ValueError(f"{self.name} has {len(self.table)} labels, but there are {len(samples)} samples.")
            notes.append(f"Took the labels of {self.name} in order, since a CLS file has no ids.")
            columns = {name: own.to_numpy() for name, own in self.table.items()}
            return samples.assign(**columns), np.ones(len(samples), bool)
        table, column, rows = self._best_match(samples)
        ids = table.iloc[:, column].astype(str)
        is_found = rows >= 0
        if not is_found.any():
            raise ValueError(
                f"No id in {self.name} is a sample's. The samples are {listed(samples.index, 3)}, and its first column "
                f"holds {listed(table.iloc[:, 0], 3)}."
            )
        distinct = ids[~table.duplicated().to_numpy()]
        if len(torn := distinct[distinct.duplicated() & distinct.isin(ids.iloc[rows[is_found]])].unique()):
            raise ValueError(f"{self.name} has different rows for the same id: {listed(torn)}. Keep one of each.")
        notes.append(f"Matched {is_found.sum():,} of {len(samples):,} samples by id with {self.name}.")
        if len(unused := ids[~ids.isin(ids.iloc[rows[is_found]])].unique()):
            notes.append(f"{len(unused):,} of its ids have no sample: {listed(unused)}.")
        is_wanted = (np.arange(table.shape[1]) != column) & (table.columns != "") & ~table.columns.duplicated()
        added = table.iloc[rows[is_found], is_wanted].set_index(samples.index[is_found])
        return pd.concat([samples[is_found].drop(columns=added.columns, errors="ignore"), added], axis=1), is_found

    def _best_match(self, samples: pd.DataFrame) -> tuple[pd.DataFrame, int, NDArray[np.int64]]:
        """The table the right way up, its column of ids, and each sample's row, or -1."""
        sources = [
            samples.index,
            *(pd.Index(own) for _, own in samples.items() if own.dtype == object and own.is_unique),
        ]
        table = self.table
        header = self.table.columns.astype(str)
        in_header = max(np.sum(find_ids(source, header) >= 0) for source in sources)
        if in_header > max(len(header) / 2, 1):  # The samples run across.
            table = table.set_index(table.columns[0]).T.rename_axis("").reset_index()
        elif in_header and (not is_number(header[0]) or find_ids(samples.index, table.iloc[:, 0]).max() >= 0):
            names = ["sample", "label", *(f"column {j}" for j in range(3, len(header) + 1))]
            table = pd.DataFrame([list(header), *table.to_numpy().tolist()], columns=names, dtype=object)
        matches = [
            max((find_ids(source, table.iloc[:, j]) for source in sources), key=_count) for j in range(table.shape[1])
        ]
        # Where ids are numbers, a column that merely numbers the rows matches too.
        most = max(map(_count, matches))
        likely = [j for j, rows in enumerate(matches) if 2 * _count(rows) >= most]
        likely = [j for j in likely if is_about_samples(str(table.columns[j]))] or likely
        best, *rivals = sorted(likely, key=lambda j: -_count(matches[j]))
        for rival in rivals if most else ():
            if _count(matches[rival]) == _count(matches[best]) and not np.array_equal(matches[rival], matches[best]):
                both = listed(table.columns[[best, rival]])
                raise ValueError(f"In {self.name}, the ids may be in either of {both}. Name the right one 'sample'.")
        return table, best, matches[best]


def _count(rows: NDArray[np.int64]) -> int:
    return len(np.unique(rows[rows >= 0]))


def find_ids(wanted: Any, among: Any) -> NDArray[np.int64]:
    """Where each id is, or -1. Where it is not found as it is, letter case and R's renaming are overlooked."""
    return positions(wanted, among, sample_key)


def typed(table: pd.DataFrame) -> pd.DataFrame:
    """Missing cells as NaN, and columns of plain numbers as numbers. One such as 007 is a name, and stays text."""
    table = table.copy()
    for name, column in table.items():
        if pd.api.types.infer_dtype(column) == "string":
            column = column.mask(column.isin([cell for cell in column.dropna().unique() if _is_no_label(cell)]))
            if column.dropna().str.fullmatch(_PLAIN_NUMBER).all():
                column = column.astype(object).map(lambda cell: cell.replace(",", "."), na_action="ignore")
                column = pd.to_numeric(column)
            table[name] = column
    return table


def _is_no_label(cell: str) -> bool:
    """Among numbers these two are missing, but a marker can be negative and a treatment none."""
    return is_missing(cell) and cell.lower() not in ("-", "none")


def column_named(table: pd.DataFrame, name: str | None, option: str) -> str:
    """The column of that name, in any letter case. With none, the one that can only be the labels."""
    if name is None:
        usual = [column for column in table if str(column).lower() in LABEL_NAMES]
        found = usual or [column for column, own in table.items() if own.nunique() > 1 and column != "file"]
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
