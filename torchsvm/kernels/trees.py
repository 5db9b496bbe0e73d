"""Decision trees as plain arrays, which save safely and need no particular version of scikit-learn."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import sparse

import torchsvm_ops as ops
from torchsvm.features import Samples
from torchsvm.kernels.parameters import Frozen
from torchsvm.runtime import saved_as, spans

_ENTRIES_AT_ONCE = 1 << 22


@saved_as("Trees")
@dataclass(eq=False, repr=False)
class Trees(Frozen):
    """The trees' nodes end to end. A sample goes left if its value, as float32, is at most the threshold."""

    roots: NDArray[np.int32]
    nodes: NDArray[np.int32]  # (nodes, 4): see `ops.find_leaves`. The column is a position in `used`.
    thresholds: NDArray[np.float64]
    values: NDArray[np.float64]  # (nodes, classes): each class's share of the weight that reached the node.
    sizes: NDArray[np.int32]  # The training samples that did.
    used: NDArray[np.int64]
    n_columns: int
    column_names: NDArray | None

    @classmethod
    def of(cls, model: Any) -> Self | None:
        """From a tree or a forest, ours or scikit-learn's. None if it is not fitted."""
        if isinstance(own := getattr(model, "trees_", model), cls):
            return own
        if not (hasattr(model, "tree_") or hasattr(model, "estimators_")):
            return None
        trees = [each.tree_ for each in np.ravel(getattr(model, "estimators_", [model]))]

        def joined(name: str) -> NDArray:
            return np.concatenate([getattr(tree, name) for tree in trees])

        counts = [tree.node_count for tree in trees]
        roots = np.cumsum([0, *counts[:-1]])
        left = joined("children_left")
        right = joined("children_right")
        children = np.stack([left, right, np.where(joined("missing_go_to_left"), left, right)], 1)
        children = np.where(children < 0, np.arange(len(left))[:, None], children + np.repeat(roots, counts)[:, None])
        used, columns = np.unique(np.maximum(joined("feature"), 0), return_inverse=True)
        numbers = (roots.astype(np.int32), np.c_[columns, children].astype(np.int32), joined("threshold"))
        contents = (joined("value")[:, 0], joined("n_node_samples").astype(np.int32))
        return cls(*numbers, *contents, used, model.n_features_in_, getattr(model, "feature_names_in_", None))

    def _restore(self) -> None:
        """A compiled loop will trust these numbers."""
        n = len(self.nodes)
        columns = self.nodes[:, 0]
        children = self.nodes[:, 1:]
        is_sound = (
            (self.nodes.shape, self.thresholds.shape, len(self.values)) == ((n, 4), (n,), n)
            and np.all((np.arange(n)[:, None] <= children) & (children < n))
            and np.all((columns >= 0) & (columns < len(self.used)))
            and np.all((self.roots >= 0) & (self.roots < n))
        )
        if not is_sound:
            raise ValueError("the parts of Trees do not fit together")

    def __repr__(self) -> str:
        return f"<{len(self.roots):,} fitted trees>"

    def leaves(self, samples: Samples) -> NDArray[np.int32]:
        """(samples, trees), as positions in `nodes`."""
        arrays = [
            torch.from_numpy(np.require(own, requirements=("C", "W")))
            for own in (self.roots, self.nodes, self.thresholds)
        ]
        parts = (np.require(self._inputs(samples.take(rows)), requirements=("C", "W")) for rows in self._runs(samples))
        return np.concatenate([ops.find_leaves(torch.from_numpy(part), *arrays).numpy() for part in parts])

    def memberships(self, samples: Samples) -> sparse.csr_array:
        """(samples, nodes), with a 1 at each leaf that a sample reaches."""
        leaves = self.leaves(samples)
        starts = np.arange(0, leaves.size + 1, leaves.shape[1])
        return sparse.csr_array((np.ones(leaves.size), leaves.ravel(), starts), (len(samples), len(self.nodes)))

    def shares(self, samples: Samples) -> NDArray[np.float64]:
        """(samples, classes): the mean of the values at its leaves."""
        totals = [self.memberships(samples.take(rows)) @ self.values for rows in self._runs(samples)]
        return np.concatenate(totals) / len(self.roots)

    def _runs(self, samples: Samples) -> Iterator[slice]:
        return spans(len(samples), _ENTRIES_AT_ONCE // max(len(self.used), len(self.roots)))

    def _inputs(self, samples: Samples) -> NDArray[np.float32]:
        values = samples.on_host().data
        if sparse.issparse(values):
            values = values[:, self.used].toarray()
        else:
            values = values
        if values.shape[1] == len(self.used):
            values = values
        else:
            values = values.take(self.used, 1)
        with np.errstate(over="ignore"):
            values = values.astype(np.float32, copy=False)
        if np.isinf(values).any():
            row, column = np.argwhere(np.isinf(values))[0]
            raise ValueError(
                f"Input X contains infinity, or a value too large for float32, at row {samples.row_numbers[row]}, "
                f"column {self.used[column]}, counting from 0."
            )
        return values
