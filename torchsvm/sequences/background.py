"""A background for peaks: other windows of the genome, alike in length, GC content and repeats."""

import os
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from torchsvm.io.files import PathName
from torchsvm.io.genomes.bed import parse_intervals, read_intervals
from torchsvm.io.genomes.genome import ABSENT, Genome, Integers, open_genome
from torchsvm.sequences.candidates import GC_TOLERANCE, REPEAT_LEVELS, UNUSABLE, Candidates, Composition
from torchsvm.sequences.peaks import WIDEST, windows_at

_SHARE_MATCHED_EXACTLY = 0.99  # More of the genome is read until so many peaks have a window in their own stratum.
_GC_LEVELS_A_REPEAT_LEVEL = 2  # Where a stratum runs out, a tenth more repeats is as bad as a percent more GC.


def matched_background(peaks: pd.DataFrame, genome: PathName, *, exclude: Any = None, seed: int = 0) -> pd.DataFrame:
    r"""Draw for each peak another window of the genome, with the same length, GC content and share of repeats.

    Repeats are the bases that the genome has in lower case. The windows come from the chromosomes that have peaks, and
    hold no N. They overlap no peak and no excluded region, and overlap each other only where the genome has too few
    that match. If it has none, the nearest match is taken, and a warning counts those that differ by over 5% in GC.

    Parameters
    ----------
    peaks : DataFrame
        What `read_peaks` gave, or any table of `chrom`, `start` and `end`. The genome is sampled anew for each length.
    genome : str or path-like
        A FASTA file. It is read through its .fai index, which is made if it is missing, and is never loaded whole.
    exclude : path, DataFrame or a list of them, default=None
        More regions to avoid, such as a blacklist: BED files, or tables of `chrom`, `start` and `end`.
    seed : int, default=0
        The same seed gives the same windows.

    Returns
    -------
    background : DataFrame
        The columns are `chrom`, `start`, `end` and `sequence`. Row i is the match of the peak in row i.

    Examples
    --------
    >>> from pathlib import Path
    >>> from torchsvm import matched_background, read_peaks
    >>> _ = Path("genome.fa").write_text(">chr1\nAAAAAACACGTGAAAAAAGGATCCAAAAAA\n")
    >>> _ = Path("peaks.bed").write_text("chr1\t8\t10\n")
    >>> matched_background(read_peaks("peaks.bed", "genome.fa", width=6), "genome.fa")
      chrom  start  end sequence
    0  chr1     18   24   GGATCC
    """
    _check_columns(peaks, "peaks")
    with open_genome(genome) as opened:
        avoided = excluded_regions(exclude, opened)
        if "intervals" in peaks.attrs:
            avoided.append(parse_intervals(peaks.attrs["intervals"].splitlines(), "the peaks' intervals"))
        chromosomes = opened.numbers(peaks["chrom"])
        if np.any(chromosomes == ABSENT):
            raise ValueError(f"Some peaks are on {opened.lacks(map(str, peaks['chrom'][chromosomes == ABSENT]))}.")
        starts = peaks["start"].to_numpy(np.int64)
        widths = peaks["end"].to_numpy(np.int64) - starts
        if not len(peaks) or widths.min() < 1 or widths.max() > WIDEST:
            raise ValueError(f"There must be at least one peak, and each must have from 1 to {WIDEST:,} bases.")
        free = FreeRegions(opened, chromosomes, [peaks, *avoided])
        parts = []
        n_poor = 0
        for width in np.unique(widths).tolist():
            rows = np.flatnonzero(widths == width)
            wanted = Composition.of(opened.fetch(chromosomes[rows], starts[rows], starts[rows] + width), width)
            part = draw_matches(wanted, Candidates(opened, width, seed), free)
            is_matched = wanted.is_matched_by(Composition.of(part["sequence"].tolist(), width))
            n_poor += int(np.sum(~is_matched))
            parts.append(part.set_axis(rows))
    if n_poor:
        warnings.warn(
            f"For {n_poor:,} of the {len(peaks):,} peaks, no free window is within {GC_TOLERANCE:.0%} in GC content. A "
            "model could tell those from their background by that alone.",
            stacklevel=2,
        )
    return pd.concat(parts).sort_index().reset_index(drop=True)


def excluded_regions(exclude: Any, genome: Genome) -> list[pd.DataFrame]:
    """The tables that `exclude` stands for. One that has no region on this genome would silently exclude nothing."""
    if exclude is None:
        return []
    if isinstance(exclude, list | tuple):
        return [table for source in exclude for table in excluded_regions(source, genome)]
    if isinstance(exclude, str | os.PathLike):
        name = str(exclude)
        table = read_intervals(exclude)
    else:
        name = "exclude"
        table = exclude
    _check_columns(table, name)
    if table.empty:
        warnings.warn(f"{name} holds no regions to exclude.", stacklevel=3)
    elif np.all(genome.numbers(table["chrom"]) == ABSENT):
        raise ValueError(f"All the regions of {name} are on {genome.lacks(map(str, table['chrom']))}.")
    return [table]


def _check_columns(table: Any, name: str) -> None:
    if not {"chrom", "start", "end"} <= set(getattr(table, "columns", ())):
        raise ValueError(f"{name} must be a table with the columns chrom, start and end, as `read_peaks` gives.")


class FreeRegions:
    """What is left of some chromosomes when regions are taken away."""

    def __init__(self, genome: Genome, chromosomes: Integers, taken: Sequence[pd.DataFrame]) -> None:
        self._genome = genome
        self._is_used = np.bincount(chromosomes, minlength=len(genome.names)) > 0
        starts = []
        ends = []
        for table in taken:
            numbers = genome.numbers(table["chrom"])
            is_present = numbers != ABSENT
            starts.append(genome.end_to_end(numbers, table["start"].to_numpy(np.int64))[is_present])
            ends.append(genome.end_to_end(numbers, table["end"].to_numpy(np.int64))[is_present])
        self._starts = np.sort(np.concatenate(starts))
        self._ends = np.sort(np.concatenate(ends))

    def strata(self, candidates: Candidates, number: int) -> NDArray[np.uint16]:
        """(windows,): the strata of a round's windows, with `UNUSABLE` for those that are not free."""
        chromosomes, block_starts, strata = candidates.round(number)
        starts = block_starts[:, None] + np.arange(strata.shape[1]) * candidates.width
        starts = self._genome.end_to_end(chromosomes[:, None], starts).ravel()
        # Each region covers a run of the windows, which are in order. Count the runs that have begun and not ended.
        run_starts = np.searchsorted(starts, self._starts - candidates.width, side="right")
        run_ends = np.searchsorted(starts, self._ends)
        changes = np.bincount(run_starts, minlength=len(starts) + 1) - np.bincount(run_ends, minlength=len(starts) + 1)
        is_free = (np.cumsum(changes[:-1]) == 0).reshape(strata.shape) & self._is_used[chromosomes, None]
        return np.where(is_free, strata, UNUSABLE).ravel()


def draw_matches(wanted: Composition, candidates: Candidates, free: FreeRegions) -> pd.DataFrame:
    """A distinct free window for each of the `wanted` compositions, as a table like `read_peaks`'s."""
    strata = wanted.strata
    supply = _supply(_counts(strata), candidates, free)
    if supply.sum() < len(strata):
        raise ValueError(
            f"The peaks' chromosomes have only {supply.sum():,} windows of {candidates.width} bases that avoid the "
            f"peaks, N and the excluded regions, but {len(strata):,} are needed. Use fewer peaks, or narrower windows."
        )
    random = np.random.default_rng(candidates.seed)
    waiting = random.permutation(len(strata))
    strata[waiting] = _nearest_in_supply(strata[waiting], supply)
    chromosomes = np.empty(len(strata), np.int64)
    starts = np.empty(len(strata), np.int64)
    for number in range(candidates.n_rounds):  # Early rounds go first, because their windows do not overlap.
        if not len(waiting):
            break
        offered = free.strata(candidates, number)
        is_needed = np.bincount(strata[waiting], minlength=UNUSABLE + 1) > 0
        windows = random.permutation(np.flatnonzero(is_needed[offered]))
        windows = windows[np.argsort(offered[windows], kind="stable")]
        # A stratum's r-th waiting peak takes its r-th window, if it has so many.
        counts = _counts(offered[windows])
        ranks = _ranks(strata[waiting])
        is_served = ranks < counts[strata[waiting]]
        served = waiting[is_served]
        chosen = windows[(np.cumsum(counts) - counts)[strata[served]] + ranks[is_served]]
        drawn_from = candidates.round(number)
        blocks, places = np.divmod(chosen, drawn_from.strata.shape[1])
        chromosomes[served] = drawn_from.chromosomes[blocks]
        starts[served] = drawn_from.starts[blocks] + places * candidates.width
        waiting = waiting[~is_served]
    return windows_at(candidates.genome, chromosomes, starts, candidates.width)


def _supply(demand: Integers, candidates: Candidates, free: FreeRegions) -> Integers:
    """The number of free windows in each stratum, over as many rounds as the demand calls for."""
    supply = np.zeros_like(demand)
    for number in range(candidates.n_rounds):
        supply += _counts(free.strata(candidates, number))
        is_met = np.minimum(supply, demand).sum() >= _SHARE_MATCHED_EXACTLY * demand.sum()
        if is_met and supply.sum() >= demand.sum():
            break
    return supply


def _nearest_in_supply(strata: Integers, supply: Integers) -> Integers:
    """The strata, with those that exceed the supply moved to the nearest that have windows to spare."""
    is_moved = _ranks(strata) >= supply[strata]
    spare = supply - _counts(strata[~is_moved])
    gc_levels, repeat_levels = np.divmod(np.arange(UNUSABLE), REPEAT_LEVELS)
    moved = strata.copy()
    for stratum in np.unique(strata[is_moved]):
        rows = np.flatnonzero(is_moved & (strata == stratum))
        distances = np.abs(gc_levels - gc_levels[stratum])
        distances += _GC_LEVELS_A_REPEAT_LEVEL * np.abs(repeat_levels - repeat_levels[stratum])
        nearest = np.argsort(distances, kind="stable")
        moved[rows] = nearest[np.searchsorted(np.cumsum(spare[nearest]), np.arange(len(rows)), side="right")]
        spare -= _counts(moved[rows])
    return moved


def _counts(strata: NDArray) -> Integers:
    return np.bincount(strata, minlength=UNUSABLE)[:UNUSABLE]


def _ranks(strata: Integers) -> Integers:
    """For each entry, how many earlier ones are in its stratum."""
    order = np.argsort(strata, kind="stable")
    ranks = np.empty(len(strata), np.int64)
    ranks[order] = np.arange(len(strata)) - np.searchsorted(strata[order], strata[order])
    return ranks
