from pathlib import Path
from typing import Annotated, Any

import typer

from torchsvm.cli.console import check_output
from torchsvm.cli.gkm import options
from torchsvm.cli.gkm.run import Settings
from torchsvm.cli.options import spread

_MODES = (
    "0 importance; 1 hypothetical importance; 3 the effect of each substitution; 2 and 4 as 1 and 3, counting one more "
    "mismatch; 5 as 4, for the middle base only. By default 0, or 1 for an .npz file."
)
_MIDDLE_ONLY = 5


@spread
def explain(
    sequences: options.Sequences,
    model_file: options.Model,
    output: options.Output,
    run: Settings,
    mode: Annotated[int | None, typer.Option("-m", min=0, max=5, help=_MODES)] = None,
) -> None:
    """Write each record's id, its score, and a number for A, C, G and T at each base, as gkmexplain does.

    If OUT is NAME.npz, write that and NAME.onehot.npz instead, for: modisco motifs -s NAME.onehot.npz -a NAME.npz

    Example: torchsvm gkm explain -m 1 test.fa nanog.model.txt hypothetical.txt
    """
    check_output(output, sequences, model_file)
    model = run.model(model_file)
    ids, strings = run.fasta_for(model, sequences)
    if output.suffix.lower() == ".npz":
        one_hot_output = output.with_suffix(".onehot.npz")
        check_output(one_hot_output, sequences, model_file)
        _write_arrays(model, strings, mode, output, one_hot_output)
        run.say(f"Wrote {output} and {one_hot_output}, which are TF-MoDISco's -a and -s.")
    else:
        _write_text(model, ids, strings, mode or 0, output)


def _explanations(model: Any, strings: list[str], mode: int) -> Any:
    from torchsvm.sequences.attribution import hypothetical_scores, importance_scores, mutation_effects

    if mode == 0:
        return importance_scores(model, strings)
    if mode in (1, 2):
        return hypothetical_scores(model, strings, extra_mismatch=mode == 2)
    return mutation_effects(model, strings, extra_mismatch=mode in (4, 5))


def _write_text(model: Any, ids: list[str], strings: list[str], mode: int, output: Path) -> None:
    from torchsvm.io.files import writing
    from torchsvm.sequences.model import raw_scores

    if mode == _MIDDLE_ONLY:
        even = [name for name, bases in zip(ids, strings, strict=True) if len(bases) % 2 == 0]
        if even:
            raise ValueError(
                f"-m 5 needs a middle base, but {len(even):,} record(s), such as {even[0]!r}, are of even length."
            )
    with writing(output) as file:
        explanations = _explanations(model, strings, mode)
        group = ",".join(["%g"] * explanations[0].shape[1])
        for name, score, values in zip(ids, raw_scores(model, strings, 0), explanations, strict=True):
            if mode == _MIDDLE_ONLY:
                values = values[[len(values) // 2]]
            template = ";".join([group] * len(values))  # One call then formats the whole line.
            groups = template % tuple(values.ravel().tolist())
            file.write(f"{name}\t{score:g}\t{groups}\n")


def _write_arrays(model: Any, strings: list[str], mode: int | None, output: Path, one_hot_output: Path) -> None:
    """TF-MoDISco's command reads `arr_0`, of shape (sequences, 4, length), from each of two files."""
    import numpy as np

    from torchsvm.features import Samples
    from torchsvm.io.files import replacing
    from torchsvm.kernels.strings.alphabet import DNA, Alphabet
    from torchsvm.sequences.model import SequenceModel

    SequenceModel.of(model, None).check_is_of_dna()
    text = Samples.of(strings, numeric=False).text
    if text.lengths.min() != text.lengths.max():
        raise ValueError(
            f"An .npz file needs sequences of one length, but these have from {text.lengths.min():,} to "
            f"{text.lengths.max():,} bases. Cut them to one length, or write a text file."
        )
    if mode == _MIDDLE_ONLY:
        raise ValueError("An .npz file has every base, so it cannot go with -m 5. Use -m 4.")
    if mode is None:
        mode = 1  # TF-MoDISco wants hypothetical scores.
    letters, _ = Alphabet(DNA).encode(text)
    one_hot = letters.reshape(len(strings), 1, -1) == np.arange(len(DNA))[:, None]
    scores = np.ascontiguousarray(_explanations(model, strings, mode).transpose(0, 2, 1))
    for path, array in ((output, scores), (one_hot_output, one_hot.astype(np.int8))):
        with replacing(path) as draft, draft.open("wb") as file:
            np.savez(file, array)
