from typing import Annotated

import typer

from torchsvm.cli.gkm import options
from torchsvm.cli.gkm.run import Run

_ENTRIES_AT_ONCE = 1 << 24


def matrix(
    positives: options.Positives,
    negatives: options.Negatives,
    output: options.Output,
    kernel_type: options.KernelType = 2,
    length: options.Length = 10,
    k: options.Informative = 6,
    d: options.Mismatches = 3,
    gamma: options.Gamma = 1.0,
    last_only: Annotated[bool, typer.Option("-L", help="Write only the last sequence's row.")] = False,
    verbosity: options.Verbosity = 2,
    threads: options.Threads = None,
    device: options.Device = "auto",
) -> None:
    """Write the lower triangle of the kernel matrix, positives first, as gkmmatrix does.

    Example: torchsvm gkm matrix peaks.fa background.fa kernel.txt
    """
    from torchsvm.io.files import writing
    from torchsvm.kernels import GappedKmer

    first, second = Run(verbosity, threads, device).fasta(length, positives, negatives)
    kernel = GappedKmer(length, k, d, kernel_type, gamma, unknown="A")
    sequences = first.sequences + second.sequences
    n = len(sequences)
    height = max(min(_ENTRIES_AT_ONCE // n, n // 8), 1)
    with writing(output) as file:
        for start in range(n - 1 if last_only else 0, n, height):
            rows = kernel(sequences[start : start + height], sequences[: start + height], device=device)
            file.writelines("%g " * i % tuple(row[:i].tolist()) + "\n" for i, row in enumerate(rows, start + 1))
