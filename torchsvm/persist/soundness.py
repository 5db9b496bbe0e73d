"""What an object from a file has to satisfy. A checksum shows that a file is undamaged, and not who wrote it."""

from dataclasses import MISSING, fields, is_dataclass
from typing import Any

import numpy as np
from scipy import sparse

from torchsvm.kernels.strings.tables import FoldedTable, Table, Vocabulary
from torchsvm.kernels.trees import Trees

_ALWAYS_FINITE = ("biases", "coefficients", "weights", "coef_", "intercept_", "slopes", "offsets", "whitening")
_LONGEST_WORD = 64


def check(made: Any) -> None:
    """It has its fields and finite weights, and the sizes that compiled loops trust are right."""
    state, name = vars(made), type(made).__name__
    for field in fields(made) if is_dataclass(made) else ():
        if field.init and field.default is MISSING and field.name not in state:
            raise ValueError(f"{name} lacks {field.name}")
    for key in _ALWAYS_FINITE:
        values = state[key].data if sparse.issparse(state.get(key)) else state.get(key)
        if isinstance(values, np.ndarray) and not np.isfinite(values).all():
            raise ValueError(f"{name}.{key} is not finite")
    if (isinstance(made, Trees) and not _are_trees(made)) or (isinstance(made, Table) and not _is_table(made)):
        raise ValueError(f"the parts of {name} do not fit together")


def _are_trees(trees: Trees) -> bool:
    n, columns, children = len(trees.nodes), trees.nodes[:, 0], trees.nodes[:, 1:]
    return bool(
        (trees.nodes.shape, trees.thresholds.shape, len(trees.values)) == ((n, 4), (n,), n)
        and np.all((np.arange(n)[:, None] <= children) & (children < n))
        and np.all((columns >= 0) & (columns < len(trees.used)))
        and np.all((trees.roots >= 0) & (trees.roots < n))
    )


def _is_table(table: Table) -> bool:
    if isinstance(table, Vocabulary):
        return table.size == len(table.codes) > 0
    if not (0 < table.length <= _LONGEST_WORD and table.n_letters > 0):
        return False
    shape = (table.length, table.by_mismatches)
    return vars(table) == vars(
        FoldedTable(*shape) if isinstance(table, FoldedTable) else Table(table.n_letters, *shape)
    )
