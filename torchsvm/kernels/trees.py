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
    sizes: NDArray[np.int32]  # (nodes,): how many training samples reached the node.
    used: NDArray[np.int64]  # The columns of X that the nodes test.
    n_columns: int
    column_names: NDArray | None

    @classmethod
    def of(cls, model: Any) -> Self | None:
        """From a tree or a forest, ours or scikit-learn's. None if it is not fitted."""
        converted = getattr(model, "trees_", model)
        if isinstance(converted, cls):
            return converted
        if not (hasattr(model, "tree_") or hasattr(model, "estimators_")):
            return None
        estimators = np.ravel(getattr(model, "estimators_", [model]))
        trees = [estimator.tree_ for estimator in estimators]

        def joined(name: str) -> NDArray:
            return np.concatenate([getattr(tree, name) for tree in trees])

        counts = [tree.node_count for tree in trees]
        roots = np.cumsum([0, *counts[:-1]])
        left = joined("children_left")
        right = joined("children_right")
        if_missing = np.where(joined("missing_go_to_left"), left, right)
        children = np.stack([left, right, if_missing], 1)
        # Children are renumbered across all the trees, and a leaf, which has none, leads to itself.
        itself = np.arange(len(left))[:, None]
        children = np.where(children < 0, itself, children + np.repeat(roots, counts)[:, None])
        used, columns = np.unique(np.maximum(joined("feature"), 0), return_inverse=True)
        return cls(
            roots=roots.astype(np.int32),
            nodes=np.c_[columns, children].astype(np.int32),
            thresholds=joined("threshold"),
            values=joined("value")[:, 0],
            sizes=joined("n_node_samples").astype(np.int32),
            used=used,
            n_columns=model.n_features_in_,
            column_names=getattr(model, "feature_names_in_", None),
        )

    def _restore(self) -> None:
        """Check what a file held, because the compiled loop that walks the trees checks no index."""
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
        """(samples, trees): the leaf that each sample reaches in each tree, as a position in `nodes`."""
        structure = [_as_tensor(array) for array in (self.roots, self.nodes, self.thresholds)]
        parts = []
        for rows in self._batches(samples):
            inputs = _as_tensor(self._inputs(samples.take(rows)))
            parts.append(ops.find_leaves(inputs, *structure).numpy())
        return np.concatenate(parts)

    def memberships(self, samples: Samples) -> sparse.csr_array:
        """(samples, nodes), with a 1 at each leaf that a sample reaches."""
        leaves = self.leaves(samples)
        starts = np.arange(0, leaves.size + 1, leaves.shape[1])
        return sparse.csr_array((np.ones(leaves.size), leaves.ravel(), starts), (len(samples), len(self.nodes)))

    def shares(self, samples: Samples) -> NDArray[np.float64]:
        """(samples, classes): the mean of the values at its leaves."""
        totals = [self.memberships(samples.take(rows)) @ self.values for rows in self._batches(samples)]
        return np.concatenate(totals) / len(self.roots)

    def _batches(self, samples: Samples) -> Iterator[slice]:
        return spans(len(samples), _ENTRIES_AT_ONCE // max(len(self.used), len(self.roots)))

    def _inputs(self, samples: Samples) -> NDArray[np.float32]:
        """(samples, used columns), dense and in float32, as scikit-learn's trees compare them."""
        values = samples.on_host().data
        if sparse.issparse(values):
            values = values[:, self.used].toarray()
        elif values.shape[1] != len(self.used):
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


def _as_tensor(array: NDArray) -> torch.Tensor:
    """The array is copied only if it is not contiguous and writable, as the op needs."""
    return torch.from_numpy(np.require(array, requirements=("C", "W")))
