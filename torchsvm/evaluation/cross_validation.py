"""Honest estimates of how well a model will do on new samples."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import is_classifier, is_regressor
from sklearn.utils import indexable
from sklearn.utils.validation import check_is_fitted

from torchsvm.estimators.base.inputs import read_target
from torchsvm.estimators.base.targets import is_categorical
from torchsvm.estimators.svm.transductive import is_unlabelled, labels_of
from torchsvm.evaluation.cohort import Cohort
from torchsvm.evaluation.comparison import Comparison
from torchsvm.evaluation.design import Findings
from torchsvm.evaluation.folds import Folds, splits_a_group
from torchsvm.evaluation.many_targets import ManyTargets, has_many_targets
from torchsvm.evaluation.panel import Panel
from torchsvm.evaluation.procedures import CrossValidation, Validation
from torchsvm.evaluation.samples import in_order, sample_names
from torchsvm.evaluation.unlabelled import WithUnlabelled, is_transductive, labelled_rows
from torchsvm.features import is_anndata, to_numpy, unmasked
from torchsvm.runtime import DeviceLike
from torchsvm.search.trial import is_pairwise, n_rows, rows_of


def evaluate(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    groups: Any = None,
    cv: Any = 5,
    repeats: int = 1,
    permutations: int = 0,
    positive: Any = None,
    annotations: pd.DataFrame | None = None,
    random_state: int = 0,
    n_jobs: int | None = None,
    devices: Sequence[DeviceLike] = (),
    verbose: bool = False,
) -> Any:
    """Score a classifier or a regressor on samples that it has not seen, with 95% intervals.

    All that the estimator learns, it learns inside each fold: give a `Pipeline` to select genes, and a `GridSearchCV`
    for nested cross-validation. Replicates share a fold, unless you give groups or splits.

    Parameters
    ----------
    estimator : estimator, or dict or list of estimators
        Any of scikit-learn's kind. Several are compared on the same folds.
    X : array-like of shape (n_samples, n_features), or whatever else the estimator takes
        The samples.
    y : array-like of shape (n_samples,) or (n_samples, n_targets), or str
        The classes or the target. A Series is joined to X by id, and a string names a column of an AnnData's `obs`.
        A table is for a model of many targets, such as `MultiOutputRegressor`, and may have missing values.
    groups : array-like of shape (n_samples,), or str, default=None
        Likewise. The samples of one group, such as a patient, are never split between training and testing.
    cv : int, splitter, list of splits or "prefit", default=5
        A number of folds, which are shuffled and stratified. With fewer groups than that, each group is a fold.
        "prefit" scores a fitted estimator on X as it is, for external validation.
    repeats : int, default=1
        How many times to draw the folds.
    permutations : int, default=0
        How many times to do it all again with shuffled labels, for `p_value`.
    positive : label, default=None
        Which of two classes sensitivity is about. None takes the second in sorted order, unless that has a name such
        as "control" or "normal".
    annotations : DataFrame of shape (n_samples, n_columns), default=None
        Other facts about the samples, such as their batch. The result says if one nearly gives the target away. None
        takes an AnnData's `obs`.
    random_state : int, default=0
        Seeds the folds, the permutations, and whatever in the estimator has no seed.
    n_jobs : int, default=None
        joblib's workers, for folds and permutations. `joblib.parallel_config("dask")` sends them to a cluster.
    devices : sequence of str or torch.device, default=()
        Devices that those jobs take in turn, in place of the estimator's own.
    verbose : bool, default=False
        Draws progress bars on standard error.

    Returns
    -------
    result : Evaluation, Comparison or ByTarget
        The second for a dict or a list of estimators. The third for a table of targets, with one of those for each.

    Examples
    --------
    >>> from torchsvm import SVC, evaluate
    >>> from torchsvm.datasets import load_khan
    >>> X, y, X_test, y_test = load_khan()
    >>> result = evaluate(SVC(kernel="linear"), X, y, permutations=19)
    >>> round(result.balanced_accuracy, 1), result.p_value
    (1.0, 0.05)
    """
    if not (isinstance(permutations, Integral) and permutations >= 0 and isinstance(random_state, Integral)):
        raise ValueError(f"permutations={permutations!r} and random_state={random_state!r} must be whole numbers.")
    is_prefit = isinstance(cv, str) and cv == "prefit"
    given = named(estimator)
    if has_many_targets(given, y):
        settings = {name: _settings(model, cv, repeats, permutations, random_state) for name, model in given.items()}
        study = ManyTargets(cv, repeats, permutations, positive, random_state, n_jobs, devices, verbose)
        is_compared = isinstance(estimator, Mapping | list | tuple)
        return study.evaluated(given, Panel.read(X, y, groups, annotations), settings, is_compared=is_compared)
    notes: list[str] = []
    models, cohort, annotations = _read(given, X, y, groups, annotations, notes, is_prefit=is_prefit)
    positive_code = cohort.positive_class(positive)
    findings = Findings.of(cohort, annotations, compares_samples=not any(map(is_pairwise, models.values())))

    faults = list(map(str, findings.confounders))
    replicates = findings.replicates
    is_grouped_by_replicates = replicates and cohort.groups is None and (is_prefit or isinstance(cv, Integral))
    if replicates and is_grouped_by_replicates:
        cohort = replace(cohort, groups=replicates.groups)
        notes.append(replicates.as_note(cohort.ids, is_prefit=is_prefit))

    procedure: Validation | CrossValidation
    if is_prefit:
        if repeats != 1:
            raise ValueError(f"repeats={repeats!r} needs cv to be a number of folds.")
        procedure = Validation(cohort, permutations, random_state)
    else:
        has_classes = cohort.classes is not None
        folds = Folds(cv, repeats, cohort.codes, cohort.groups, has_classes=has_classes, seed=random_state)
        procedure = CrossValidation(cohort, folds, permutations, random_state, n_jobs, devices, verbose)
        if is_grouped_by_replicates and any(np.ptp(cohort.codes[train]) == 0 for train, _ in procedure.splits):
            raise ValueError(f"{notes[-1]} That leaves a fold with only one class or value to train on.")
        procedure.warn_of_rare_classes()
        if replicates and splits_a_group(procedure.splits, replicates.groups):
            faults.append(replicates.as_fault(cohort.ids))

    results = {}
    for name, model in models.items():
        result = procedure.evaluation(name, model)
        results[name] = replace(
            result,
            positive_code=positive_code,
            replicates=replicates.named(cohort.ids) if replicates else [],
            notes=notes,
            design_faults=faults + result.design_faults,
            settings=_settings(given[name], cv, repeats, permutations, random_state),
        )
    if isinstance(estimator, Mapping | list | tuple):
        return Comparison(results)
    return results[name]


def named(estimator: Any) -> dict[str, Any]:
    """One estimator, or a list or a dict of them, as a dict."""
    if isinstance(estimator, Mapping) and estimator:
        return dict(estimator)
    if isinstance(estimator, Mapping | list | tuple):
        models = list(estimator)
    else:
        models = [estimator]
    if not models:
        raise ValueError("There is no estimator to evaluate.")
    counts = Counter(type(model).__name__ for model in models)
    by_name = {}
    for number, model in enumerate(models, 1):
        name = type(model).__name__
        if counts[name] > 1:
            name = f"{name} {number}"
        by_name[name] = model
    return by_name


def _read(
    models: dict[str, Any], X: Any, y: Any, groups: Any, annotations: Any, notes: list[str], *, is_prefit: bool
) -> tuple[dict[str, Any], Cohort, pd.DataFrame | None]:
    """The models as they are to be used, and the labelled samples with everything joined to them."""
    if all(hasattr(model, "_data_for_folds") for model in models.values()):
        X = next(iter(models.values()))._data_for_folds(X)
    [X] = indexable(unmasked(X))
    ids = sample_names(X, n_rows(X))
    if annotations is None and is_anndata(X):
        annotations = X.obs
    y = in_order(y, "y", X, ids)
    annotations = in_order(annotations, "annotations", X, ids)
    if groups is not None:
        groups = np.asarray(to_numpy(in_order(groups, "groups", X, ids)))

    known = _labelled(list(models.values()), y, ids)
    if known is not None:
        if not is_prefit and any(map(is_transductive, models.values())):
            unlabelled = rows_of(X, np.delete(np.arange(len(ids)), known))
            models = models | {
                name: WithUnlabelled(model, unlabelled) for name, model in models.items() if is_transductive(model)
            }
        notes.append(f"{len(ids) - len(known):,} samples have no label, and are not scored.")
        X = rows_of(X, known)
        y = rows_of(y, known) if is_categorical(y) else labels_of(y, known)
        groups = rows_of(groups, known)
        annotations = rows_of(annotations, known)
        ids = ids[known]

    target = read_target(next(iter(models.values())), y, len(ids))
    if is_prefit:
        for model in models.values():
            check_is_fitted(model, msg="cv='prefit' takes a fitted model, and this %(name)s is not fitted.")
    else:
        models = models | {name: model._for_folds(y) for name, model in models.items() if hasattr(model, "_for_folds")}
    has_classes = all(map(is_classifier, models.values()))
    if not (has_classes or all(map(is_regressor, models.values()))):
        raise ValueError("evaluate takes classifiers, or else regressors.")
    cohort = Cohort.of(X, y, target, ids, has_classes=has_classes)
    if is_prefit:
        cohort = cohort.with_classes_of(list(models.values()))
    if groups is not None:
        cohort = cohort.in_groups(groups)
    return models, cohort, annotations


def _labelled(models: list[Any], y: Any, ids: pd.Index) -> NDArray[np.int64] | None:
    """The samples with a label, if some lack one and the models can do without. For others, that is an error later."""
    if np.ndim(y) != 1 or len(y) != len(ids):
        return None
    if any(map(is_transductive, models)):
        is_open = is_unlabelled(y)
        return np.flatnonzero(~is_open) if is_open.any() else None
    if all(hasattr(model, "_for_folds") for model in models):
        return labelled_rows(y, ids, [])
    return None


def _settings(model: Any, cv: Any, repeats: int, permutations: int, seed: int) -> dict[str, Any]:
    """What it takes to do the same again."""
    if not (isinstance(cv, str | Integral) or hasattr(cv, "split")):
        cv = "a list of splits"
    return {"model": repr(model), "cv": str(cv), "repeats": repeats, "permutations": permutations, "seed": seed}
