"""A fitted model on strings, taken apart for explaining."""

from dataclasses import dataclass
from typing import Any, Self

import torch
from sklearn.utils.validation import check_is_fitted
from torch import Tensor

from torchsvm.estimators.base.inputs import scoring_device
from torchsvm.features import Samples
from torchsvm.kernels import GappedKmer, Kernel
from torchsvm.kernels.base import Normalized
from torchsvm.kernels.strings.base import Comparison, WordKernel
from torchsvm.kernels.strings.tables import LARGEST_TABLE, Table
from torchsvm.kernels.strings.words import Words


@dataclass(frozen=True)
class SequenceModel:
    """One machine of it, whose kernel is sums over words, perhaps normalised, and perhaps under an RBF."""

    model: Any
    machine: int
    sums: WordKernel
    is_normalised: bool
    gamma: float | None

    @classmethod
    def of(cls, model: Any, machine: int | None) -> Self:
        check_is_fitted(model)
        kernel: Kernel | None = getattr(model, "kernel_", None)
        gamma = None
        if isinstance(kernel, GappedKmer):
            gamma = kernel.gamma if kernel.variant.is_rbf else None
            kernel = kernel.kernel
        sums = kernel.kernel if isinstance(kernel, Normalized) else kernel
        if not isinstance(sums, WordKernel):
            raise ValueError(
                "This explanation needs a model whose kernel is GappedKmer, Spectrum or Mismatch, normalised or not. "
                "`mutagenesis` takes any model on strings."
            )
        return cls(model, chosen_machine(len(model._expansion.biases), machine), sums, sums is not kernel, gamma)

    @property
    def comparison(self) -> Comparison:
        return self.sums.comparison

    def plain_table(self) -> Table:
        """One with a place for every word."""
        alphabet, length, *_ = self.comparison
        if len(alphabet) ** length > LARGEST_TABLE:
            raise ValueError(f"This needs a table of all {len(alphabet)}**{length} words, which is too large.")
        return Table(len(alphabet), length)

    def read(self, sequences: Any) -> Samples:
        """The sequences, checked, on the device where they are to be explained."""
        samples = Samples.of(sequences, numeric=False)
        self.model.kernel_.check(samples)
        return samples.to(scoring_device(self.model.device, samples, self.model._expansion.work(len(samples))))

    def embed(self, samples: Samples) -> tuple[Words, Tensor]:
        """The words, and what normalising multiplies each sequence by."""
        return self._parts(self.model.kernel_.embed(samples, self.model._expansion.dtype))

    def support(self, device: torch.device) -> tuple[Words, Tensor, Tensor]:
        """The same for the support sequences, and their coefficients."""
        expansion = self.model._expansion
        coefficients = torch.from_numpy(expansion.coefficients[[self.machine]].toarray()[0]).to(device)
        return *self._parts(expansion.place(device).points), coefficients

    def _parts(self, points: Any) -> tuple[Words, Tensor]:
        if self.is_normalised:
            return points.first, points.second.values.double()
        return points, points.starts.new_ones(len(points), dtype=torch.float64)


def chosen_machine(n_machines: int, machine: int | None) -> int:
    if (machine is None and n_machines > 1) or not 0 <= (machine or 0) < n_machines:
        raise ValueError(
            f"The model has {n_machines} machine(s). Choose one with machine=, from 0 to {n_machines - 1}."
        )
    return machine or 0
