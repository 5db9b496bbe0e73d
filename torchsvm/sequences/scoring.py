"""Scores the variants of a VCF file: builds both alleles from the genome, and checks that the two files agree."""

import re
import warnings
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from torchsvm.features import Samples
from torchsvm.io.files import PathName
from torchsvm.io.genomes.genome import ABSENT, Genome, open_genome
from torchsvm.io.genomes.vcf import COLUMNS, read_variants
from torchsvm.sequences.lookup import WordLookup
from torchsvm.sequences.model import SequenceModel

_VARIANTS_AT_ONCE = 1 << 15
_SCORES_AT_ONCE = 1 << 21
_BASES = re.compile("[ACGT]+")
# On another build, a substitution's REF matches by chance a quarter of the time, and its ALT another quarter.
_SHARE_ON_ANOTHER_BUILD = 1 / 3
_ENOUGH_TO_REFUSE = 50
_SUSPICIOUS_SHARE = 0.1


def score_variants(model: Any, vcf: PathName, genome: PathName) -> pd.DataFrame:
    r"""Score each variant of a VCF file as `delta_svm` does, with its flanks taken from the genome.

    Every alternative allele has a row, in the file's order. Its score is NaN, and a warning counts such rows, if the
    allele is symbolic (such as <DEL> or *), its chromosome is not in the genome, or its REF is not what the genome has.

    Parameters
    ----------
    model : estimator, or dict of str to estimator
        A fitted model of DNA with one machine, or several under their names. Their words are looked up together.
    vcf : str or path-like
        A VCF file, plain or compressed. "chr1" and "1" name the same chromosome.
    genome : str or path-like
        A FASTA file. It is read through its .fai index, which is made if it is missing, and is never loaded whole.

    Returns
    -------
    scores : DataFrame
        The columns are `chrom`, `pos`, `id`, `ref` and `alt`, and then `score`, or each model's name. For each of
        those, `attrs["positive_class"]` names the class that a positive score favours.

    Raises
    ------
    ValueError
        If, of 50 or more variants, the genome has neither allele at over a third. It is then another build.

    Examples
    --------
    >>> from pathlib import Path
    >>> from torchsvm import SVC, score_variants
    >>> from torchsvm.kernels import GappedKmer
    >>> sequences = ["ATGACTCATT", "CTGACTCAGG", "ACCCCGGGGT", "TTCCCGGGAA"]
    >>> model = SVC(kernel=GappedKmer(l=6, k=4, d=2)).fit(sequences, ["peak", "peak", "other", "other"])
    >>> _ = Path("genome.fa").write_text(">chr1\nGGTGACTCAGG\n")
    >>> _ = Path("variants.vcf").write_text("#CHROM\tPOS\tID\tREF\tALT\n1\t6\trs1\tC\tA,CTT\n")
    >>> scores = score_variants(model, "variants.vcf", "genome.fa")
    >>> scores["alt"].tolist(), (scores["score"] < 0).tolist()
    (['A', 'CTT'], [True, True])
    >>> scores.attrs["positive_class"]
    {'score': 'peak'}
    """
    if isinstance(model, Mapping):
        scorer = VariantScorer(model)
    else:
        scorer = VariantScorer({"score": model})
    with open_genome(genome) as opened:
        scores = pd.concat(scorer.batches(vcf, opened), ignore_index=True)
    scores.attrs["positive_class"] = scorer.positive_classes
    return scores


class VariantScorer:
    """Models, ready to score any number of variants in bounded memory."""

    def __init__(self, models: Mapping[str, Any]) -> None:
        if not models or set(models) & set(COLUMNS):
            raise ValueError(f"There must be at least one model, and none may be called {', '.join(COLUMNS)}.")
        parts = {name: SequenceModel.of(model, None) for name, model in models.items()}
        for model in parts.values():
            model.check_is_of_dna()
        self.positive_classes = {name: model.positive_class for name, model in parts.items()}
        self._names = list(parts)
        self._flank = max(model.comparison.length for model in parts.values()) - 1
        self._lookup = WordLookup(parts.values())

    def batches(self, vcf: PathName, genome: Genome) -> Iterator[pd.DataFrame]:
        """Yield the rows of `score_variants`, some at a time."""
        audit = _Audit(vcf, genome)
        batch_size = min(_VARIANTS_AT_ONCE, _SCORES_AT_ONCE // len(self._names))
        for variants in read_variants(vcf, batch_size):
            scores = pd.DataFrame(self._scores(variants, genome, audit), columns=self._names)
            audit.refuse_another_build()
            yield pd.concat([variants, scores], axis=1)
        audit.warn()

    def _scores(self, variants: pd.DataFrame, genome: Genome, audit: "_Audit") -> NDArray[np.float64]:
        flank = self._flank
        chromosomes = genome.numbers(variants["chrom"].tolist())
        audit.absent.update(variants["chrom"][chromosomes == ABSENT].tolist())
        present = variants[chromosomes != ABSENT]
        refs = [allele.upper() for allele in present["ref"].tolist()]
        alts = [allele.upper() for allele in present["alt"].tolist()]
        starts = present["pos"].to_numpy() - 1
        ends = starts + np.fromiter(map(len, refs), np.int64, len(refs))
        windows = genome.fetch(chromosomes[chromosomes != ABSENT], starts - flank, ends + flank)

        rows = []
        references = []
        alternatives = []
        for row, ref, alt, window in zip(present.index.tolist(), refs, alts, map(str.upper, windows), strict=True):
            right = flank + len(ref)
            found = window[flank:right]
            if not (_BASES.fullmatch(ref) and _BASES.fullmatch(alt)):
                audit.n_symbolic += 1
            elif found != ref:
                audit.add_mismatch(variants, row, found, is_swapped=found == alt)
            else:
                rows.append(row)
                references.append(window)
                alternatives.append(window[:flank] + alt + window[right:])
        audit.n_scored += len(rows)
        scores = np.full((len(variants), len(self._names)), np.nan)
        if rows:
            texts = [Samples.of(alleles, numeric=False).text for alleles in (references, alternatives)]
            scores[rows] = self._lookup.changes(*texts)
        return scores


class _Audit:
    """Counts the variants that get no score, by the reason."""

    def __init__(self, vcf: PathName, genome: Genome) -> None:
        self.vcf = vcf
        self.genome = genome
        self.absent: Counter[str] = Counter()
        self.n_scored = 0
        self.n_symbolic = 0
        self.n_mismatched = 0
        self.n_swapped = 0  # Of the mismatched, those whose ALT is what the genome has.
        self.example = ""

    def add_mismatch(self, variants: pd.DataFrame, row: int, found: str, *, is_swapped: bool) -> None:
        self.n_mismatched += 1
        self.n_swapped += is_swapped
        if not self.example:
            chromosome, position, _, ref, _ = variants.loc[row]
            self.example = f"at {chromosome}:{position}, REF is {ref[:20]} and the genome has {found[:20]}"

    def refuse_another_build(self) -> None:
        """There, the variants whose REF matches by chance would get the scores of other places."""
        n_checked = self.n_scored + self.n_mismatched
        n_foreign = self.n_mismatched - self.n_swapped
        if n_checked >= _ENOUGH_TO_REFUSE and n_foreign > _SHARE_ON_ANOTHER_BUILD * n_checked:
            raise ValueError(
                f"{self.genome.path} looks like the wrong build for {self.vcf}: REF does not match it for "
                f"{self.n_mismatched:,} of the first {n_checked:,} variants ({self.example}). Give the genome that the "
                "variants were called on, or lift them over. Positions count from 1."
            )

    def warn(self) -> None:
        if self.n_mismatched:
            message = (
                f"{self.n_mismatched:,} variant(s) of {self.vcf} have no score, because their REF does not match the "
                f"genome: {self.example}."
            )
            if self.n_swapped:
                message += f" For {self.n_swapped:,} of them ALT matches, so the two may be swapped."
            if self.n_mismatched > _SUSPICIOUS_SHARE * (self.n_scored + self.n_mismatched):
                message += f" Check that {self.genome.path} is the right build."
            warnings.warn(message, stacklevel=2)
        if self.absent:
            where = self.genome.lacks(self.absent)
            warnings.warn(f"{self.absent.total():,} variant(s) have no score, being on {where}.", stacklevel=2)
        if self.n_symbolic:
            message = f"{self.n_symbolic:,} variant(s) have no score, because an allele is symbolic or unknown"
            warnings.warn(f"{message}, as <DEL>, * and N are.", stacklevel=2)
