"""An undirected network with weights, and the names of its nodes."""

from dataclasses import dataclass, field
from numbers import Real
from typing import Any, Self

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from scipy import sparse

from torchsvm.features import Samples, to_numpy
from torchsvm.features.names import positions
from torchsvm.kernels.graphs.laplacian import Laplacian
from torchsvm.kernels.parameters import Frozen
from torchsvm.runtime import saved_as


@saved_as("Network")
@dataclass(eq=False, repr=False)
class Network(Frozen):
    """The graph of a network kernel. It caches its Laplacians, so that all the kernel's copies share them."""

    adjacency: sparse.csr_array  # Symmetric, with no loops.
    names: pd.Index | None  # As text. None where the nodes go by their numbers.
    _placed: dict[tuple, Laplacian] = field(default_factory=dict, init=False)

    @classmethod
    def of(cls, graph: Any) -> Self:
        """From an adjacency matrix or a table of edges. An edge that is listed twice keeps its greater weight."""
        if isinstance(graph, cls):
            return graph
        # An array of up to three columns is taken for a table of edges.
        is_dense_adjacency = isinstance(graph, np.ndarray) and graph.ndim == 2 and graph.shape[1] > 3
        if sparse.issparse(graph) or is_dense_adjacency:
            if graph.shape[0] != graph.shape[1]:
                raise ValueError(f"An adjacency matrix must be square, not {graph.shape[0]} x {graph.shape[1]}.")
            entries = sparse.csr_array(graph).tocoo()
            return cls(_adjacency(np.stack(entries.coords), entries.data.astype(float), graph.shape[0]), None)
        table = None
        if isinstance(graph, pd.DataFrame | np.ndarray | list | tuple):
            table = pd.DataFrame(graph)
        if table is None or table.shape[1] < 2:
            raise ValueError(
                f"A graph is a table of edges (node, node, weight) or a sparse matrix, not {graph!r:.60}. "
                "torchsvm.read_network reads one from a file."
            )
        codes, names = pd.factorize(pd.concat([table.iloc[:, 0], table.iloc[:, 1]]))
        if not len(codes) or codes.min() < 0:
            raise ValueError("The table of edges is empty, or one of its edges lacks a node.")
        # Names that differ as values can be the same as text.
        merged, names = pd.factorize(_as_text(np.asarray(names, object)))
        ends = merged[codes].reshape(2, -1)
        return cls(_adjacency(ends, _weights(table), len(names)), pd.Index(names, object))

    def __len__(self) -> int:
        return self.adjacency.shape[0]

    def __repr__(self) -> str:
        return f"<{len(self):,} nodes, {self.adjacency.nnz // 2:,} edges>"

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_placed": {}}

    def equals(self, other: Any) -> bool:
        """Whether both have the same named nodes, in any order, and the same edges."""
        if not isinstance(other, Network) or self.names is None or other.names is None or len(self) != len(other):
            return False
        order = other.names.get_indexer(self.names)
        return order.min() >= 0 and (other.adjacency[order][:, order] != self.adjacency).nnz == 0

    def numbered(self) -> Self:
        """The same network with no names, sharing whatever is worked out from either."""
        twin = type(self)(self.adjacency, None)
        twin._placed = self._placed
        return twin

    def laplacian(self, device: torch.device, *, normalize: bool) -> Laplacian:
        if (device, normalize) not in self._placed:
            self._placed[device, normalize] = Laplacian(self.adjacency, device, normalize=normalize)
        return self._placed[device, normalize]

    def positions(self, samples: Samples) -> NDArray[np.int64]:
        """(samples,): the node that each sample names. Letter case is ignored where only one node could be meant."""
        if samples.width != 1:
            raise ValueError(
                f"A network kernel takes one node a sample, but X has {samples.width} columns. "
                "If one of them holds the nodes, use kernel.on(column)."
            )
        data = samples.on_host().data
        if sparse.issparse(data):
            data = data.toarray()
        else:
            data = to_numpy(data)
        wanted = _as_text(np.asarray(data, object).reshape(len(samples)))
        if self.names is None:
            numbers = np.array([_node_number(name) for name in wanted], np.int64)
            found = np.where(numbers < len(self), numbers, -1)
        else:
            found = positions(wanted, self.names, str.casefold, may_share=True)
        unknown = wanted[found < 0].unique()
        if len(unknown):
            if self.names is None:
                known = f"0 to {len(self) - 1}"
            else:
                known = f"named like {self.names[:3].tolist()}"
            raise ValueError(
                f"The network lacks {len(unknown):,} node(s) of the samples, such as {unknown[:5].tolist()}. Its own "
                f"are {known}. Drop those samples, or add each with an edge to itself."
            )
        return found.astype(np.int64)


def _node_number(name: str) -> int:
    """The number that a name spells, or -1 if it is none that fits in int64."""
    if name.isdecimal() and len(name) < 19:
        return int(name)
    return -1


def _as_text(values: NDArray) -> pd.Index:
    """Nodes' names as text, so that 7157, 7157.0 and "7157" are one node."""
    names = []
    for value in values.tolist():
        if isinstance(value, Real) and float(value).is_integer():
            value = int(value)  # type: ignore[call-overload]
        names.append(str(value).strip())
    return pd.Index(names, object)


def _weights(table: pd.DataFrame) -> NDArray[np.float64]:
    """(edges,): the column named weight, or else a third and last column of numbers, or else ones."""
    for name, column in table.items():
        if str(name).lower() == "weight":
            return pd.to_numeric(column, errors="coerce").to_numpy(float)
    weights = pd.to_numeric(table.iloc[:, -1], errors="coerce").to_numpy(float)
    if table.shape[1] == 3 and not np.isnan(weights).all():
        return weights
    return np.ones(len(table))


def _adjacency(ends: NDArray, weights: NDArray[np.float64], n_nodes: int) -> sparse.csr_array:
    """The symmetric matrix of the edges whose nodes are `ends` (2, edges). Loops and weights of 0 are dropped."""
    is_valid = (weights >= 0) & (weights < np.inf)
    if not is_valid.all():
        edge = np.flatnonzero(~is_valid)[0]
        raise ValueError(
            f"Edge {edge}, counting from 0, has weight {weights[edge]}. It must be a number of at least 0."
        )
    is_edge = (ends[0] != ends[1]) & (weights > 0)
    first, second = ends[:, is_edge].astype(np.int64)
    # An edge has the same code in either direction, so that repeats can be merged.
    pairs, pair_of_edge = np.unique(
        np.minimum(first, second) * n_nodes + np.maximum(first, second), return_inverse=True
    )
    greatest = np.zeros(len(pairs))
    np.maximum.at(greatest, pair_of_edge, weights[is_edge])
    upper = sparse.coo_array((greatest, np.array(np.divmod(pairs, n_nodes), np.int32)), (n_nodes, n_nodes))
    return sparse.csr_array(upper + upper.T)
