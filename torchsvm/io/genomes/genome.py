"""A genome in a FASTA file, of which only the parts that are asked for are read."""

import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from torchsvm.features.names import listed
from torchsvm.io.files import PathName, only_file
from torchsvm.io.kinds import refuse_known_kinds

Integers = NDArray[np.int64]
ABSENT = -1  # The number of a chromosome that the genome lacks.
_WIDEST_GAP = 4096  # Bases. Reading across a shorter gap is quicker than asking twice.
_LONGEST_READ = 1 << 20


class Genome:
    """Chromosomes are known by their numbers, in the file's order. Positions count from 0, and ends are exclusive."""

    def __init__(self, path: PathName, faidx: Any) -> None:
        self.path = path
        self._faidx = faidx
        self.names: list[str] = list(faidx.index)
        self.lengths = np.array([record.rlen for record in faidx.index.values()], np.int64)
        self._offsets = np.cumsum(self.lengths) - self.lengths
        self._numbers = {name: number for number, name in enumerate(self.names)}
        self._numbers_by_bare_name = {_bare(name): number for name, number in self._numbers.items()}

    def numbers(self, names: Iterable[Any]) -> Integers:
        """Each chromosome's number, or `ABSENT`. "chr1" and "1" are the same, and so are "chrM" and "MT"."""
        names = list(names)
        found = {name: self._number(str(name)) for name in set(names)}
        return np.array([found[name] for name in names], np.int64)

    def _number(self, name: str) -> int:
        if name in self._numbers:
            return self._numbers[name]
        return self._numbers_by_bare_name.get(_bare(name), ABSENT)

    def lacks(self, names: Iterable[str]) -> str:
        """The words of a message that sets absent chromosomes beside those that are present."""
        return f"chromosomes that {self.path} lacks ({listed(dict.fromkeys(names))}; it has {listed(self.names)})"

    def end_to_end(self, chromosomes: Integers, positions: Integers) -> Integers:
        """Positions on the chromosomes laid end to end. One that is off its chromosome moves to the nearer end."""
        return self._offsets[chromosomes] + positions.clip(0, self.lengths[chromosomes])

    def fetch(self, chromosomes: Integers, starts: Integers, ends: Integers) -> list[str]:
        """The bases of each interval, in the file's case, with N wherever it runs off its chromosome.

        The intervals may come in any order. Those that lie close together are read at once.
        """
        if not len(starts):
            return []
        order = np.lexsort((starts, chromosomes))
        chromosomes = chromosomes[order]
        starts = starts[order]
        ends = ends[order]
        is_apart = (np.diff(chromosomes) != 0) | (starts[1:] - ends[:-1] > _WIDEST_GAP)
        is_apart |= np.diff(starts // _LONGEST_READ) != 0
        edges = np.r_[0, np.flatnonzero(is_apart) + 1, len(starts)]
        firsts = edges[:-1]
        reads = zip(chromosomes[firsts].tolist(), starts[firsts].tolist(), _maxima(ends, firsts), strict=True)
        read_starts = np.repeat(starts[firsts], np.diff(edges))
        pieces = list(map(slice, (starts - read_starts).tolist(), (ends - read_starts).tolist()))
        sequences: list[str] = []
        for read, (first, last) in zip(reads, pairwise(edges.tolist()), strict=True):
            sequences += map(self._read(*read).__getitem__, pieces[first:last])
        return [sequences[place] for place in np.argsort(order).tolist()]

    def _read(self, chromosome: int, start: int, end: int) -> str:
        first = max(start, 0)
        last = min(end, int(self.lengths[chromosome]))
        if first >= last:
            return "N" * (end - start)
        bases = self._faidx.from_file(self.names[chromosome], first + 1, last)
        if len(bases) != last - first or ">" in bases:
            raise ValueError(f"{self.path} does not match its index. Delete the .fai file, and it will be made again.")
        return "N" * (first - start) + bases + "N" * (end - last)


@contextmanager
def open_genome(path: PathName) -> Iterator[Genome]:
    """Open a FASTA file through its index, which is made beside it if it is missing and the folder can be written.

    A compressed file has no random access, unless bgzip wrote it and it is indexed. It is unpacked to a temporary one.
    """
    from pyfaidx import Faidx, FastaIndexingError

    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="torchsvm-")))
        fasta = _with_random_access(Path(path), scratch)
        index = Path(f"{fasta}.fai")
        if not (_is_current(index, fasta) or os.access(index if index.exists() else fasta.parent, os.W_OK)):
            index = scratch / "genome.fai"
        try:
            faidx = stack.enter_context(Faidx(fasta, indexname=index))
        except (FastaIndexingError, ValueError) as error:
            raise ValueError(f"{path} cannot be indexed as a genome in FASTA format: {error!s:.200}") from error
        if not faidx.index:
            raise ValueError(f"{index} lists no chromosomes. Delete it, and it will be made again.")
        yield Genome(path, faidx)


def _with_random_access(path: Path, scratch: Path) -> Path:
    """The file itself if it can be read in parts, or else an unpacked copy in `scratch`."""
    has_packed_name = path.suffix.lower() in (".gz", ".bgz", ".bz2", ".zip")
    if has_packed_name and all(_is_current(Path(f"{path}.{suffix}"), path) for suffix in ("fai", "gzi")):
        return path
    with only_file(path) as file:
        head = file.head()
        refuse_known_kinds(file, head)
        with file.open_packed() as packed:
            is_plain = packed.read(len(head)) == head
        if is_plain and file.path == path and path.is_file() and not has_packed_name:
            return path
        copy = scratch / "genome.fa"
        with file.stream(is_kept=False, has_lines=False) as stream, copy.open("wb") as target:
            target.writelines(iter(stream.next_chunk, b""))
    return copy


def _is_current(index: Path, fasta: Path) -> bool:
    return index.exists() and fasta.exists() and index.stat().st_mtime >= fasta.stat().st_mtime


def _maxima(values: Integers, firsts: Integers) -> list[int]:
    """The largest value of each run, given where the runs begin."""
    return np.maximum.reduceat(values, firsts).tolist()


def _bare(name: str) -> str:
    """A chromosome's name without what differs between UCSC's and Ensembl's styles."""
    name = name.upper().removeprefix("CHR")
    return {"MT": "M", "MITO": "M"}.get(name, name)
