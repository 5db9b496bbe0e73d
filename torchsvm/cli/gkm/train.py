from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

import typer

from torchsvm.cli.console import check_output, is_watched
from torchsvm.cli.gkm import options
from torchsvm.cli.gkm.run import Settings
from torchsvm.cli.options import option, spread

Cost = Annotated[float, option("Training", "C.", "-c")]


@spread
def train(
    positives: options.Positives,
    negatives: options.Negatives,
    prefix: options.Prefix,
    comparing: options.Comparing,
    training: options.Training,
    run: Settings,
    cost: Cost = 1.0,
    weight: Annotated[float, option("Training", "What C is multiplied by for the positives.", "-w")] = 1.0,
) -> None:
    """Train a classifier, as gkmtrain does.

    Example: torchsvm gkm train -l 11 -k 7 peaks.fa background.fa nanog
    """
    from torchsvm import SVC

    output = training.output(prefix)
    check_output(output, positives, negatives)
    model = SVC(C=cost, class_weight={1: weight}, **_settings(comparing, training, run))
    first, second = run.fasta(comparing.length, positives, negatives)
    sequences = first.sequences + second.sequences
    labels = [1] * len(first.ids) + [-1] * len(second.ids)
    if training.folds:
        class_sizes = [len(first.ids), len(second.ids)]
        _cross_validate(run, model, first.ids + second.ids, sequences, labels, class_sizes, training, output)
    else:
        _fit(run, model, sequences, labels, output)


@spread
def train_svr(
    data: Annotated[Path, typer.Argument(metavar="DATA.tsv", help="A sequence and its target on each line.")],
    prefix: options.Prefix,
    comparing: options.Comparing,
    training: options.Training,
    run: Settings,
    cost: Cost = 0.1,
    epsilon: Annotated[float, option("Training", "The width of the tube.", "-p")] = 0.1,
) -> None:
    """Train a regression, as gkmtrain-svr does.

    Example: torchsvm gkm train-svr -c 1 activity.tsv enhancers
    """
    from torchsvm import SVR
    from torchsvm.io.genomes.fasta import read_valued

    output = training.output(prefix)
    check_output(output, data)
    model = SVR(C=cost, epsilon=epsilon, **_settings(comparing, training, run))
    records, targets = read_valued(data)
    [(_, sequences)] = run.checked(comparing.length, [(data, records)])
    if training.folds:
        ids = sequences  # The file has none.
        _cross_validate(run, model, ids, sequences, targets, [len(targets)], training, output)
    else:
        _fit(run, model, sequences, targets, output)


def _settings(comparing: options.Comparing, training: options.Training, run: Settings) -> dict[str, Any]:
    return {"kernel": comparing.kernel(), "tol": training.tol, "cache_size": training.cache, "device": run.device}


def _fit(run: Settings, model: Any, sequences: list[str], targets: Any, output: Path) -> None:
    from torchsvm.io.models.lsgkm import write_lsgkm

    model.set_params(verbose=run.verbosity >= 2 and is_watched()).fit(sequences, targets)
    write_lsgkm(model, output)
    run.say(f"Wrote {output}: {len(model.support_):,} support vectors, fitted on {model.device_}.")


def _cross_validate(
    run: Settings,
    model: Any,
    ids: list[str],
    sequences: list[str],
    targets: Any,
    class_sizes: Sequence[int],
    training: options.Training,
    output: Path,
) -> None:
    """Write each held-out sequence's id, score, target and fold, and say the AUC or R².

    The folds are LS-GKM's, except that copies of one sequence share a fold.
    """
    import numpy as np
    from sklearn.base import is_classifier
    from sklearn.metrics import r2_score, roc_auc_score

    from torchsvm.evaluation.replicates import same_sequences
    from torchsvm.io.files import writing
    from torchsvm.io.models.lsgkm_folds import lsgkm_folds
    from torchsvm.search import held_out_scores

    folds = lsgkm_folds(class_sizes, training.folds or 0, training.seed) + 1
    copies = same_sequences(sequences)
    first_copy = np.unique(copies, return_index=True)[1][copies]
    if n_moved := int(np.sum(folds != folds[first_copy])):
        folds = folds[first_copy]
        run.say(f"{n_moved:,} sequence(s) equal an earlier one or its reverse complement, and were moved to its fold.")
    targets = np.asarray(targets)
    if training.fold:
        rows = np.flatnonzero(folds == training.fold)
    else:
        rows = np.arange(len(folds))
    if not len(rows):
        raise ValueError(f"Fold {training.fold} is empty: there are only {len(ids)} sequences.")
    test_sets = [np.flatnonzero(folds == fold) for fold in np.unique(folds[rows])]
    scores = held_out_scores(model, sequences, targets, test_sets)
    with writing(output) as file:
        file.writelines(f"{ids[i]}\t{scores[i]:g}\t{targets[i]:g}\t{folds[i]}\n" for i in rows)
    run.say(f"Wrote {output}.")
    if len(np.unique(targets[rows])) > 1:
        if is_classifier(model):
            run.say(f"Held-out AUC: {roc_auc_score(targets[rows], scores[rows]):.4f}")
        else:
            run.say(f"Held-out R²: {r2_score(targets[rows], scores[rows]):.4f}")
