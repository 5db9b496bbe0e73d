"""A few hundred cells that are treated as an atlas is."""

from contextlib import ExitStack, contextmanager
from unittest import mock

import anndata
import numpy as np
import pandas as pd

from torchsvm.datasets import make_cells
from torchsvm.expression import preparation, prepared
from torchsvm.features import on_disk, scaled, stored_rows, streamed

_LOGGED, _CODES, *_ = make_cells(700, 240, 3)
COUNTS = _LOGGED.expm1().rint().astype(np.float32)
TYPES = np.array(["B", "NK", "T"])[_CODES]


def atlas(X=COUNTS, **parts):
    obs = pd.DataFrame({"type": pd.Categorical(TYPES)}, [f"cell{number}" for number in range(len(TYPES))])
    return anndata.AnnData(X, obs, pd.DataFrame(index=[f"G{number}" for number in range(X.shape[1])]), **parts)


@contextmanager
def small_limits():
    """Over 300 samples are many, and they are read in several pieces."""
    limits = [
        (preparation, "MOST_SAMPLES", 300),
        (prepared, "_ENTRIES_AT_ONCE", 5000),
        (on_disk, "_ALWAYS_LOADED", 0),
        (scaled, "_MOST_HELD_ON_A_CPU", COUNTS.nnz // 2),
        (stored_rows, "_ENTRIES_AT_ONCE", 3000),
        (streamed, "piece_entries", lambda device: COUNTS.nnz // 2),
    ]
    with ExitStack() as stack:
        for module, name, value in limits:
            stack.enter_context(mock.patch.object(module, name, value))
        yield
