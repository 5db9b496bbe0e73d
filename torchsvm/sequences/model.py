"""A fitted model on strings, taken apart for explaining."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from sklearn.utils.validation import check_is_fitted
from torch import Tensor

from torchsvm.estimators.base.inputs import scoring_device
from torchsvm.features import Samples, to_numpy
from torchsvm.kernels import GappedKmer, Kernel
from torchsvm.kernels.base import Normalized
from torchsvm.kernels.strings.alphabet import DNA
from torchsvm.kernels.strings.base import Comparison, WordKernel
from torchsvm.kernels.strings.tables import LARGEST_TABLE, Table, Vocabulary
from torchsvm.kernels.strings.words import Words
from torchsvm.runtime import CPU


@dataclass(frozen=True)
class SequenceModel:
    """One machine of a fitted model.

    Its kernel is `sums`, a sum over pairs of words, which may be normalised, and may be under an RBF with `gamma`.
    """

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
            if kernel.variant.is_rbf:
                gamma = kernel.gamma
            kernel = kernel.kernel
        is_normalised = False
        if isinstance(kernel, Normalized):
            is_normalised = True
            kernel = kernel.kernel
        if not isinstance(kernel, WordKernel):
            raise ValueError(
                "This explanation needs a model whose kernel is GappedKmer, Spectrum or Mismatch, normalised or not. "
                "`mutagenesis` takes any model on strings."
            )
        machine = chosen_machine(len(model._expansion.biases), machine)
        return cls(model, machine, kernel, is_normalised, gamma)

    @property
    def comparison(self) -> Comparison:
        return self.sums.comparison

    @property
    def bias(self) -> float:
        return float(self.model._expansion.biases[self.machine])

    @property
    def positive_class(self) -> Any:
        """The class that a positive score favours, or None unless the model has two."""
        classes = np.asarray(getattr(self.model, "classes_", ())).tolist()
        if len(classes) == 2:
            return classes[1]
        return None

    def check_is_of_dna(self) -> None:
        alphabet = self.comparison.alphabet
        if alphabet.letters != DNA:
            raise ValueError(f"This needs a model of DNA, but this one's letters are {alphabet.letters[:30]!r}.")

    @property
    def has_word_table(self) -> bool:
        """Whether a score is a sum over words, through a table of all of them. Under an RBF it is no such sum."""
        table = self.sums.table
        return self.gamma is None and table is not None and not isinstance(table, Vocabulary)

    def word_table(self) -> Tensor:
        """What each word adds to a sequence's score before normalising, laid out as `sums.table`, on the host."""
        return self.model._expansion.place(CPU)._weights[self.machine]

    def plain_table(self) -> Table:
        """A table with a place for every word, in which a word and its reverse complement are kept apart."""
        alphabet, length, *_ = self.comparison
        if len(alphabet) ** length > LARGEST_TABLE:
            raise ValueError(f"This needs a table of all {len(alphabet)}**{length} words, which is too large.")
        return Table(len(alphabet), length)

    def read(self, sequences: Any) -> Samples:
        """The sequences, checked, on the device where they are to be explained. For an RBF that is the host."""
        samples = Samples.of(sequences, numeric=False)
        self.model.kernel_.check(samples)
        if self.gamma is not None:
            return samples
        work = self.model._expansion.work(len(samples))
        return samples.to(scoring_device(self.model.device, samples, work))

    def embed(self, samples: Samples) -> tuple[Words, Tensor]:
        """The sequences' words, and the scales (sequences,) by which normalising multiplies them."""
        return self._words_and_scales(self.model.kernel_.embed(samples, self.model._expansion.dtype))

    def support(self, device: torch.device) -> tuple[Words, Tensor, Tensor]:
        """The support sequences' words on the strands that count, their normalising scales, and their coefficients."""
        expansion = self.model._expansion
        coefficients = torch.from_numpy(expansion.coefficients[[self.machine]].toarray()[0]).to(device)
        words, scales = self._words_and_scales(expansion.place(device).points)
        if self.comparison.both_strands:
            words = words.with_other_strand(self.comparison.length)
        return words, scales, coefficients

    def _words_and_scales(self, points: Any) -> tuple[Words, Tensor]:
        if self.is_normalised:
            return points.first, points.second.values.double()
        return points, points.starts.new_ones(len(points), dtype=torch.float64)


def chosen_machine(n_machines: int, machine: int | None) -> int:
    """The machine's index, checked. It may be left out only if there is just one."""
    is_ambiguous = machine is None and n_machines > 1
    index = machine or 0
    if is_ambiguous or not 0 <= index < n_machines:
        raise ValueError(
            f"The model has {n_machines} machine(s). Choose one with machine=, from 0 to {n_machines - 1}."
        )
    return index


def raw_scores(model: Any, sequences: Any, machine: int) -> NDArray[np.float64]:
    """One machine's scores, before any calibration."""
    return to_numpy(model._scores(sequences, lambda scores: scores[:, machine]))
