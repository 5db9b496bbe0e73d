"""Walks samples down decision trees."""

import numpy as np
import torch
from numba import prange
from numpy.typing import NDArray
from torch import Tensor

from torchsvm_ops.cpu.lanes import compiled, launch, threaded

_SIDE_BY_SIDE = 8  # Each step waits for the last, so several walks are interleaved.


def find_leaves(X: Tensor, roots: Tensor, nodes: Tensor, thresholds: Tensor) -> Tensor:
    leaves = torch.empty(len(X), len(roots), dtype=torch.int32, device=X.device)
    launch(_lane, _all_lanes, 100 * leaves.numel(), leaves, X, roots, nodes, thresholds)
    return leaves


@threaded
def _all_lanes(n_lanes: int, arguments: tuple) -> None:
    for lane in prange(n_lanes):
        _lane(np.int64(lane), n_lanes, *arguments)


@compiled
def _lane(
    lane: int, n_lanes: int, leaves: NDArray, X: NDArray, roots: NDArray, nodes: NDArray, thresholds: NDArray
) -> None:
    first = len(X) * lane // n_lanes
    last = len(X) * (lane + 1) // n_lanes
    at = np.empty(_SIDE_BY_SIDE, np.uint32)
    for tree in range(len(roots)):
        for start in range(first, last, _SIDE_BY_SIDE):
            count = min(_SIDE_BY_SIDE, last - start)
            is_moving = True
            at[:] = roots[tree]
            while is_moving:
                is_moving = False
                for k in range(count):
                    node = at[k]
                    value = X[np.uint64(start + k), np.uint32(nodes[node, 0])]
                    # Entry 1 is the left child, 2 the right, and 3 the one for NaN. A branch would be mispredicted.
                    at[k] = nodes[node, np.uint32(1 + (value > thresholds[node]) + 2 * (value != value))]
                    is_moving |= at[k] != node
            leaves[start : start + count, tree] = at[:count]
