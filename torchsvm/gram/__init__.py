"""A kernel bound to samples. The only place that budgets memory."""

from torchsvm.gram.alignment import aligned_weights
from torchsvm.gram.base import Gram, Submatrices, WithRidge
from torchsvm.gram.budget import shrinking
from torchsvm.gram.choice import Demand, bind, can_be_factored, has_cheaper_products, is_cheaper_factored, whole_gram
from torchsvm.gram.expansion import Expansion
from torchsvm.gram.ladder import climb
from torchsvm.gram.neighbours import Neighbours
from torchsvm.gram.precision import Precision
from torchsvm.gram.profiled import SharedDots

__all__ = [
    "Demand",
    "Expansion",
    "Gram",
    "Neighbours",
    "Precision",
    "SharedDots",
    "Submatrices",
    "WithRidge",
    "aligned_weights",
    "bind",
    "can_be_factored",
    "climb",
    "has_cheaper_products",
    "is_cheaper_factored",
    "shrinking",
    "whole_gram",
]
