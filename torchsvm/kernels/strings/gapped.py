"""The gapped k-mer kernels of LS-GKM."""

from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from torchsvm.features import Samples
from torchsvm.kernels.base import Delegating, Normalized
from torchsvm.kernels.costs import Costs
from torchsvm.kernels.parameters import require
from torchsvm.kernels.strings import hamming
from torchsvm.kernels.strings.alphabet import DNA, Alphabet
from torchsvm.kernels.strings.base import Comparison, WordKernel
from torchsvm.kernels.strings.unknown import report_unknown
from torchsvm.runtime import saved_as

_LONGEST_WORD = 64
_HIGHEST_PEAK = 255


class KernelType(NamedTuple):
    name: str  # In a model file.
    estimate: str
    is_centred: bool = False
    is_rbf: bool = False


KERNEL_TYPES = (
    KernelType("gkm_cnt", "counts"),
    KernelType("gkm_estfull", "full"),
    KernelType("gkm_esttrunc", "truncated"),
    KernelType("gkmrbf", "truncated", is_rbf=True),
    KernelType("wgkm", "truncated", is_centred=True),
    KernelType("wgkmrbf", "truncated", is_centred=True, is_rbf=True),
    KernelType("gkm_cnt_rbf", "counts", is_rbf=True),
)


@saved_as("GappedKmer")
class GappedKmer(Delegating):
    """Compares DNA by its words of length `l` with `k` informative positions, up to `d` mismatches. It is normalised.

    Parameters
    ----------
    kernel_type : LS-GKM's `-t`, or its name in a model file. 0 counts gapped k-mers; 1 and 2 estimate the words from
        those, by the full and the truncated filter; 4 is 2 with centre weights; 3, 5 and 6 are the RBF on 2, 4 and 0.
    gamma : the RBF types are exp(gamma * (k - 1)).
    M, H : centre weights start at M, at most 255, and halve every H bases.
    both_strands : whether a word also matches its reverse complement.
    unknown : "skip" leaves out the words that hold a letter other than A, C, G, T or U. "A" reads any letter but
        the first four as A, as LS-GKM does.
    method : "auto", "table" or "convolution", which give the same values.
    """

    _saved_state = ("kernel",)

    l: int = 11  # noqa: E741
    k: int = 7
    d: int = 3
    kernel_type: int | str = 2
    gamma: float = 1.0
    M: int = 50
    H: float = 50.0
    both_strands: bool = True
    unknown: str = "skip"
    method: str = "auto"

    @property
    def variant(self) -> KernelType:
        for number, variant in enumerate(KERNEL_TYPES):
            if self.kernel_type in (number, variant.name):
                return variant
        names = ", ".join(variant.name for variant in KERNEL_TYPES)
        raise ValueError(f"kernel_type={self.kernel_type!r} must be from 0 to 6, or one of {names}.")

    @property
    def reads_numbers(self) -> bool:
        return False

    @property
    def reads_text(self) -> bool:
        return True

    @property
    def learns_from_samples(self) -> bool:
        return False

    def adapted(self, samples: Samples) -> Self:
        require(self, "l", whole=True, least=2, most=_LONGEST_WORD)
        require(self, "k", whole=True, least=1, most=self.l)
        require(self, "d", whole=True, least=0, most=self.l - self.k)
        require(self, "gamma", least=0)
        require(self, "M", whole=True, least=1, most=_HIGHEST_PEAK)
        require(self, "H", least=1e-9)
        if self.unknown not in ("skip", "A"):
            raise ValueError(f"unknown={self.unknown!r} must be 'skip' or 'A'.")
        kernel = replace(self)
        kernel.kernel = Normalized(GappedSums(replace(self), self.method)).adapted(samples)
        return kernel

    def check(self, samples: Samples) -> None:
        text = samples.text
        if len(short := np.flatnonzero(text.lengths < self.l)):
            if len(short) > 1:
                others = f" So do {len(short) - 1:,} more."
            else:
                others = ""
            raise ValueError(
                f"The sequence at {text.name(short[0])}, has {text.lengths[short[0]]} bases, fewer than l={self.l}."
                f"{others} Leave such sequences out, or lower l."
            )
        report_unknown(self, text, self.alphabet)

    @property
    def alphabet(self) -> Alphabet:
        return Alphabet(DNA, "first" if self.unknown == "A" else "skip")

    def costs(self, samples: Samples) -> Costs:
        costs = self.kernel.costs(samples)
        if self.variant.is_rbf:
            return costs.of_entries_only()
        return costs

    def apply(self, values: Tensor) -> Tensor:
        if self.variant.is_rbf:
            return ((values - 1) * self.gamma).exp_()
        return values


@saved_as("GappedSums")
class GappedSums(WordKernel):
    """A `GappedKmer` before it is normalised."""

    of: GappedKmer
    method: str = "auto"

    def compare(self, samples: Samples) -> Comparison:
        sizes = int(self.of.l), int(self.of.k), int(self.of.d)
        by_mismatches = hamming.gapped(self.of.variant.estimate, *sizes)
        return Comparison(self.of.alphabet, sizes[0], by_mismatches, bool(self.of.both_strands))

    def profile(self, n_words: int) -> NDArray:
        if not self.of.variant.is_centred:
            return super().profile(n_words)
        distance = np.abs(np.arange(n_words) - n_words // 2)
        return np.minimum(self.of.M, np.floor(self.of.M * np.exp(-np.log(2) * distance / self.of.H)) + 1)
