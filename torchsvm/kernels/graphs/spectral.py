"""Kernels that are a function of a network's Laplacian: a dense matrix if it is small, and otherwise only products."""

from abc import abstractmethod
from dataclasses import dataclass, field, replace
from typing import Any, Self

import torch
from torch import Tensor

from torchsvm.features import Rows, Samples
from torchsvm.kernels.base import Kernel
from torchsvm.kernels.costs import Costs
from torchsvm.kernels.graphs.laplacian import Laplacian
from torchsvm.kernels.graphs.network import Network
from torchsvm.kernels.parameters import require
from torchsvm.runtime import CPU, saved_as, spans, thresholds

_COLUMNS_AT_ONCE = 32
# In multiply-adds at the speed of a matrix product: an edge for one vector, an edge for one of many, and a look-up.
_EDGE_COST = 60
_BLOCK_EDGE_COST = 15
_LOOK_UP_COST = 100


@dataclass
class Nodes:
    """Samples as the positions of their nodes, and the dtype that their kernel values should have."""

    positions: Tensor
    dtype: torch.dtype
    columns: Tensor | None = field(default=None, init=False)  # K[:, positions], kept for the next tile.

    def __len__(self) -> int:
        return len(self.positions)

    def take(self, rows: Rows) -> Self:
        return replace(self, positions=self.positions[rows])


class GraphKernel(Kernel):
    """A function of the network's Laplacian L. Samples are the names of nodes, or their numbers if they have none."""

    graph: Any
    beta: float = 1.0
    normalize: bool = False

    def __post_init__(self) -> None:
        self.graph = Network.of(self.graph)

    @abstractmethod
    def profile(self, eigenvalues: Tensor) -> Tensor:
        """K's eigenvalues, from L's."""

    @abstractmethod
    def dense(self, laplacian: Laplacian) -> Tensor:
        """K itself."""

    @abstractmethod
    def times(self, laplacian: Laplacian, vectors: Tensor) -> Tensor:
        """K @ vectors, without K."""

    @abstractmethod
    def passes(self, laplacian: Laplacian) -> int:
        """About how many products with L one call of `times` takes."""

    @property
    def reads_numbers(self) -> bool:
        return False

    @property
    def reads_text(self) -> bool:
        return True

    @property
    def rounds_only_its_values(self) -> bool:
        return True

    @property
    def learns_from_samples(self) -> bool:
        return False

    def adapted(self, samples: Samples) -> Self:
        require(self, "beta", least=0)
        return replace(self)

    def check(self, samples: Samples) -> None:
        self.graph.positions(samples)

    def costs(self, samples: Samples) -> Costs:
        if self._is_dense:
            return Costs(_LOOK_UP_COST, _BLOCK_EDGE_COST * len(self.graph) ** 2, len(self.graph))
        edge_visits = self.passes(self._laplacian(CPU)) * (self.graph.adjacency.nnz + 8 * len(self.graph))
        entry = 2 * _BLOCK_EDGE_COST * edge_visits / max(len(samples), 1)
        return Costs(entry, product=_EDGE_COST * edge_visits, n_weights=len(self.graph))

    def embed(self, samples: Samples, dtype: torch.dtype) -> Nodes:
        return Nodes(torch.from_numpy(self.graph.positions(samples)).to(samples.device), dtype)

    def tile(self, left: Nodes, right: Nodes) -> Tensor:
        if self._is_dense:
            return self._matrix(left.positions.device)[left.positions[:, None], right.positions].to(left.dtype)
        if right.columns is None:
            right.columns = torch.cat([self._columns(some) for some in right.positions.split(_COLUMNS_AT_ONCE)], 1)
        return right.columns[left.positions].to(left.dtype)

    def diagonal(self, points: Nodes) -> Tensor:
        if self._is_dense:
            return self._matrix(points.positions.device).diagonal()[points.positions].to(points.dtype)
        parts = points.positions.split(_COLUMNS_AT_ONCE)
        return torch.cat([self._columns(some)[some].diagonal() for some in parts]).to(points.dtype)

    def sizes(self, points: Nodes) -> Tensor:
        """On a large network, an estimate from L's diagonal: the true one would take a product for each node."""
        if self._is_dense:
            return self.diagonal(points)
        degrees = self._laplacian(points.positions.device).diagonal[points.positions]
        return (self.profile(degrees) + 1 / len(self.graph)).to(points.dtype)

    def weights(self, points: Nodes, coefficients: Tensor) -> Tensor:
        """(nodes, sums): the score of every node in the network."""
        by_node = coefficients.new_zeros(len(self.graph), coefficients.shape[1])
        by_node.index_add_(0, points.positions, coefficients)
        if self._is_dense:
            return self._matrix(by_node.device) @ by_node
        laplacian = self._laplacian(by_node.device)
        parts = spans(by_node.shape[1], _COLUMNS_AT_ONCE)
        return torch.cat([self.times(laplacian, by_node[:, some].contiguous()) for some in parts], 1)

    def scores(self, points: Nodes, weights: Tensor) -> Tensor:
        return weights[points.positions]

    @property
    def _is_dense(self) -> bool:
        return len(self.graph) <= thresholds.MOST_DENSE_NODES

    def _laplacian(self, device: torch.device) -> Laplacian:
        return self.graph.laplacian(device, normalize=bool(self.normalize))

    def _matrix(self, device: torch.device) -> Tensor:
        return self._laplacian(device).remembered(self.dense, (type(self), self.beta))

    def _columns(self, positions: Tensor) -> Tensor:
        """(nodes, positions): those columns of K."""
        identity = torch.eye(len(positions), dtype=torch.float64, device=positions.device)
        return self.weights(Nodes(positions, identity.dtype), identity)


@saved_as("Diffusion")
class Diffusion(GraphKernel):
    """The diffusion kernel on a network's nodes, K = exp(-beta L).

    An entry is how much of what starts at one node has spread to another by time `beta`. L = D - A is the Laplacian,
    for the adjacency matrix A and the degrees D. Samples are the names of nodes, and an unknown one is an error.

    Parameters
    ----------
    graph : table of edges, or sparse matrix of shape (n_nodes, n_nodes)
        A table, such as `torchsvm.read_network` gives, has two columns of nodes and perhaps one of weights. The nodes
        of a matrix are its row numbers. Edges have no direction, and one that is listed twice keeps its greater weight.
        An edge from a node to itself only declares that node.
    beta : float, default=1.0
        The time of diffusion, at least 0. A larger one reaches further.
    normalize : bool, default=False
        Whether to divide L on both sides by the square root of D. That keeps hubs from dominating, and is much faster
        on a large network. For a unit diagonal in K, use `normalized()`.

    Examples
    --------
    >>> from torchsvm.kernels import Diffusion
    >>> edges = [("CDK1", "CCNB1"), ("CCNB1", "PLK1")]
    >>> Diffusion(edges, beta=1.0)(["CDK1"], ["CDK1", "CCNB1", "PLK1"]).round(2)
    array([[0.53, 0.32, 0.16]])
    """

    def profile(self, eigenvalues: Tensor) -> Tensor:
        return torch.exp(-self.beta * eigenvalues)

    def dense(self, laplacian: Laplacian) -> Tensor:
        return laplacian.exponential(self.beta)

    def times(self, laplacian: Laplacian, vectors: Tensor) -> Tensor:
        return laplacian.diffuse(self.beta, vectors)

    def passes(self, laplacian: Laplacian) -> int:
        return len(laplacian.series(self.beta))


@saved_as("RegularizedLaplacian")
class RegularizedLaplacian(GraphKernel):
    """The regularised Laplacian kernel on a network's nodes, K = (I + beta L)⁻¹.

    It reaches further than diffusion does. L = D - A is the Laplacian, for the adjacency matrix A and the degrees D.
    Samples are the names of nodes, and an unknown one is an error.

    Parameters
    ----------
    graph : table of edges, or sparse matrix of shape (n_nodes, n_nodes)
        A table, such as `torchsvm.read_network` gives, has two columns of nodes and perhaps one of weights. The nodes
        of a matrix are its row numbers. Edges have no direction, and one that is listed twice keeps its greater weight.
        An edge from a node to itself only declares that node.
    beta : float, default=1.0
        The strength of the smoothing along edges, at least 0. A larger one reaches further.
    normalize : bool, default=False
        Whether to divide L on both sides by the square root of D. That keeps hubs from dominating, and is much faster
        on a large network. For a unit diagonal in K, use `normalized()`.

    Examples
    --------
    >>> from torchsvm.kernels import RegularizedLaplacian
    >>> edges = [("CDK1", "CCNB1"), ("CCNB1", "PLK1")]
    >>> RegularizedLaplacian(edges, beta=1.0)(["CDK1"], ["CDK1", "CCNB1", "PLK1"]).round(3)
    array([[0.625, 0.25 , 0.125]])
    """

    def profile(self, eigenvalues: Tensor) -> Tensor:
        return 1 / (1 + self.beta * eigenvalues)

    def dense(self, laplacian: Laplacian) -> Tensor:
        return laplacian.inverse(self.beta)

    def times(self, laplacian: Laplacian, vectors: Tensor) -> Tensor:
        return laplacian.solve(self.beta, vectors)

    def passes(self, laplacian: Laplacian) -> int:
        return 30
