"""Names samples after their files."""

import re
from collections.abc import Sequence
from itertools import zip_longest
from pathlib import Path, PurePath, PurePosixPath

# Each pattern matches one ending. They are taken off one at a time, since a repeated group can take exponential time.
_OF_A_FILE = re.compile(
    r"(?i)([._-]?(ReadsPerGene\.out|featureCounts|htseq|matrix)|(^|[._-])(counts?|quant|abundance|genes|isoforms"
    r"|rna_seq\.augmented_star_gene|star_gene)|\.(sf|results|mtx|txt|tsv|tab|csv|xlsx?|gz|bz2|xz|zst))$"
)
_OF_AN_ALIGNMENT = re.compile(
    r"(?i)([._-]?Aligned\.(sortedByCoord\.|toTranscriptome\.)?out|[._-]accepted_hits"
    r"|[._-](sort(ed)?|markdup|dedup|rmdup|aligned|hisat2|star)|\.([bs]am|cram))$"
)
_MOST_ENDINGS = 8


def without_aligners_suffix(name: str) -> str:
    """S1 for mapped/S1Aligned.sortedByCoord.out.bam or S1.sorted.bam. Any other name stays as it is."""
    if not _OF_AN_ALIGNMENT.search(name):
        return name
    return _stem(_as_path(name).name, _OF_AN_ALIGNMENT) or name


def names_of_alignments(paths: Sequence[str]) -> list[str]:
    return _distinct([_as_path(path) for path in paths], _OF_AN_ALIGNMENT)


def names_of_files(paths: Sequence[PurePath]) -> list[str]:
    """Each file's name without its endings or, if those names are all alike as quant.sf is, its folder's."""
    return _distinct([Path(path).absolute() for path in paths], _OF_A_FILE)


def _distinct(paths: Sequence[PurePath], ending: re.Pattern) -> list[str]:
    """The names at the deepest level that tells all the paths apart. Failing that, all the levels that differ."""
    parts = [[_stem(path.name, ending), *reversed(path.parent.parts)] for path in paths]
    levels = list(zip_longest(*parts, fillvalue=""))
    for names in levels:
        if all(names) and len(set(names)) == len(names):
            return list(names)
    differing = [names for names in reversed(levels) if len(set(names)) > 1]
    if not differing:
        return [path.name for path in paths]
    return ["_".join(filter(None, names)) for names in zip(*differing, strict=True)]


def _stem(name: str, ending: re.Pattern) -> str:
    for _ in range(_MOST_ENDINGS):
        name = ending.sub("", name)
    return name


def _as_path(text: str) -> PurePath:
    return PurePosixPath(text.replace("\\", "/"))
