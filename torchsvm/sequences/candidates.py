"""The windows that a background is drawn from, sorted into strata by their GC content and their share of repeats.

The genome is cut into blocks, and those into windows. A round is a random set of blocks. Rounds are read only as they
are needed, and two bytes are kept for each window, so that many sets of peaks can share them.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from torchsvm.io.genomes.genome import Genome, Integers
from torchsvm.runtime import spans

GC_LEVELS = 201  # Steps of half a percent.
REPEAT_LEVELS = 11  # Steps of a tenth.
UNUSABLE = GC_LEVELS * REPEAT_LEVELS  # The stratum after the last, for windows that hold N or are ruled out.
GC_TOLERANCE = 0.05  # A window that is further than this from its peak's GC content is a poor match.

_BLOCK_BASES = 6400
_WINDOWS_A_ROUND = 1 << 18
_BASES_A_ROUND = 1 << 26
_BASES_AT_ONCE = 1 << 19
_MOST_ROUNDS = 64  # At 200 bases a window, that is the whole human genome.
# Once a genome is used up, its windows are shifted by these shares of their width. They then overlap earlier ones.
_SHIFTS = (0, 1 / 2, 1 / 4, 3 / 4, 1 / 8, 5 / 8, 3 / 8, 7 / 8)
_LOWER_CASE_BIT = 0x20


class Composition(NamedTuple):
    """Of each of some sequences, the shares of bases that are G or C and that are masked, and whether all are known."""

    gc: NDArray[np.float64]
    repeats: NDArray[np.float64]
    is_known: NDArray[np.bool_]

    @classmethod
    def of(cls, sequences: list[str], width: int) -> "Composition":
        """The sequences are joined, and cut into windows of `width`. Genomes mark repeats by lower case."""
        letters = np.frombuffer("".join(sequences).encode("ascii", "replace"), np.uint8).reshape(-1, width)
        upper = letters & ~np.uint8(_LOWER_CASE_BIT)
        is_gc = (upper == ord("C")) | (upper == ord("G"))
        is_base = is_gc | (upper == ord("A")) | (upper == ord("T"))
        counter = np.min_scalar_type(width)  # Narrow sums are several times as fast.
        n_gc = is_gc.view(np.uint8).sum(1, dtype=counter)
        n_masked = (letters != upper).view(np.uint8).sum(1, dtype=counter)
        return cls(n_gc / width, n_masked / width, is_base.all(1))

    def is_matched_by(self, others: "Composition") -> NDArray[np.bool_]:
        return np.abs(self.gc - others.gc).round(9) <= GC_TOLERANCE

    @property
    def strata(self) -> Integers:
        gc_levels = np.rint(self.gc * (GC_LEVELS - 1)).astype(np.int64)
        repeat_levels = np.rint(self.repeats * (REPEAT_LEVELS - 1)).astype(np.int64)
        return gc_levels * REPEAT_LEVELS + repeat_levels


class Round(NamedTuple):
    """Blocks in the genome's order, and the strata (blocks, windows in a block) of their windows."""

    chromosomes: Integers
    starts: Integers
    strata: NDArray[np.uint16]


class Candidates:
    """A genome's windows of one width, in rounds that depend only on the seed."""

    def __init__(self, genome: Genome, width: int, seed: int) -> None:
        self.genome = genome
        self.width = width
        self.seed = seed
        self._windows_a_block = max(_BLOCK_BASES // width, 1)
        self._block_length = self._windows_a_block * width
        self._edges = np.r_[0, np.cumsum(-(-genome.lengths // self._block_length))]  # Each chromosome's first block.
        n_blocks = int(self._edges[-1])
        blocks_a_round = min(_WINDOWS_A_ROUND // self._windows_a_block, _BASES_A_ROUND // self._block_length)
        n_drawn = min(n_blocks, blocks_a_round * _MOST_ROUNDS)
        blocks = np.random.default_rng(seed).choice(n_blocks, n_drawn, replace=False)
        parts = np.array_split(blocks, max(-(-n_drawn // blocks_a_round), 1))
        shifts = dict.fromkeys(int(share * width) for share in _SHIFTS)
        self._plans = [(part, shift) for shift in shifts for part in parts][:_MOST_ROUNDS]
        self._rounds: dict[int, Round] = {}

    @property
    def n_rounds(self) -> int:
        return len(self._plans)

    def round(self, number: int) -> Round:
        if number not in self._rounds:
            self._rounds[number] = self._read(*self._plans[number])
        return self._rounds[number]

    def _read(self, blocks: Integers, shift: int) -> Round:
        blocks = np.sort(blocks)
        chromosomes = np.searchsorted(self._edges, blocks, side="right") - 1
        starts = (blocks - self._edges[chromosomes]) * self._block_length + shift
        strata = np.empty((len(blocks), self._windows_a_block), np.uint16)
        for batch in spans(len(blocks), _BASES_AT_ONCE // self._block_length):
            bases = self.genome.fetch(chromosomes[batch], starts[batch], starts[batch] + self._block_length)
            composition = Composition.of(bases, self.width)
            strata[batch] = np.where(composition.is_known, composition.strata, UNUSABLE).reshape(len(bases), -1)
        return Round(chromosomes, starts, strata)
