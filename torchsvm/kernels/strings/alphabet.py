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
    """`others` says what any other character does: its words are skipped, or it is a new letter, or the first one."""

    letters: str
    others: Literal["skip", "new", "first"] = "skip"
    case_sensitive: bool = False

    @classmethod
    def named(cls, name: str, *, case_sensitive: bool) -> Self:
        """ "dna", "protein", or the letters themselves."""
        if not isinstance(name, str) or len(set(name.upper())) < 2:
            raise ValueError(f"alphabet={name!r} must be 'dna', 'protein', or a string of at least two letters.")
        letters = _NAMED.get(name.lower()) or "".join(dict.fromkeys(_folded(each, case_sensitive) for each in name))
        return cls(letters, case_sensitive=case_sensitive)

    @classmethod
    def seen(cls, text: Text, others: Literal["skip", "new"], *, case_sensitive: bool) -> Self:
        letters = {_folded(character, case_sensitive) for character in text.characters}
        return cls("".join(sorted(letters)), others, case_sensitive)

    @classmethod
    def recognised(cls, text: Text, *, case_sensitive: bool) -> Self:
        """DNA or protein if nearly all is, leaving aside their unknown N and X, and else the letters that occur."""
        counts: Counter[str] = Counter()
        for character, count in text.counts.items():
            counts[_folded(character, case_sensitive)] += count
        for letters, also, unknown in ((DNA, "U", "N"), (PROTEIN, "", "X")):
            if sum(counts[each] for each in letters + also) >= _SHARE_TO_RECOGNISE * (counts.total() - counts[unknown]):
                return cls(letters, case_sensitive=case_sensitive)
        return cls.seen(text, "skip", case_sensitive=case_sensitive)

    def __len__(self) -> int:
        return max(len(self.letters), 2)  # The transform needs two.

    def encode(self, text: Text) -> tuple[NDArray, int]:
        """Each letter's number, and how many numbers are letters. A character to be skipped has the next."""
        numbers = self._numbers
        size = len(self)
        characters = [_folded(character, self.case_sensitive) for character in text.characters]
        if self.others == "new":
            new = [character for character in dict.fromkeys(characters) if character not in numbers]
            numbers = numbers | {letter: size + place for place, letter in enumerate(new)}
            size = size + len(new)
        otherwise = 0 if self.others == "first" else size
        return text.coded([numbers.get(character, otherwise) for character in characters]), size

    def strangers(self, text: Text) -> Counter[str]:
        """The characters that are no letters, with their counts."""
        numbers = self._numbers
        return Counter(
            {each: n for each, n in text.counts.items() if _folded(each, self.case_sensitive) not in numbers}
        )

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
        if self.letters == DNA and self.others == "skip":
            rna = {"U": DNA.index("T")}
        else:
            rna = {}
        return {letter: number for number, letter in enumerate(self.letters)} | rna


def _folded(character: str, case_sensitive: bool) -> str:
    if case_sensitive or len(character.upper()) > 1:
        return character
    return character.upper()
