"""Sparse counts as a model takes them: at one depth, logged, cut down to some genes and scaled, as they are read."""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from torchsvm.features.on_disk import DiskMatrix
from torchsvm.features.placing import shared
from torchsvm.features.sparse import SparseFeatures
from torchsvm.features.stored_rows import StoredRows, compressed_rows
from torchsvm.runtime import CPU, free_bytes, own_settings, require_memory, spans, thresholds
from torchsvm_ops.counts import RowSpans, scaled_rows

# A streamed fit would keep this many entries anyway. More are prepared for every pass, which adds little to its cost.
_MOST_HELD_ON_A_CPU = thresholds.ENTRIES_FOR_A_HESSIAN
_ENTRIES_AT_ONCE = 1 << 24


class PlacedRows(NamedTuple):
    """Compressed rows on a device. Their starts stay on the host."""

    indptr: NDArray[np.int64]
    columns: Tensor
    values: Tensor
    shape: tuple[int, int]
    dtype: np.dtype
    format: str = "csr"

    @property
    def nnz(self) -> int:
        return len(self.values)


@dataclass(frozen=True, eq=False)
class ScaledRows(DiskMatrix):
    """A view of sparse rows through `torchsvm_ops.counts.scaled_rows`. Its arrays are by the source's columns."""

    depth: float = field(kw_only=True)
    unit: float = field(kw_only=True)
    is_counted: NDArray[np.bool_] = field(kw_only=True)
    factors: NDArray[np.float64] = field(kw_only=True)
    result_dtype: Any = field(default=None, kw_only=True)  # None is the counts' own.

    @classmethod
    def at_depth(cls, counts: DiskMatrix, depth: float, unit: float, dtype: Any = None) -> Self:
        """Each row's total is over the columns that `counts` has."""
        is_counted = np.zeros(counts.source.shape[1], bool)
        is_counted[counts.kept_columns] = True
        settings: dict[str, Any] = {"depth": depth, "unit": unit, "is_counted": is_counted, "result_dtype": dtype}
        return cls(counts.source, counts.rows, counts.kept_columns, **settings, factors=np.ones(len(is_counted)))

    def scaled(self, factors: NDArray[np.float64]) -> Self:
        """Each of the view's columns times its factor."""
        all_factors = self.factors.copy()
        all_factors[self.kept_columns] *= factors
        return replace(self, factors=all_factors)

    def fits_on(self, device: torch.device) -> bool:
        if device == CPU:
            return self.n_entries <= _MOST_HELD_ON_A_CPU
        if isinstance(self.source, PlacedRows):
            return True
        return self.n_bytes <= thresholds.SHARE_OF_A_DEVICE * free_bytes(device)

    def held_on(self, device: torch.device) -> Self:
        """The same view, of a copy of its own rows' counts on the device."""
        if isinstance(self.source, PlacedRows):
            return self
        firsts, stops = self.entry_spans()
        columns = torch.empty(int(np.sum(stops - firsts)), dtype=torch.int32, device=device)
        values = torch.empty(len(columns), dtype=self._torch_dtype, device=device)
        indptr = np.zeros(len(self) + 1, np.int64)
        for rows in spans(len(self), _ENTRIES_AT_ONCE // self.row_entries):
            counts = DiskMatrix(self.source, self.rows[rows]).load()
            indptr[rows.start : rows.stop + 1] = indptr[rows.start] + counts.indptr.astype(np.int64)
            entries = slice(int(indptr[rows.start]), int(indptr[rows.stop]))
            columns[entries].copy_(shared(counts.indices))
            values[entries].copy_(shared(counts.data))
        placed = PlacedRows(indptr, columns, values, (len(self), self.source.shape[1]), self.dtype)
        return replace(self, source=placed, rows=np.arange(len(self)))

    def placed(self, device: torch.device) -> SparseFeatures:
        if device != CPU and not isinstance(self.source, PlacedRows):
            return self.held_on(device).placed(device)
        rows = self._row_spans()
        places = np.full(self.source.shape[1], -1, np.int32)
        places[self.kept_columns] = np.arange(self.shape[1])
        here = rows.values.device
        is_counted = shared(self.is_counted).to(here)
        factors = shared(self.factors.astype(self.result_dtype or self.dtype)).to(here)
        with own_settings(here):
            starts, columns, values = scaled_rows(
                rows, shared(places).to(here), is_counted, factors, self.depth, self.unit
            )
        return SparseFeatures(starts.to(device), columns.to(device), values.to(device), self.shape[1])

    def load(self) -> Any:
        require_memory(self.n_bytes, CPU, f"Loading {len(self):,} rows", "This job cannot stream them.")
        features = self.placed(CPU)
        starts, columns, values = (array.numpy() for array in (features.starts, features.columns, features.values))
        return compressed_rows(starts, columns, values, self.shape[1])

    @property
    def _torch_dtype(self) -> torch.dtype:
        return getattr(torch, self.dtype.name)

    def _row_spans(self) -> RowSpans:
        """Rows that are in memory are not copied."""
        view = self
        if isinstance(self.source, StoredRows):
            is_stored = self.rows >= 0
            rows = self.rows.copy()
            matrix, rows[is_stored] = self.source.around(rows[is_stored])
            view = replace(self, source=matrix, rows=rows)
        if isinstance(view.source, PlacedRows):
            columns = view.source.columns
            values = view.source.values
        else:
            columns = shared(view.source.indices)
            values = shared(view.source.data)
        firsts, stops = (shared(ends).to(values.device) for ends in view.entry_spans())
        return RowSpans(firsts, stops, columns, values)
