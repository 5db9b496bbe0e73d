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
    [(ids, strings)] = run.fasta(model.kernel.l, sequences)
    is_middle_only = mode == 5
    if is_middle_only:
        even = [name for name, bases in zip(ids, strings, strict=True) if len(bases) % 2 == 0]
        if even:
            raise ValueError(
                f"-m 5 needs a middle base, but {len(even):,} record(s), such as {even[0]!r}, are of even length."
            )
    with writing(output) as file:
        if mode == 0:
            explanations = importance_scores(model, strings)
        elif mode in (1, 2):
            explanations = hypothetical_scores(model, strings, extra_mismatch=mode == 2)
        else:
            explanations = mutation_effects(model, strings, extra_mismatch=mode in (4, 5))
        for name, score, values in zip(ids, model._scores_like(strings), explanations, strict=True):
            if is_middle_only:
                values = values[[len(values) // 2]]
            template = ";".join(["%g,%g,%g,%g"] * len(values))  # One call then formats the whole line.
            groups = template % tuple(values.ravel().tolist())
            file.write(f"{name}\t{score:g}\t{groups}\n")
