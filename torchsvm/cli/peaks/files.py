"""The genome's option, and the names that many files go by."""

import re
from collections import Counter
from pathlib import Path
from typing import Annotated

import typer

GenomeFile = Annotated[
    Path, typer.Option("--genome", metavar="FASTA", help="The genome. Its .fai index is made if it is missing.")
]
_SUFFIXES = re.compile(r"(?i)(\.model)?(\.(bed|narrowpeak|broadpeak|txt|tsv|csv|tsvm))?(\.(gz|bgz|bz2|xz|zip))?$")


def named(paths: list[Path]) -> dict[str, Path]:
    """Each distinct file under its name without suffixes or, where those clash, with its folder's name in front.

    Names that differ only in case clash too, since they would be one file on Windows and macOS.
    """
    paths = list(dict.fromkeys(paths))
    stems = [_SUFFIXES.sub("", path.name) or path.name for path in paths]
    counts = Counter(stem.casefold() for stem in stems)
    files: dict[str, Path] = {}
    owners: dict[str, Path] = {}
    for stem, path in zip(stems, paths, strict=True):
        name = stem
        if counts[stem.casefold()] > 1:
            name = f"{path.absolute().parent.name}_{stem}"
        if owners.setdefault(name.casefold(), path) != path:
            raise ValueError(f"{owners[name.casefold()]} and {path} would both be called {name!r}. Rename one.")
        files[name] = path
    return files
