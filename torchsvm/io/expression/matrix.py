"""A file's numbers and what it says about them, before it is known which way round they are."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from torchsvm.features.names import listed


@dataclass
class Matrix:
    """`values` is (rows, columns). The two tables are indexed by id, and hold the annotations of each."""

    format: str
    values: Any
    rows: pd.DataFrame
    columns: pd.DataFrame
    samples: str | None = None  # "rows" or "columns", where the format or the header settles it.
    notes: list[str] = field(default_factory=list)
    is_summed: bool = False  # Whether its transcripts have been summed to genes.

    def keep_rows(self, is_kept: Any, reason: str) -> None:
        """Drop the rows that the mask leaves out, and note which they were and why."""
        if not is_kept.all():
            self.notes.append(f"Dropped {listed(self.rows.index[~is_kept])}: {reason}.")
            self.values = self.values[is_kept]
            self.rows = self.rows[is_kept]


def named(ids: Iterable[Any], **annotations: Any) -> pd.DataFrame:
    """A table indexed by these ids, as text, with a column for each annotation."""
    return pd.DataFrame(annotations, pd.Index(list(map(str, ids)), dtype=object))
