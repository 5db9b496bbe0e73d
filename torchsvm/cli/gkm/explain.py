from typing import Annotated

import typer

from torchsvm.cli.console import check_output
from torchsvm.cli.gkm import options
from torchsvm.cli.gkm.run import Settings
from torchsvm.cli.options import spread

_MODES = (
    "0 importance; 1 hypothetical importance; 3 the effect of each substitution; 2 and 4 as 1 and 3, counting one more "
    "mismatch; 5 as 4, for the middle base only."
)


@spread
def explain(
    sequences: options.Sequences,
    model_file: options.Model,
    output: options.Output,
    run: Settings,
    mode: Annotated[int, typer.Option("-m", min=0, max=5, help=_MODES)] = 0,
) -> None:
    """Write each record's id, its score, and a number for A, C, G and T at each base, as gkmexplain does.

    Example: torchsvm gkm explain -m 1 test.fa nanog.model.txt hypothetical.txt
    """
    from torchsvm.io.files import writing
    from torchsvm.sequences.attribution import hypothetical_scores, importance_scores, mutation_effects

    check_output(output, sequences, model_file)
    model = run.model(model_file)
    [(ids, bases)] = run.fasta(model.kernel.l, sequences)
    if mode == 5 and (even := [name for name, own in zip(ids, bases, strict=True) if len(own) % 2 == 0]):
        raise ValueError(
            f"-m 5 needs a middle base, but {len(even):,} record(s), such as {even[0]!r}, are of even length."
        )
    with writing(output) as file:
        if mode == 0:
            explanations = importance_scores(model, bases)
        else:
            method = hypothetical_scores if mode < 3 else mutation_effects
            explanations = method(model, bases, extra_mismatch=mode not in (1, 3))
        for name, score, values in zip(ids, model._scores_like(bases), explanations, strict=True):
            shown = values[[len(values) // 2]] if mode == 5 else values
            groups = ";".join(["%g,%g,%g,%g"] * len(shown)) % tuple(shown.ravel().tolist())
            file.write(f"{name}\t{score:g}\t{groups}\n")
