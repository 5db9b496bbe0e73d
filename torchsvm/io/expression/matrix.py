"""A file's numbers and what it says about them, before it is known which way round they are."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from torchsvm.features.names import listed


@dataclass
class Matrix:
    """`rows` and `columns` are indexed by id, and hold whatever else the file says of each."""

    format: str
    values: Any
    rows: pd.DataFrame
    columns: pd.DataFrame
    samples: str | None = None  # "rows" or "columns", where the format or the header settles it.
    notes: list[str] = field(default_factory=list)

    def keep_rows(self, is_kept: Any, what_goes: str) -> None:
        if not is_kept.all():
            self.notes.append(f"Dropped {listed(self.rows.index[~is_kept])}: {what_goes}.")
            self.values, self.rows = self.values[is_kept], self.rows[is_kept]


def named(ids: Iterable[Any], **annotations: Any) -> pd.DataFrame:
    return pd.DataFrame(annotations, pd.Index(list(map(str, ids)), dtype=object))
