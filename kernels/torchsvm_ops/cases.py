"""Small, seeded cases on which a CUDA op is compared with its host twin.

Triton builds an op anew for each precision and tile. So a case is made to a `build`, the facts about a real call that
decide which of those it needs. Sizes are awkward on purpose: they end inside a tile, and span more than one.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from torchsvm_ops import variants
from torchsvm_ops.formula import Formula


class Case(NamedTuple):
    """How to check one op."""

    build_of: Callable[..., tuple]  # The build that a call needs, from the op's arguments.
    arguments: Callable[..., tuple]  # The arguments of a check, from a random generator and a build.
    usual_build: tuple
    tolerance: float = 1e-5  # As a share of the largest value.


def _tensor(values: NDArray, dtype: torch.dtype = torch.float64) -> Tensor:
    return torch.from_numpy(np.ascontiguousarray(values)).to(dtype)


def _indices(values: NDArray, dtype: torch.dtype = torch.int64) -> Tensor:
    return _tensor(values, dtype)


def _well_conditioned(random: np.random.Generator, size: int) -> NDArray:
    """A Hessian with one optimum, which any order of steps reaches quickly."""
    factor = random.normal(size=(size, 3)) / size**0.5
    return factor @ factor.T + np.eye(size)


def _smo(random: np.random.Generator, dtype: torch.dtype, width: int) -> tuple:
    shape = (2, width - 3)
    blocks = np.stack([_well_conditioned(random, shape[1]) for _ in range(2)])
    # Only a few variables have room, which keeps the case short, but those lie in every warp.
    has_room = np.arange(shape[1]) % (width // 16) == 0
    room = np.where(has_room, random.uniform(0.1, 1, shape), 0)
    sizes = _indices(np.array([shape[1], shape[1] // 2]))
    coef = _tensor(np.zeros(shape))
    gradient = _tensor(random.normal(size=shape))
    n_groups = 2
    group = _indices(random.integers(n_groups, size=shape))
    tol = _tensor(np.full(2, 1e-4))
    max_steps = _indices(np.full(2, 10_000))
    return _tensor(blocks, dtype), sizes, coef, gradient, _tensor(-room), _tensor(room), group, n_groups, tol, max_steps


def _greedy_descent(random: np.random.Generator, width: int) -> tuple:
    size = width - 3
    may_move = np.arange(size) % (width // 16) == 0
    gradient = _tensor(random.normal(size=size) * may_move)
    hessian = _tensor(_well_conditioned(random, size))
    weights = _tensor(np.zeros(size))
    l1 = _tensor(np.full(size, 0.3))
    tol = _tensor(np.array([1e-7]))
    return hessian, weights, gradient, l1, tol, 10_000


def _add_rows(random: np.random.Generator, dtype: torch.dtype) -> tuple:
    out = _tensor(random.normal(size=(3, 131)))
    targets = _indices(np.array([2, 0]))
    rows = _tensor(random.normal(size=(20, 140)), dtype)
    slots = _indices(random.integers(-1, 20, (2, 19)))
    weights = _tensor(random.normal(size=(2, 19)))
    columns = _indices(random.integers(-1, 140, (2, 131)))
    return out, targets, rows, slots, weights, columns


def _gather_blocks(random: np.random.Generator, dtype: torch.dtype) -> tuple:
    out = _tensor(np.zeros((2, 131, 131)), dtype)
    targets = _indices(np.array([1]))
    rows = _tensor(random.normal(size=(20, 30)), dtype)
    slots = _indices(random.integers(-1, 20, (1, 131)))
    columns = _indices(random.integers(-1, 30, (1, 131)))
    return out, targets, rows, slots, columns


def _match_words(random: np.random.Generator, dtype: torch.dtype, letter_type: torch.dtype, n_letters: int) -> tuple:
    length = 5
    sides = []
    for starts in (np.array([0, 70, 79]), np.array([0, 75])):
        weights = random.integers(1, 4, starts[-1])
        weights[starts[1:, None] - np.arange(1, length)] = 0  # No word starts so near a sequence's end.
        letters = random.choice([0, 1, n_letters - 1], starts[-1])
        sides += [_indices(letters, letter_type), _indices(weights, torch.uint8), _indices(starts)]
    return _tensor(np.zeros((2, 1))), length, n_letters, _tensor(np.array([5.0, 2.0, 1.0]), dtype), *sides


def _word_places(random: np.random.Generator) -> tuple[Tensor, Tensor, Tensor]:
    """Three sequences' starts, and their words' places in a table of 50, and weights."""
    starts = _indices(np.array([0, 300, 300, 317]))
    codes = _indices(random.integers(50, size=317), torch.int32)
    weights = _indices(random.integers(3, size=317), torch.uint8)
    return starts, codes, weights


def _add_words(random: np.random.Generator, dtype: torch.dtype) -> tuple:
    return _tensor(np.zeros(50), dtype), *_word_places(random), _tensor(random.normal(size=3))


def _sum_words(random: np.random.Generator, dtype: torch.dtype) -> tuple:
    return _tensor(np.zeros(3)), *_word_places(random), _tensor(random.normal(size=50), dtype)


def _sparse_product(
    random: np.random.Generator, index_type: torch.dtype, value_type: torch.dtype, dtype: torch.dtype, width: int
) -> tuple:
    starts = _indices(np.array([0, 131, 131, 140]))
    columns = _indices(random.integers(30, size=140), index_type)
    values = _tensor(random.normal(size=140), value_type)
    dense = _tensor(random.normal(size=(30, max(width - 3, 1))), dtype)
    return starts, columns, values, dense


def _half_product(random: np.random.Generator) -> tuple:
    return _tensor(random.normal(size=(70, 48)), torch.float16), _tensor(random.normal(size=(33, 48)), torch.float16)


def _kernel_operands(random: np.random.Generator, dtype: torch.dtype, n_parts: int, is_rbf: bool) -> tuple:
    part_sizes = np.array([[1], [0.01]])[:n_parts]
    points = _tensor(random.normal(size=(40, n_parts, 48)) * part_sizes, dtype)
    norms = points.float().sum(1).square().sum(1) / 2
    return points, norms, Formula(is_rbf, gamma=0.03, coef0=0.5, degree=3, dot_scale=0.5)


def _compute_rows(random: np.random.Generator, *build: Any) -> tuple:
    out = _tensor(np.zeros((140, 131)), torch.float32)
    slots = _indices(random.permutation(140)[:134].reshape(2, 67))
    samples = _indices(random.integers(-1, 40, (2, 67)))
    columns = _indices(random.integers(-1, 40, (2, 131)))
    return out, slots, samples, columns, *_kernel_operands(random, *build)


def _add_computed_rows(random: np.random.Generator, *build: Any) -> tuple:
    out = _tensor(random.normal(size=(2, 140)))
    places = _indices(np.stack([random.permutation(140)[:131] for _ in range(2)]))
    samples = _indices(random.integers(-1, 40, (2, 67)))
    weights = _tensor(random.normal(size=(2, 67)))
    columns = _indices(random.integers(-1, 40, (2, 131)))
    return out, places, samples, weights, columns, *_kernel_operands(random, *build)


def _dtype_at(position: int) -> Callable[..., tuple]:
    """The `build_of` for an op whose build depends only on the dtype of one argument."""
    return lambda *arguments: (arguments[position].dtype,)


def _smo_build(blocks: Tensor, *rest: Any) -> tuple:
    return blocks.dtype, variants.smo_width(blocks.shape[1])


def _descent_build(hessian: Tensor, *rest: Any) -> tuple:
    return (variants.descent_width(len(hessian)),)


def _matches_build(out: Tensor, length: int, n_letters: int, by_mismatches: Tensor, *sides: Tensor) -> tuple:
    return by_mismatches.dtype, sides[0].dtype, n_letters


def _product_build(starts: Tensor, columns: Tensor, values: Tensor, dense: Tensor) -> tuple:
    return columns.dtype, values.dtype, dense.dtype, variants.product_width(dense.shape[1])


def _values_build(*arguments: Any) -> tuple:
    *_, points, _, formula = arguments
    return points.dtype, points.shape[1], formula.is_rbf


_SINGLE = torch.float32
CASES = {
    "smo": Case(_smo_build, _smo, (_SINGLE, 128), tolerance=1e-3),
    "add_rows": Case(_dtype_at(2), _add_rows, (_SINGLE,), tolerance=1e-12),
    "gather_blocks": Case(_dtype_at(2), _gather_blocks, (_SINGLE,), tolerance=0),
    "compute_rows": Case(_values_build, _compute_rows, (_SINGLE, 1, True)),
    "add_computed_rows": Case(_values_build, _add_computed_rows, (_SINGLE, 1, True)),
    "half_product": Case(lambda left, right: (), _half_product, ()),
    "sparse_product": Case(_product_build, _sparse_product, (torch.int32, _SINGLE, _SINGLE, 16)),
    "greedy_descent": Case(_descent_build, _greedy_descent, (128,)),
    "match_words": Case(_matches_build, _match_words, (_SINGLE, torch.uint8, 4)),
    "add_words": Case(_dtype_at(0), _add_words, (_SINGLE,)),
    "sum_words": Case(_dtype_at(4), _sum_words, (_SINGLE,), tolerance=1e-12),
}
