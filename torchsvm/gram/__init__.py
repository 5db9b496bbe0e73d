"""A kernel bound to samples. The only place that budgets memory."""

from torchsvm.gram.base import Gram, Submatrices
from torchsvm.gram.choice import bind
from torchsvm.gram.expansion import Expansion

__all__ = ["Expansion", "Gram", "Submatrices", "bind"]
