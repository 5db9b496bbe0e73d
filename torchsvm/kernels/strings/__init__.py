"""Kernels on strings. Each is a sum over pairs of words, weighted by the number of letters in which they differ."""

from torchsvm.kernels.strings.counts import Mismatch, Spectrum
from torchsvm.kernels.strings.gapped import GappedKmer

__all__ = ["GappedKmer", "Mismatch", "Spectrum"]
