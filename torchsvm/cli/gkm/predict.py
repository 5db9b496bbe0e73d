from torchsvm.cli.console import check_output
from torchsvm.cli.gkm import options
from torchsvm.cli.gkm.run import Settings
from torchsvm.cli.options import spread


@spread
def predict(
    sequences: options.Sequences,
    model_file: options.Model,
    output: options.Output,
    run: Settings,
) -> None:
    """Write each record's id and score, as gkmpredict does.

    Example: torchsvm gkm predict test.fa nanog.model.txt scores.txt
    """
    from torchsvm.io.files import writing
    from torchsvm.sequences.model import raw_scores

    check_output(output, sequences, model_file)
    model = run.model(model_file)
    records = run.fasta_for(model, sequences)
    with writing(output) as file:
        scores = raw_scores(model, records.sequences, 0).tolist()
        file.writelines(f"{name}\t{score:g}\n" for name, score in zip(records.ids, scores, strict=True))
