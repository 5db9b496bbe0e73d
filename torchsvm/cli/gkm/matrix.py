from typing import Annotated

import typer

from torchsvm.cli.console import check_output
from torchsvm.cli.gkm import options
from torchsvm.cli.gkm.run import Settings
from torchsvm.cli.options import spread

_ENTRIES_AT_ONCE = 1 << 24


@spread
def matrix(
    positives: options.Positives,
    negatives: options.Negatives,
    output: options.Output,
    run: Settings,
    kernel_type: options.KernelType = 2,
    length: options.Length = 10,
    k: options.Informative = 6,
    d: options.Mismatches = 3,
    gamma: options.Gamma = 1.0,
    last_only: Annotated[bool, typer.Option("-L", help="Write only the last sequence's row.")] = False,
) -> None:
    """Write the lower triangle of the kernel matrix, positives first, as gkmmatrix does.

    Example: torchsvm gkm matrix peaks.fa background.fa kernel.txt
    """
    from torchsvm.io.files import writing
    from torchsvm.kernels import GappedKmer

    check_output(output, positives, negatives)
    first, second = run.fasta(length, positives, negatives)
    kernel = GappedKmer(length, k, d, kernel_type, gamma, unknown="A")
    sequences = first.sequences + second.sequences
    n = len(sequences)
    # With at least eight bands of rows, little above the diagonal is computed.
    height = max(min(_ENTRIES_AT_ONCE // n, n // 8), 1)
    first_row = n - 1 if last_only else 0
    with writing(output) as file:
        for start in range(first_row, n, height):
            stop = start + height
            band = kernel(sequences[start:stop], sequences[:stop], device=run.device)
            for n_entries, row in enumerate(band, start + 1):
                template = "%g " * n_entries + "\n"  # One call then formats the whole line.
                file.write(template % tuple(row[:n_entries].tolist()))
