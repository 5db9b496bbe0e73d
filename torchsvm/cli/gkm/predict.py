from torchsvm.cli.gkm import options
from torchsvm.cli.gkm.run import Run


def predict(
    sequences: options.Sequences,
    model_file: options.Model,
    output: options.Output,
    verbosity: options.Verbosity = 2,
    threads: options.Threads = None,
    device: options.Device = "auto",
) -> None:
    """Write each record's id and score, as gkmpredict does.

    Example: torchsvm gkm predict test.fa nanog.model.txt scores.txt
    """
    from torchsvm.io.files import writing

    run = Run(verbosity, threads, device)
    model = run.model(model_file)
    [records] = run.fasta(model.kernel.l, sequences)
    with writing(output) as file:
        scores = model._scores_like(records.sequences).tolist()
        file.writelines(f"{name}\t{score:g}\n" for name, score in zip(records.ids, scores, strict=True))
