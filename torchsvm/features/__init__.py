"""Data, however it is held: `Samples` is what the user gave, `Features` is a matrix of numbers on a device."""

from torchsvm.features.base import Features, Rows
from torchsvm.features.samples import Samples, is_anndata, to_numpy

__all__ = ["Features", "Rows", "Samples", "is_anndata", "to_numpy"]
