"""CLS files: labels in the order of the samples, which have no ids here."""

import re

import pandas as pd

from torchsvm.features.names import listed

READINGS = ("genepattern", "gsea")
_COUNTS = re.compile(rb"\s*\d+\s+\d+\s+1\s*")


def is_cls(lines: list[bytes]) -> bool:
    """It starts with the numbers of samples and classes, and a 1. Then come names after a "#", or the labels."""
    if b"".join(lines[0].lower().split()) == b"#numeric":
        return True
    return bool(_COUNTS.fullmatch(lines[0])) and (len(lines) <= 2 or lines[1].lstrip().startswith(b"#"))


def read_cls(path: object, text: list[bytes], reading: str | None) -> pd.DataFrame:
    """`reading` says whose rule gives the classes their names, where the two rules differ."""
    lines = [line.decode().replace("#", "# ").split() or [""] for line in text]
    if len(lines) > 2 and [word.lower() for word in lines[0]] == ["#", "numeric"]:
        # Each numeric target takes two lines: its name, and its values.
        targets = {name[-1]: values for name, values in zip(lines[1::2], lines[2::2], strict=False)}
        if len(set(map(len, targets.values()))) > 1:
            raise ValueError(f"The targets of {path} have different numbers of values.")
        return pd.DataFrame(targets)

    announced = lines[0][0]
    names = []
    if len(lines) > 2 and lines[1][0] == "#":
        names = lines[1][1:]
    first_line_of_labels = 2 if names else 1
    labels = [word for line in lines[first_line_of_labels:] for word in line]
    if announced != str(len(labels)):
        raise ValueError(f"{path} announces {announced[:20]!r} samples, but holds {len(labels)} labels.")
    if names and not set(labels) <= set(names):
        by_code = dict(zip(_codes(path, labels, names, reading), names, strict=False))
        labels = [by_code[label] for label in labels]
    return pd.DataFrame({"label": labels})


def _codes(path: object, labels: list[str], names: list[str], reading: str | None) -> list[str]:
    """The label that stands for each name. GenePattern numbers them from 0, and GSEA goes by first appearance."""
    numbers = [str(number) for number in range(len(names))]
    by_appearance = list(dict.fromkeys(labels))
    are_numbers = set(labels) <= set(numbers)
    if len(by_appearance) != len(names) and not are_numbers:
        raise ValueError(f"{path} names {len(names)} classes, but its samples have {len(by_appearance)}.")
    if not are_numbers or reading == "gsea":
        return by_appearance
    is_ambiguous = len(by_appearance) == len(names) and by_appearance != numbers
    if is_ambiguous and reading is None:
        code, number = next(pair for pair in zip(by_appearance, numbers, strict=True) if pair[0] != pair[1])
        raise ValueError(
            f"In {path}, {code} is {listed([names[int(code)]])} to GenePattern, which numbers the names from 0, but "
            f"{listed([names[int(number)]])} to GSEA, which gives them out in order of appearance. Say which is "
            "meant: --cls genepattern, or --cls gsea."
        )
    return numbers
