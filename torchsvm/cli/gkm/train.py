from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

import typer

from torchsvm.cli.gkm import options
from torchsvm.cli.gkm.run import Run


def train(
    positives: options.Positives,
    negatives: options.Negatives,
    prefix: options.Prefix,
    kernel_type: options.KernelType = 2,
    length: options.Length = 11,
    k: options.Informative = 7,
    d: options.Mismatches = 3,
    gamma: options.Gamma = 1.0,
    peak: options.Peak = 50,
    half_life: options.HalfLife = 50.0,
    one_strand: options.OneStrand = False,
    cost: options.Cost = 1.0,
    weight: Annotated[float, options.solver_option("-w", "What C is multiplied by for the positives.")] = 1.0,
    tol: options.Tolerance = 1e-3,
    cache: options.Cache = None,
    shrinking: options.Shrinking = False,
    folds: options.Folds = None,
    fold: options.OneFold = None,
    seed: options.Seed = 1,
    compress: options.Compress = False,
    verbosity: options.Verbosity = 2,
    threads: options.Threads = None,
    device: options.Device = "auto",
) -> None:
    """Train a classifier, as gkmtrain does.

    Example: torchsvm gkm train -l 11 -k 7 peaks.fa background.fa nanog
    """
    from torchsvm import SVC
    from torchsvm.kernels import GappedKmer

    run = Run(verbosity, threads, device)
    kernel = GappedKmer(length, k, d, kernel_type, gamma, peak, half_life, not one_strand, unknown="A")
    model = SVC(kernel=kernel, C=cost, class_weight={1: weight}, tol=tol, cache_size=cache, device=device)
    output = _output(prefix, folds, fold, compress)
    first, second = run.fasta(length, positives, negatives)
    sizes, sequences = [len(first.ids), len(second.ids)], first.sequences + second.sequences
    labels = [1] * sizes[0] + [-1] * sizes[1]
    if folds:
        _cross_validate(run, model, first.ids + second.ids, sequences, labels, sizes, (folds, fold, seed), output)
    else:
        _fit(run, model, sequences, labels, output)


def train_svr(
    data: Annotated[Path, typer.Argument(metavar="DATA.tsv", help="A sequence and its target on each line.")],
    prefix: options.Prefix,
    kernel_type: options.KernelType = 2,
    length: options.Length = 11,
    k: options.Informative = 7,
    d: options.Mismatches = 3,
    gamma: options.Gamma = 1.0,
    peak: options.Peak = 50,
    half_life: options.HalfLife = 50.0,
    one_strand: options.OneStrand = False,
    cost: options.Cost = 0.1,
    epsilon: Annotated[float, options.solver_option("-p", "The width of the tube.")] = 0.1,
    tol: options.Tolerance = 1e-3,
    cache: options.Cache = None,
    shrinking: options.Shrinking = False,
    folds: options.Folds = None,
    fold: options.OneFold = None,
    seed: options.Seed = 1,
    compress: options.Compress = False,
    verbosity: options.Verbosity = 2,
    threads: options.Threads = None,
    device: options.Device = "auto",
) -> None:
    """Train a regression, as gkmtrain-svr does.

    Example: torchsvm gkm train-svr -c 1 activity.tsv enhancers
    """
    from torchsvm import SVR
    from torchsvm.io.sequences import read_valued
    from torchsvm.kernels import GappedKmer

    run = Run(verbosity, threads, device)
    kernel = GappedKmer(length, k, d, kernel_type, gamma, peak, half_life, not one_strand, unknown="A")
    model = SVR(kernel=kernel, C=cost, epsilon=epsilon, tol=tol, cache_size=cache, device=device)
    output = _output(prefix, folds, fold, compress)
    records, targets = read_valued(data)
    [(_, sequences)] = run.checked(length, [(data, records)])
    if folds:
        _cross_validate(run, model, sequences, sequences, targets, [len(targets)], (folds, fold, seed), output)
    else:
        _fit(run, model, sequences, targets, output)


def _output(prefix: str, folds: int | None, fold: int | None, compress: bool) -> Path:
    if fold and fold > (folds or 0):
        raise ValueError(f"-i {fold} needs -x with at least {fold} folds.")
    ending = ".cvpred" + f".{fold}" * bool(fold) + ".txt" if folds else ".model.txt" + ".gz" * compress
    if not (path := Path(prefix + ending)).parent.is_dir():
        raise ValueError(f"{path} cannot be written: its folder does not exist.")
    return path


def _fit(run: Run, model: Any, sequences: list[str], targets: Any, output: Path) -> None:
    import sys

    from torchsvm.io.lsgkm import write_lsgkm

    model.set_params(verbose=run.verbosity >= 2 and sys.stderr.isatty()).fit(sequences, targets)
    write_lsgkm(model, output)
    run.say(f"Wrote {output}: {len(model.support_):,} support vectors, fitted on {model.device_}.")


def _cross_validate(
    run: Run,
    model: Any,
    ids: list[str],
    sequences: list[str],
    targets: Any,
    class_sizes: Sequence[int],
    folding: tuple[int, int | None, int],
    output: Path,
) -> None:
    import numpy as np
    from sklearn.base import is_classifier
    from sklearn.metrics import r2_score, roc_auc_score

    from torchsvm.io.files import writing
    from torchsvm.io.lsgkm_folds import lsgkm_folds
    from torchsvm.search import held_out_scores

    n_folds, only, seed = folding
    folds, targets = lsgkm_folds(class_sizes, n_folds, seed) + 1, np.asarray(targets)
    if not len(rows := np.flatnonzero(folds == (only or folds))):
        raise ValueError(f"Fold {only} is empty: there are only {len(ids)} sequences.")
    scores = held_out_scores(model, sequences, targets, [np.flatnonzero(folds == f) for f in np.unique(folds[rows])])
    with writing(output) as file:
        file.writelines(f"{ids[i]}\t{scores[i]:g}\t{targets[i]:g}\t{folds[i]}\n" for i in rows)
    run.say(f"Wrote {output}.")
    if len(np.unique(targets[rows])) > 1:
        name, measure = ("AUC", roc_auc_score) if is_classifier(model) else ("R²", r2_score)
        run.say(f"Held-out {name}: {measure(targets[rows], scores[rows]):.4f}")
