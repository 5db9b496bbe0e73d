"""Tells the user about characters that a kernel cannot read."""

import warnings

from torchsvm.features import Text
from torchsvm.kernels.base import Kernel
from torchsvm.kernels.strings.alphabet import DNA, Alphabet

_WORTH_A_WARNING = 0.01


def report_unknown(kernel: Kernel, text: Text, alphabet: Alphabet) -> None:
    """Refuse text that is mostly in another alphabet, and warn once of many unknown letters."""
    unknown = alphabet.strangers(text)
    total = int(text.starts[-1])
    count = unknown.total()
    commonest = ", ".join(repr(character) for character, _ in unknown.most_common(3))
    summary = f"{count:,} of the {total:,} letters are not among {alphabet.letters}, such as {commonest}."
    # N and X stand for an unknown base or residue, so they are no sign of another alphabet.
    wildcard = "N" if alphabet.letters == DNA else "X"
    n_foreign = count - unknown[wildcard] - unknown[wildcard.lower()]
    if n_foreign > total / 2:
        raise ValueError(f"{summary} {type(kernel).__name__} cannot read these sequences.")
    if count > _WORTH_A_WARNING * total and alphabet.others == "skip":
        warnings.warn(f"{summary} The words that hold one are skipped.", stacklevel=2)
