from pathlib import Path
from typing import Annotated

import typer

from torchsvm.cli.console import check_output
from torchsvm.cli.gkm import options
from torchsvm.cli.gkm.models import is_lsgkms, is_ours
from torchsvm.cli.gkm.run import SKIPPED, Settings
from torchsvm.cli.options import spread


@spread
def weights(
    model_file: options.Model,
    output: options.Output,
    run: Settings,
) -> None:
    """Write every non-redundant word and its score: deltaSVM's weight file.

    Example: torchsvm gkm weights nanog.model.txt nanog.weights.txt
    """
    from torchsvm.io.files import writing
    from torchsvm.sequences.variants import word_weights

    check_output(output, model_file)
    model = run.model(model_file)
    with writing(output) as file:
        words, scores = word_weights(model)
        file.writelines(f"{word}\t{score:g}\n" for word, score in zip(words.tolist(), scores.tolist(), strict=True))


@spread
def delta(
    reference: Annotated[Path, typer.Argument(metavar="REF.fa", help="Each allele, and l - 1 bases either side.")],
    alternative: Annotated[Path, typer.Argument(metavar="ALT.fa", help="The same with the other allele, in order.")],
    weights_file: Annotated[Path, typer.Argument(metavar="WEIGHTS", help="A weight file, or a model file.")],
    output: options.Output,
    run: Settings,
) -> None:
    """Write each variant's id and deltaSVM score, as deltasvm.pl does.

    Example: torchsvm gkm delta ref.fa alt.fa nanog.model.txt variants.txt
    """
    from torchsvm.io.files import writing
    from torchsvm.io.genomes.fasta import read_fasta, read_valued
    from torchsvm.sequences.variants import WordWeights, delta_svm

    check_output(output, reference, alternative, weights_file)
    first = read_fasta(reference)
    second = read_fasta(alternative)
    if first.ids != second.ids and sorted(first.ids) == sorted(second.ids):
        raise ValueError(f"{reference} and {alternative} list the same ids in another order. They are paired by order.")
    if is_ours(weights_file) or is_lsgkms(weights_file):
        model = run.model(weights_file)
    else:
        import numpy as np

        records, values = read_valued(weights_file)
        model = WordWeights(np.array(records.sequences), values)
    alleles = [(reference, first), (alternative, second)]
    run.checked(0, alleles, unknown=SKIPPED)  # `delta_svm` checks the lengths.
    with writing(output) as file:
        scores = delta_svm(model, first.sequences, second.sequences)
        file.writelines(f"{name}\t{score:.6f}\n" for name, score in zip(first.ids, scores, strict=True))
