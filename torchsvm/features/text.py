"""Samples that are strings."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray


class Text:
    """Strings, and their letters end to end: sample i is `starts[i]:starts[i + 1]` of them."""

    def __init__(self, data: Any, row_numbers: NDArray[np.int64]) -> None:
        self.data = data
        self.row_numbers = row_numbers
        shape = getattr(data, "shape", (len(row_numbers),))
        if shape[1:] not in ((), (1,)):
            raise ValueError(
                f"A string kernel takes one string a sample, but X has shape {tuple(shape)}. "
                "If one of its columns holds the strings, use kernel.on(column)."
            )
        self.strings: list[str] = np.asarray(data, dtype=object).reshape(len(row_numbers)).tolist()
        if not set(map(type, self.strings)) <= {str, np.str_}:
            self.strings = [self._as_string(row, value) for row, value in enumerate(self.strings)]
        self.lengths = np.fromiter(map(len, self.strings), np.int64, len(self.strings))
        self.starts = np.r_[0, np.cumsum(self.lengths)]

    def name(self, row: int) -> str:
        """A sample as an error should name it."""
        label = ""
        if hasattr(self.data, "iloc"):
            label = f" ({self.data.index[row]!r})"
        return f"row {self.row_numbers[row]}{label}, counting from 0"

    @property
    def characters(self) -> list[str]:
        """Each character that occurs, once, in the order of first appearance."""
        return self._numbered[0]

    @cached_property
    def counts(self) -> dict[str, int]:
        """How often each character occurs."""
        counts = torch.bincount(torch.from_numpy(self._numbered[1]))
        return dict(zip(self.characters, counts.tolist(), strict=True))

    def coded(self, codes: Sequence[int]) -> NDArray:
        """Every letter as a number, given one for each of `characters`: uint8 where that will do, or else int32."""
        numbers = self._numbered[1]
        if numbers.dtype == np.uint8 and max(codes, default=0) < 256:
            translation = bytes(codes).ljust(256)
            return np.frombuffer(bytearray(numbers.data).translate(translation), np.uint8)
        return np.array(codes, np.int32)[numbers]

    @cached_property
    def _numbered(self) -> tuple[list[str], NDArray]:
        """The distinct characters, and each letter of the text as a position among them.

        `str.translate` does the numbering and an encoding turns it into an array, so no Python loop sees the letters.
        """
        numbering = _Numbering()
        numbered = "".join(self.strings).translate(numbering)
        if len(numbering) <= 256:
            encoding = "latin-1"
            dtype = "u1"
        else:
            encoding = "utf-32-le"
            dtype = "<i4"
        return list(map(chr, numbering)), np.frombuffer(bytearray(numbered, encoding, "surrogatepass"), dtype)

    def _as_string(self, row: int, value: Any) -> str:
        if isinstance(value, bytes):
            return value.decode()
        if not isinstance(value, str):
            raise ValueError(f"A string kernel takes strings, but X has {value!r:.60} at {self.name(row)}.")
        return value


class _Numbering(dict[int, int]):
    """A translation table that gives each new character the next number."""

    def __missing__(self, character: int) -> int:
        return self.setdefault(character, len(self))
