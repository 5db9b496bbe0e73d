"""Data, however it is held: `Samples` is what the user gave, `Features` is a matrix of numbers on a device."""

from torchsvm.features.base import Features, Rows, take_spans
from torchsvm.features.samples import Samples, is_anndata, to_numpy, unmasked
from torchsvm.features.sparse import SparseFeatures
from torchsvm.features.text import Text

__all__ = ["Features", "Rows", "Samples", "SparseFeatures", "Text", "is_anndata", "take_spans", "to_numpy", "unmasked"]
