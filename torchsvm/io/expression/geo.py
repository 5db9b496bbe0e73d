"""How GEO describes samples, in its series matrices and its SOFT files."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

import pandas as pd

Fields = Sequence[tuple[str, str]]  # One sample's headings, such as "!Sample_title", and their values.


def without_values(name: object) -> ValueError:
    return ValueError(
        f"{name} describes samples, but holds no values. GEO keeps RNA-seq counts in a supplementary file: "
        "download that from the series' page."
    )


def describe_samples(ids: pd.Index, samples: Sequence[Fields]) -> pd.DataFrame:
    """A column for the titles, the sources and each characteristic.

    A name that a sample uses again becomes NAME_2, and one that both channels use is NAME_ch2 for the second.
    """
    described = [list(_descriptions(fields)) for fields in samples]
    of_first_channel = {name for entries in described for name, is_second, _ in entries if not is_second}
    rows = []
    for entries in described:
        pairs = []
        for name, is_second, value in entries:
            if is_second and name in of_first_channel:
                name = f"{name}_ch2"
            pairs.append((name, value))
        rows.append(with_distinct_names(pairs))
    return pd.DataFrame(rows, ids, dtype=object)


def with_distinct_names(pairs: Iterable[tuple[str, str]]) -> dict[str, str]:
    row: dict[str, str] = {}
    n_uses: Counter[str] = Counter()
    for name, value in pairs:
        column = name
        while column in row:
            n_uses[name] += 1
            column = f"{name}_{n_uses[name] + 1}"
        row[column] = value
    return row


def _descriptions(fields: Fields) -> Iterator[tuple[str, bool, str]]:
    """Yield the name of each thing that is said, whether it is said of the second channel, and its value."""
    for heading, cell in fields:
        field = heading.lower().removeprefix("!sample_")
        if field.startswith(("title", "source_name")):
            yield field, False, cell
        elif field.startswith("characteristics") and cell:
            # A characteristic is `name: value`, and samples need not list them in the same order.
            name, colon, value = cell.partition(":")
            if colon and name.strip():
                yield name.strip(), field.endswith("_ch2"), value.strip()
            else:
                yield field, False, cell
