"""A loss that is spelled out only for the rows that are asked for. A million cells of 90 types would take gigabytes."""

from typing import Any, NamedTuple

import torch
from torch import Tensor

from torchsvm.features import Rows
from torchsvm.solvers.primal.losses import Loss


class LossPlan(NamedTuple):
    """All that makes a loss, in memory that does not grow with the classes. It can be sent to other processes."""

    kind: type[Loss]
    y: Tensor  # (samples,): classes counted from 0, or numbers.
    weights: Tensor  # (samples,)
    n_classes: int = 0  # 0 for numbers.
    own_class_weights: Tensor | None = None  # (classes,): a part of `weights` that counts in the class's output only.
    options: dict[str, Any] | None = None  # For the `kind`.

    @property
    def n_outputs(self) -> int:
        """A loss that is not coupled has an output for each class or, if there are two, for the second only."""
        if self.kind.is_coupled or self.n_classes > 2:
            return self.n_classes
        return 1

    def on(self, rows: Rows = slice(None)) -> Loss:
        """The loss of these samples. A coupled one has one-hot targets, and another classifier's are +1 and -1."""
        y = self.y[rows, None]
        weights = self.weights[rows, None]
        if not self.n_classes:
            return self.kind(y, weights, **(self.options or {}))
        is_member = y == torch.arange(self.n_classes - self.n_outputs, self.n_classes, device=y.device)
        targets = is_member.double()
        if not self.kind.is_coupled:
            targets.mul_(2).sub_(1)
        if self.own_class_weights is not None:
            weights = torch.where(is_member, weights, weights / self.own_class_weights[y])
        return self.kind(targets, weights)

    def of_sample(self, rows: Tensor, chances: Tensor) -> "LossPlan":
        """The plan for a random sample of the rows, weighted so that its loss estimates that of all."""
        return self._replace(y=self.y[rows], weights=self.weights[rows] / chances)
