"""Weighs the near matches among the words of sequences. A program multiplies one pair's one-hot windows.

They are float16, which is exact for such counts. Int8 does not compile for a T4.
"""

import torch
import triton
import triton.language as tl
from torch import Tensor

TILE = {"SIDE": 64, "DEPTH": 16, "num_warps": 8, "maxnreg": 255}


def match_words(out: Tensor, length: int, n_letters: int, by_mismatches: Tensor, *sides: Tensor) -> None:
    n_columns = out.shape[1] if out.ndim == 2 else 0  # With 0, the program pairs the sequences in order.
    with torch.cuda.device_of(out):
        match_words_program[(out.numel(),)](
            out, by_mismatches, *sides, n_columns, len(by_mismatches), length, N_LETTERS=n_letters, **TILE
        )


@triton.jit(do_not_specialize=["n_columns", "n_weights", "length"])
def match_words_program(
    out: tl.tensor,
    by_mismatches: tl.tensor,
    letters: tl.tensor,
    weights: tl.tensor,
    starts: tl.tensor,
    other_letters: tl.tensor,
    other_weights: tl.tensor,
    other_starts: tl.tensor,
    n_columns: tl.tensor,
    n_weights: tl.tensor,
    length: tl.tensor,
    N_LETTERS: tl.constexpr,
    SIDE: tl.constexpr,
    DEPTH: tl.constexpr,
) -> None:
    pair = tl.program_id(0)
    x = pair // tl.maximum(n_columns, 1)
    z = pair - x * n_columns
    at = tl.load(starts + x)
    stop = tl.load(starts + x + 1) - length + 1
    other_start = tl.load(other_starts + z)
    other_stop = tl.load(other_starts + z + 1) - length + 1
    window = tl.arange(0, SIDE)

    totals = tl.zeros([SIDE], tl.float64)
    while at < stop:
        is_word = window < stop - at
        weight = tl.load(weights + at + window, is_word, 0).to(tl.float64)
        other_at = other_start
        while other_at < other_stop:
            is_other_word = window < other_stop - other_at
            matches = tl.zeros([SIDE, SIDE], tl.float32)
            first = 0
            while first < length * N_LETTERS:
                channel = first + tl.arange(0, DEPTH)
                left = _one_hot(letters + at, window, is_word, channel, length, N_LETTERS)
                right = _one_hot(other_letters + other_at, window, is_other_word, channel, length, N_LETTERS)
                matches = tl.dot(left, tl.trans(right), matches)
                first += DEPTH
            mismatches = length - matches.to(tl.int32)
            values = tl.load(by_mismatches + mismatches, mismatches < n_weights, 0.0)
            other_weight = tl.load(other_weights + other_at + window, is_other_word, 0).to(values.dtype)
            totals += tl.sum(values * other_weight[None, :], 1).to(tl.float64) * weight
            other_at += SIDE
        at += SIDE
    tl.store(out + pair, tl.load(out + pair) + tl.sum(totals))


@triton.jit
def _one_hot(
    letters: tl.tensor,
    window: tl.tensor,
    is_word: tl.tensor,
    channel: tl.tensor,
    length: tl.tensor,
    N_LETTERS: tl.constexpr,
) -> tl.tensor:
    """(windows, channels), where a channel is a letter at an offset."""
    offset = channel // N_LETTERS
    present = is_word[:, None] & (offset < length)[None, :]
    letter = tl.load(letters + (window[:, None] + offset[None, :]), present, 0).to(tl.int32)
    return (present & (letter == (channel % N_LETTERS)[None, :])).to(tl.float16)
