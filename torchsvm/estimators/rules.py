"""A decision tree in words."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from torchsvm.kernels.trees import Trees


def as_rules(trees: Trees, names: Sequence[Any] | NDArray | None, classes: NDArray) -> str:
    """The first tree. A leaf gives its class, that class's share there, and how many training samples reached it."""
    lines: list[str] = []
    waiting = [(0, 0, "")]  # Node, depth and the condition that leads there. A tree can be too deep for recursion.
    while waiting:
        node, depth, condition = waiting.pop()
        if depth > 0:
            lines.append(_indented(condition, depth - 1))
        column, left, right, _ = trees.nodes[node].tolist()
        if left == node:  # A leaf points to itself.
            shares = trees.values[node]
            leaf = f"{classes[shares.argmax()]} ({shares.max():.0%} of {trees.sizes[node]:,})"
            lines.append(_indented(leaf, depth))
            continue
        if names is None:
            name = f"x[{trees.used[column]}]"
        else:
            name = names[trees.used[column]]
        if np.isinf(trees.thresholds[node]):
            test = "is not missing"
        else:
            test = f"<= {trees.thresholds[node]:.6g}"
        waiting += [(right, depth + 1, "else:"), (left, depth + 1, f"if {name} {test}:")]
    return "\n".join(lines)


def _indented(line: str, depth: int) -> str:
    return "    " * depth + line
