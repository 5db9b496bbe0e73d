"""Which characters are letters, and what becomes of the others."""

from collections import Counter
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
from numpy.typing import NDArray

from torchsvm.features import Text
from torchsvm.runtime import saved_as

DNA = "ACGT"
PROTEIN = "ACDEFGHIKLMNPQRSTVWY"
_NAMED = {"dna": DNA, "protein": PROTEIN}
_SHARE_TO_RECOGNISE = 0.95


@saved_as("Alphabet")
@dataclass(frozen=True)
class Alphabet:
    """The letters that words are made of.

    `others` says what becomes of any other character: "skip" leaves out the words that hold it, "new" makes it a letter
    of its own, and "first" reads it as the first letter.
    """

    letters: str
    others: Literal["skip", "new", "first"] = "skip"
    case_sensitive: bool = False

    @classmethod
    def named(cls, name: str, *, case_sensitive: bool) -> Self:
        """From "dna", "protein", or the letters themselves."""
        if not isinstance(name, str) or len(set(name.upper())) < 2:
            raise ValueError(f"alphabet={name!r} must be 'dna', 'protein', or a string of at least two letters.")
        if name.lower() in _NAMED:
            letters = _NAMED[name.lower()]
        else:
            distinct = dict.fromkeys(_case_folded(character, case_sensitive) for character in name)
            letters = "".join(distinct)
        return cls(letters, case_sensitive=case_sensitive)

    @classmethod
    def seen(cls, text: Text, others: Literal["skip", "new"], *, case_sensitive: bool) -> Self:
        """The characters that occur in the text."""
        letters = {_case_folded(character, case_sensitive) for character in text.characters}
        return cls("".join(sorted(letters)), others, case_sensitive)

    @classmethod
    def recognised(cls, text: Text, *, case_sensitive: bool) -> Self:
        """DNA or protein if nearly all of the text is, not counting their unknown N and X. Otherwise what occurs."""
        counts: Counter[str] = Counter()
        for character, count in text.counts.items():
            counts[_case_folded(character, case_sensitive)] += count
        for letters, synonyms, unknown in ((DNA, "U", "N"), (PROTEIN, "", "X")):
            n_recognised = sum(counts[letter] for letter in letters + synonyms)
            if n_recognised >= _SHARE_TO_RECOGNISE * (counts.total() - counts[unknown]):
                return cls(letters, case_sensitive=case_sensitive)
        return cls.seen(text, "skip", case_sensitive=case_sensitive)

    def __len__(self) -> int:
        return max(len(self.letters), 2)  # The transform needs two.

    def encode(self, text: Text) -> tuple[NDArray, int]:
        """The text's characters as numbers, and the number of letters n. A character to be skipped is given n."""
        numbers = self._numbers
        size = len(self)
        characters = [_case_folded(character, self.case_sensitive) for character in text.characters]
        if self.others == "new":
            new = [character for character in dict.fromkeys(characters) if character not in numbers]
            numbers = numbers | {letter: size + place for place, letter in enumerate(new)}
            size = size + len(new)
        number_of_others = 0 if self.others == "first" else size
        return text.coded([numbers.get(character, number_of_others) for character in characters]), size

    def strangers(self, text: Text) -> Counter[str]:
        """The characters that are not in the alphabet, with their counts."""
        numbers = self._numbers
        unknown: Counter[str] = Counter()
        for character, count in text.counts.items():
            if _case_folded(character, self.case_sensitive) not in numbers:
                unknown[character] = count
        return unknown

    def spell(self, codes: NDArray[np.int64], length: int) -> NDArray[np.str_]:
        """The words whose letters' numbers are the digits of `codes`."""
        spelt = np.empty((len(codes), length), "U1")
        letters = np.array(list(self.letters))
        for offset in reversed(range(length)):
            codes, digits = np.divmod(codes, len(self))
            spelt[:, offset] = letters[digits]
        return spelt.view(f"U{length}")[:, 0]

    @property
    def _numbers(self) -> dict[str, int]:
        """Each letter's number. In DNA, RNA's U is read as T."""
        numbers = {letter: number for number, letter in enumerate(self.letters)}
        if self.letters == DNA and self.others == "skip":
            numbers["U"] = numbers["T"]
        return numbers


def reverse_complements(codes: NDArray[np.int64], length: int) -> NDArray[np.int64]:
    """A word's code has two bits a base, and inverting those bits gives the complementary base."""
    reversed_codes = np.zeros_like(codes)
    for digit in range(length):
        complement = (~codes >> (2 * digit)) & 3
        complement <<= 2 * (length - 1 - digit)
        reversed_codes += complement
    return reversed_codes


def _case_folded(character: str, case_sensitive: bool) -> str:
    """In upper case, unless case matters or that would be two characters, as for ß."""
    if case_sensitive or len(character.upper()) > 1:
        return character
    return character.upper()
