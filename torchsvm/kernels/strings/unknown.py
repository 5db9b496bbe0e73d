"""Tells the user about characters that a kernel cannot read."""

import warnings

from torchsvm.features import Text
from torchsvm.kernels.base import Kernel
from torchsvm.kernels.strings.alphabet import DNA, Alphabet

_WORTH_A_WARNING = 0.01


def report_unknown(kernel: Kernel, text: Text, alphabet: Alphabet) -> None:
    """Refuse text that is mostly in another alphabet, and warn once of many unknown letters."""
    strangers = alphabet.strangers(text)
    total = int(text.starts[-1])
    count = strangers.total()
    commonest = ", ".join(repr(each) for each, _ in strangers.most_common(3))
    said = f"{count:,} of the {total:,} letters are not among {alphabet.letters}, such as {commonest}."
    if count - sum(strangers[each] for each in ("Nn" if alphabet.letters == DNA else "Xx")) > total / 2:
        raise ValueError(f"{said} {type(kernel).__name__} cannot read these sequences.")
    if count > _WORTH_A_WARNING * total and alphabet.others == "skip":
        warnings.warn(f"{said} The words that hold one are skipped.", stacklevel=2)
