"""Per-base explanations of a fitted model on strings, as gkmexplain defines them.

Each gives a float32 array (sequences, length, letters), which is the shape that TF-MoDISco takes, or a list of arrays
(length, letters) if the lengths differ. DNA's letters are in the order A, C, G, T. `machine` picks one of several.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

import torchsvm_ops as ops
from torchsvm.features import Samples
from torchsvm.kernels.strings.words import Words, within
from torchsvm.kernels.tiles import fastest_tile
from torchsvm.runtime import CPU, empty, own_settings, spans
from torchsvm.sequences.model import SequenceModel
from torchsvm.sequences.votes import poll

PerBase = NDArray[np.float32] | list[NDArray[np.float32]]


def importance_scores(model: Any, sequences: Any, *, machine: int | None = None) -> PerBase:
    """Each base's share of the score, and 0 for the letters that are not there. With the bias they make it up."""
    return _explain(SequenceModel.of(model, machine), sequences, "importance", False)


def hypothetical_scores(
    model: Any, sequences: Any, *, extra_mismatch: bool = False, machine: int | None = None
) -> PerBase:
    """The importance that each letter would have at each position.

    `extra_mismatch` also counts the words that only the new letter would bring within d mismatches.
    """
    return _explain(SequenceModel.of(model, machine), sequences, "hypothetical", extra_mismatch)


def mutation_effects(model: Any, sequences: Any, *, extra_mismatch: bool = True, machine: int | None = None) -> PerBase:
    """What each substitution would add to the score, if the sequence's norm and any RBF's slope stayed as they are."""
    return _explain(SequenceModel.of(model, machine), sequences, "mutation", extra_mismatch)


def by_sequence(values: NDArray[np.float32], starts: NDArray[np.int64]) -> PerBase:
    """Rows that lie end to end, sequence by sequence."""
    lengths = np.diff(starts)
    is_even = np.all(lengths == lengths[0])
    if is_even:
        return values.reshape(len(lengths), lengths[0], values.shape[1])
    return np.split(values, starts[1:-1])


def _explain(model: SequenceModel, sequences: Any, kind: str, extra_mismatch: bool) -> PerBase:
    table = model.plain_table()
    (_, length, weights, _) = model.comparison
    if kind == "mutation":
        same = tuple(-np.diff([*weights[:length], weights[length] if len(weights) > length else 0]))
    else:
        same = tuple(weight / (length - m) for m, weight in enumerate(weights[:length]))
    if kind == "importance":
        other = None
    else:
        other = same if extra_mismatch else same[: len(weights) - 1]
    with own_settings(CPU):
        samples = model.read(sequences)
    starts = samples.text.starts
    n_windows = int(starts[-1]) // (1 if model.gamma is None else len(samples))
    count_votes = poll(table, same, other, n_windows, samples.device)
    result = empty(starts[-1], table.n_letters, dtype=torch.float32, device=CPU)
    with own_settings(samples.device):
        for rows, support, words, scales in _with_support(model, samples):
            letters, word_weights = within(words.letters, words.weights, table.n_letters, length)
            votes = count_votes(support, Words(letters, word_weights, words.starts, table.n_letters, words.dtype))
            present = letters.long()[:, None]
            if kind == "importance":
                votes = torch.zeros_like(votes).scatter_(1, present, votes.gather(1, present))
            elif kind == "mutation":
                votes = votes - votes.gather(1, present)
            by_letter = scales.float().repeat_interleave(words.starts.diff(), output_size=len(votes))
            result[starts[rows.start] : starts[rows.stop]].copy_(votes.mul_(by_letter[:, None]))
    return by_sequence(result.numpy(), starts)


def _with_support(model: SequenceModel, samples: Samples) -> Iterator[tuple[slice, Tensor, Words, Tensor]]:
    """Runs of sequences: the table of the support's weighted words that they meet, their words, and their scales."""
    table = model.plain_table()
    (_, length, _, both_strands) = model.comparison
    support, scales, coefficients = model.support(samples.device)
    if both_strands:
        strands = support.with_other_strand(length)
    else:
        strands = support
    entries = table.entries(strands)

    def weighted(values: Tensor) -> Tensor:
        sums = empty(table.size, dtype=torch.float32, device=samples.device).zero_()
        ops.add_words(sums, strands.starts, *entries, values * scales)
        return sums

    gamma = model.gamma
    for_all = weighted(coefficients)
    a_sequence = max(int(samples.text.starts[-1]) // len(samples), 1)
    for run in spans(len(samples), fastest_tile(samples.device) // (2 * a_sequence)):
        words, own_scales = model.embed(samples.take(run))
        if gamma is None:
            yield run, for_all, words, own_scales
            continue
        for x in range(len(words)):
            one = words.take(slice(x, x + 1))
            scale = own_scales[x : x + 1]
            linear = model.sums.tile(support, one)[:, 0] * scales * scale
            slopes = torch.where(linear > 0, (gamma * linear).expm1() / linear, 0.0) * np.exp(-gamma)
            yield slice(run.start + x, run.start + x + 1), weighted(coefficients * slopes), one, scale
