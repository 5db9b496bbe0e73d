"""Nearest neighbours in few columns, from a k-d tree, which leaves most samples unvisited."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from torchsvm.features import Samples
from torchsvm.runtime import spans
from torchsvm_ops import workers

_MOST_COLUMNS = 8  # In more, a tree visits so many samples that a matrix product with all of them is quicker.
_SAMPLES_A_VISIT = 8  # A tree visits about 2 ** columns leaves for each neighbour, and pays with this many to each.
_LEAST_SAMPLES = 256
_MOST_TIES = 512  # A query with more samples than this at its last neighbour's distance is left unsettled.
_LEAST_QUERIES_FOR_THREADS = 2000
_CANDIDATES_AT_ONCE = 1 << 20


class Found(NamedTuple):
    distances: NDArray[np.float64]  # (queries, count), the nearest first, as are the positions.
    positions: NDArray[np.int64]
    unsettled: NDArray[np.int64]  # The queries whose rows in those are undefined.


def suits_tree(samples: Samples, count: int) -> bool:
    """Whether a tree finds so many neighbours among these samples sooner than comparing every pair would."""
    if not (samples.is_numeric and isinstance(samples.data, np.ndarray)) or samples.width > _MOST_COLUMNS:
        return False
    return len(samples) >= max(_LEAST_SAMPLES, _SAMPLES_A_VISIT * 2**samples.width * count)


def nearest_in_tree(tree: KDTree, queries: NDArray[np.float64], count: int) -> Found:
    """Of samples at the same distance, the earlier is the nearer.

    The tree breaks ties as it likes. So it is asked for more, until the last candidate is further than the last
    neighbour.
    """
    distances = np.empty((len(queries), count))
    positions = np.empty((len(queries), count), np.int64)
    is_settled = np.zeros(len(queries), bool)
    n_spare = 1
    while n_spare <= _MOST_TIES and not is_settled.all():
        waiting = np.flatnonzero(~is_settled)
        n_candidates = count + n_spare
        for some in spans(len(waiting), _CANDIDATES_AT_ONCE // n_candidates):
            rows = waiting[some]
            n_threads = workers.n_threads() if len(rows) >= _LEAST_QUERIES_FOR_THREADS else 1
            lengths, candidates = tree.query(queries[rows], n_candidates, workers=n_threads)
            is_settled[rows] = lengths[:, -1] > lengths[:, count - 1]
            order = np.lexsort((candidates, lengths))[:, :count]
            distances[rows] = lengths[:, :count]
            positions[rows] = np.take_along_axis(candidates, order, 1)
        n_spare *= 8
    return Found(distances, positions, np.flatnonzero(~is_settled))
