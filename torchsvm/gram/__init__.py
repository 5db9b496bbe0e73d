"""A kernel bound to samples. The only place that budgets memory."""

from torchsvm.gram.base import Gram, Submatrices, WithRidge
from torchsvm.gram.choice import Demand, bind, can_be_factored, is_cheaper_factored, precisions
from torchsvm.gram.expansion import Expansion

__all__ = ["Demand", "Expansion", "Gram", "Submatrices", "WithRidge", "bind", "can_be_factored", "is_cheaper_factored", "precisions"]
