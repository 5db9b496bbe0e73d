"""Windows of a genome around the summits of peaks."""

import warnings

import numpy as np
import pandas as pd

from torchsvm.io.files import PathName
from torchsvm.io.genomes.bed import read_intervals
from torchsvm.io.genomes.genome import ABSENT, Genome, Integers, open_genome
from torchsvm.sequences.candidates import Composition

WIDEST = 100_000


def read_peaks(path: PathName, genome: PathName, width: int = 200) -> pd.DataFrame:
    r"""Cut a window of the genome around each peak's summit.

    The summit is narrowPeak's tenth column, or else the middle of the interval. A window is left out, with a warning,
    if it repeats another, holds N, runs off its chromosome, or is on one that the genome lacks.

    Parameters
    ----------
    path : str or path-like
        A BED or narrowPeak file, plain or compressed. "chr1" and "1" name the same chromosome.
    genome : str or path-like
        A FASTA file. It is read through its .fai index, which is made if it is missing, and is never loaded whole.
    width : int, default=200
        The number of bases in a window.

    Returns
    -------
    peaks : DataFrame
        The columns are `chrom`, as the genome names it, `start` and `end`, as BED counts them, and `sequence`, in the
        genome's case. `attrs["intervals"]` has the file's own intervals, for `matched_background` to avoid.

    Examples
    --------
    >>> from pathlib import Path
    >>> from torchsvm import read_peaks
    >>> _ = Path("genome.fa").write_text(">chr1\nAAAAAAACACGTGAAAAAAA\n")
    >>> _ = Path("peaks.bed").write_text("chr1\t8\t12\n")
    >>> read_peaks("peaks.bed", "genome.fa", width=6)
      chrom  start  end sequence
    0  chr1      7   13   CACGTG
    """
    intervals = read_intervals(path)
    with open_genome(genome) as opened:
        peaks = summit_windows(intervals, opened, width, path)
    # As text, because pandas compares, copies and saves whatever `attrs` holds.
    peaks.attrs["intervals"] = intervals[["chrom", "start", "end"]].to_csv(sep="\t", header=False, index=False)
    return peaks


def summit_windows(intervals: pd.DataFrame, genome: Genome, width: int, name: object) -> pd.DataFrame:
    """`read_peaks` on an open genome. Messages call the intervals by `name`."""
    if not isinstance(width, int | np.integer) or not 1 <= width <= WIDEST:
        raise ValueError(f"width={width!r} must be a whole number of bases, from 1 to {WIDEST:,}.")
    if intervals.empty:
        raise ValueError(f"{name} holds no peaks: no line begins with a chromosome, a start and an end.")
    chromosomes = genome.numbers(intervals["chrom"])
    summits = intervals["summit"].to_numpy()
    starts = summits - width // 2
    is_absent = chromosomes == ABSENT
    lengths = genome.lengths[chromosomes]
    is_inside = ~is_absent & (starts >= 0) & (starts + width <= lengths)
    is_beyond = ~is_absent & (summits > lengths)
    windows = windows_at(genome, chromosomes[is_inside], starts[is_inside], width)
    distinct = windows.drop_duplicates(["chrom", "start"])
    is_known = Composition.of(distinct["sequence"].tolist(), width).is_known
    peaks = distinct[is_known].reset_index(drop=True)

    left_out = {
        f"are on {genome.lacks(intervals['chrom'][is_absent])}": is_absent.sum(),
        "lie past the end of their chromosome, so the genome may be another build": is_beyond.sum(),
        f"are too near the end of their chromosome for {width} bases": np.sum(~is_inside & ~is_absent & ~is_beyond),
        "repeat another": len(windows) - len(distinct),
        "hold N": len(distinct) - len(peaks),
    }
    reasons = "; ".join(f"{count:,} {reason}" for reason, count in left_out.items() if count)
    if peaks.empty:
        raise ValueError(f"None of the peaks of {name} can be used: {reasons}.")
    if reasons:
        warnings.warn(f"Of the {len(intervals):,} peaks of {name}, these are left out: {reasons}.", stacklevel=3)
    return peaks


def windows_at(genome: Genome, chromosomes: Integers, starts: Integers, widths: Integers | int) -> pd.DataFrame:
    """The table of `chrom`, `start`, `end` and `sequence`."""
    ends = starts + widths
    names = [genome.names[number] for number in chromosomes.tolist()]
    sequences = genome.fetch(chromosomes, starts, ends)
    return pd.DataFrame({"chrom": names, "start": starts, "end": ends, "sequence": sequences})
