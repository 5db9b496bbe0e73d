"""Finds names among others: samples' ids, genes, nodes and columns."""

import re
from collections import Counter
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

_NOT_A_LETTER = re.compile(r"\W")
_ENSEMBL = re.compile(r"(ENS[A-Z]*[GT])\d{6,}(\.\d+)?", re.IGNORECASE)


def positions(
    wanted: Iterable[Any], among: Iterable[Any], key: Callable[[str], str] | None = None, *, may_share: bool = False
) -> NDArray[np.int64]:
    """(wanted,): the first position of each wanted name in `among`, or -1. Names are compared as text.

    A name with no exact match is looked for by its `key`, which ignores some differences. It is found only if just one
    name in `among` has that key and, unless `may_share`, no other wanted name has it.
    """
    wanted_names = _as_text(wanted)
    names = _as_text(among)
    # Built backwards, so that a repeated name keeps its first position.
    places = dict(zip(reversed(names), reversed(range(len(names))), strict=True))
    if key is not None and not places.keys() >= set(wanted_names):
        keys = {name: key(name) for name in places}
        key_counts = Counter(keys.values())
        by_key = {keys[name]: place for name, place in places.items() if key_counts[keys[name]] == 1}
        wanted_keys = {name: key(name) for name in set(wanted_names)}
        wanted_key_counts = Counter(wanted_keys.values())
        for name, wanted_key in wanted_keys.items():
            if may_share or wanted_key_counts[wanted_key] == 1:
                places.setdefault(name, by_key.get(wanted_key, -1))
    return np.array([places.get(name, -1) for name in wanted_names], np.int64)


def sample_key(name: str) -> str:
    """A key that ignores letter case, and R's renaming, which makes "S.1" of "S-1" and "X7" of "7"."""
    key = _NOT_A_LETTER.sub(".", name.strip().casefold())
    if key[:1] == "x" and key[1:2].isdecimal():
        return key[1:]
    return key


def gene_key(name: str) -> str:
    """A key that ignores letter case, and an Ensembl id's version."""
    if ensembl_prefix(name):
        name = name.partition(".")[0]
    return name.strip().casefold()


def ensembl_prefix(name: str) -> str:
    """What an Ensembl id starts with, which tells its species. It is empty for any other name."""
    match = _ENSEMBL.fullmatch(name)
    return match[1].upper() if match else ""


def listed(names: Iterable[Any], most: int = 5) -> str:
    """The first few, for a message. They are quoted, so that no control character reaches a terminal."""
    everything = [str(name) for name in names]
    shown = ", ".join(repr(name[:60]) for name in everything[:most])
    if len(everything) > most:
        return f"{shown} and {len(everything) - most:,} more"
    return shown


def _as_text(names: Any) -> list[str]:
    if hasattr(names, "tolist"):
        names = names.tolist()
    return list(map(str, names))
