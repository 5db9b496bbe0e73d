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
    """One of LS-GKM's kernel types. Its number is its position in `KERNEL_TYPES`."""

    name: str  # In a model file.
    estimate: str  # See `hamming.gapped`.
    is_centred: bool = False  # Whether words weigh more near the middle of a sequence.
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
    """The gapped k-mer kernel on DNA, as LS-GKM defines it. It is normalised, so k(x, x) is 1.

    Samples are strings of at least `l` bases, in either case and of mixed length.

    Parameters
    ----------
    l : int, default=11
        The length of a word, from 2 to 64.
    k : int, default=7
        The number of informative positions in a word, from 1 to `l`. The others are gaps.
    d : int, default=3
        The most mismatches in a pair of words that counts, from 0 to `l - k`.
    kernel_type : int or str, default=2
        LS-GKM's `-t`, or its name in a model file. 0 ("gkm_cnt") counts gapped k-mers. 1 ("gkm_estfull") and 2
        ("gkm_esttrunc") estimate the counts of whole words from those, by the full and the truncated filter. 4 ("wgkm")
        is 2 with centre weights. 3 ("gkmrbf"), 5 ("wgkmrbf") and 6 ("gkm_cnt_rbf") are the RBF on 2, 4 and 0.
    gamma : float, default=1.0
        The RBF types are exp(gamma * (s - 1)), where s is the value of the type that they are built on.
    M : int, default=50
        With centre weights, the weight of a sequence's middle word, from 1 to 255.
    H : float, default=50.0
        With centre weights, the number of bases over which the weight halves.
    both_strands : bool, default=True
        Whether a word also matches its reverse complement.
    unknown : {"skip", "A"}, default="skip"
        "skip" reads U as T, and leaves out the words that hold a letter other than A, C, G, T or U. "A" reads any
        letter but A, C, G and T as A, as LS-GKM does.
    method : {"auto", "table", "convolution"}, default="auto"
        Whether to go through a table of words, or to compare the words pair by pair. The values are the same, and
        "auto" takes the cheaper way.

    Examples
    --------
    A sequence against its reverse complement, a copy with one substitution, and an unrelated one:

    >>> from torchsvm.kernels import GappedKmer
    >>> kernel = GappedKmer(l=6, k=4, d=2)
    >>> kernel(["ATGACTCATCCG"], ["CGGATGAGTCAT", "ATGACTCATGCG", "AAAAAAAAAAAA"]).round(2)
    array([[1.  , 0.72, 0.  ]])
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
        """What `kernel_type` stands for."""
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
        short = np.flatnonzero(text.lengths < self.l)
        if len(short):
            others = ""
            if len(short) > 1:
                others = f" So do {len(short) - 1:,} more."
            raise ValueError(
                f"The sequence at {text.name(short[0])}, has {text.lengths[short[0]]} bases, fewer than l={self.l}."
                f"{others} Leave such sequences out, or lower l."
            )
        report_unknown(self, text, self.alphabet)

    @property
    def alphabet(self) -> Alphabet:
        if self.unknown == "A":
            return Alphabet(DNA, others="first")
        return Alphabet(DNA, others="skip")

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
        length = int(self.of.l)
        by_mismatches = hamming.gapped(self.of.variant.estimate, length, int(self.of.k), int(self.of.d))
        return Comparison(self.of.alphabet, length, by_mismatches, bool(self.of.both_strands))

    def profile(self, n_words: int) -> NDArray:
        if not self.of.variant.is_centred:
            return super().profile(n_words)
        distance = np.abs(np.arange(n_words) - n_words // 2)
        decay = np.exp(-np.log(2) * distance / self.of.H)
        return np.minimum(self.of.M, np.floor(self.of.M * decay) + 1)
