"""A kernel bound to samples. The only place that budgets memory."""

from torchsvm.gram.base import Gram, Submatrices, WithRidge
from torchsvm.gram.choice import Demand, bind, can_be_factored, has_cheaper_products, is_cheaper_factored, precisions
from torchsvm.gram.expansion import Expansion
from torchsvm.gram.profiled import SharedDots
from torchsvm.gram.stacked import StackedGram

__all__ = [
    "Demand",
    "Expansion",
    "Gram",
    "SharedDots",
    "StackedGram",
    "Submatrices",
    "WithRidge",
    "bind",
    "can_be_factored",
    "has_cheaper_products",
    "is_cheaper_factored",
    "precisions",
]
