"""Honest estimates of how well a model will do on new samples."""

import warnings
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import is_classifier, is_regressor
from sklearn.pipeline import Pipeline
from sklearn.utils import check_array, indexable
from sklearn.utils.multiclass import check_classification_targets

from torchsvm.estimators.base.inputs import read_target
from torchsvm.estimators.base.progress import progress
from torchsvm.estimators.genes.selection import SelectGenes
from torchsvm.estimators.svm.transductive import is_unlabelled, labels_of
from torchsvm.evaluation.folds import Folds, prepared
from torchsvm.evaluation.genes import GeneUse, gene_table, gene_use
from torchsvm.evaluation.permutations import on_devices, permutation_scores, predict, statistic
from torchsvm.evaluation.results import Comparison, Evaluation, HeldOut
from torchsvm.evaluation.samples import in_order, sample_names
from torchsvm.evaluation.unlabelled import WithUnlabelled, is_transductive
from torchsvm.features import Samples, is_anndata, to_numpy
from torchsvm.kernels.trees import Trees
from torchsvm.runtime import DeviceLike
from torchsvm.search import SharedSamples, Trial, run, verdicts
from torchsvm.search.splits import Split
from torchsvm.search.trial import n_rows, rows_of


def evaluate(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    groups: Any = None,
    cv: Any = 5,
    repeats: int = 1,
    permutations: int = 0,
    random_state: int = 0,
    n_jobs: int | None = None,
    devices: Sequence[DeviceLike] = (),
    verbose: bool = False,
) -> Any:
    """Cross-validate a classifier or a regressor, and return an `Evaluation`. Several give a `Comparison`.

    All that the estimator learns, it learns inside each fold: give a `Pipeline` to select genes, and a `GridSearchCV`
    for nested cross-validation.

    Parameters
    ----------
    estimator : any scikit-learn estimator, or a dict or a list of them to compare on the same folds.
    y, groups : a Series is joined to X by id, if X has ids. With AnnData they may name a column of `.obs`.
        Samples of one group, such as a patient, are never split between training and testing.
    cv : a number of folds, which are shuffled and stratified; or a scikit-learn splitter, or a list of splits.
    repeats : how many times to draw the folds.
    permutations : how many times to do it all again with shuffled labels, for `p_value`.
    random_state : seeds the folds, the permutations, and whatever in the estimator has no seed.
    n_jobs : joblib's workers, for folds and permutations. `joblib.parallel_config("dask")` sends them to a cluster.
    devices : devices that those take in turn, in place of the estimator's own.
    verbose : draws progress bars on standard error.
    """
    models = named(estimator)
    [X] = indexable(X)
    y = in_order(y, "y", X, ids := sample_names(X, n_rows(X)))
    if groups is None:
        groups = None
    else:
        groups = np.asarray(to_numpy(in_order(groups, "groups", X, ids)))
    if any(map(is_transductive, models.values())) and len(y) == len(ids) and (is_open := is_unlabelled(y)).any():
        known = np.flatnonzero(~is_open)
        rest = rows_of(X, np.flatnonzero(is_open))
        models = {name: WithUnlabelled(own, rest) if is_transductive(own) else own for name, own in models.items()}
        X = rows_of(X, known)
        y = labels_of(y, known)
        groups = rows_of(groups, known)
        ids = ids[known]
    y = read_target(next(iter(models.values())), y, len(ids))
    models |= {name: own._for_folds(y) for name, own in models.items() if hasattr(own, "_for_folds")}
    has_classes = is_classifier(next(iter(models.values())))
    if not all(map(is_classifier if has_classes else is_regressor, models.values())):
        raise ValueError("evaluate takes classifiers, or else regressors.")
    if not (isinstance(permutations, Integral) and permutations >= 0 and isinstance(random_state, Integral)):
        raise ValueError(f"permutations={permutations!r} and random_state={random_state!r} must be whole numbers.")
    data = _Data.of(X, y, groups, ids, has_classes=has_classes)
    folds = Folds(cv, repeats, data.groups, has_classes=has_classes, seed=random_state)
    splits = folds.split(data.X, data.codes)
    data.warn_of_rare_classes(splits)

    results = {}
    whole = SharedSamples(data.X)
    for name, model in models.items():
        if any(isinstance(own, Trees) for own in model.get_params().values()):
            warnings.warn(
                "A Forest kernel was fitted beforehand. If that was to these samples, it has seen the held-out labels "
                "and every score is inflated. Give Forest one that is not fitted, to be grown inside each fold.",
                stacklevel=2,
            )
        model, fit_params = prepared(model, data.groups, random_state)
        if is_anndata(data.X) and not _reads_anndata(model):
            shared = SharedSamples(data.X.X)
        else:
            shared = whole
        judge = partial(_Fold.of, data.classes, len(data.genes))
        copies = on_devices(model, devices)
        trials = [Trial(next(copies), train, [test], data.y, judge, fit_params, True) for train, test in splits]
        try:
            with progress(f"{name}: folds", is_shown=verbose) as report:
                found = data.evaluation(splits, verdicts(run(trials, shared, n_jobs=n_jobs, report=report)))
        except ValueError as error:
            if "Input X contains" in str(error):  # It counted rows within a fold, and this counts them in X.
                _ = Samples.of(data.X, numeric=True).features
            raise
        options: dict[str, Any] = {"count": permutations, "seed": random_state, "n_jobs": n_jobs, "devices": devices}
        with progress(f"{name}: permutations", is_shown=verbose and permutations > 0) as report:
            null = permutation_scores(model, fit_params, shared, data.y, folds, report=report, **options)
        if permutations:
            observed = statistic(found.held_out.truth, found.held_out.predicted, has_classes=has_classes)
        else:
            observed = np.nan
        results[name] = replace(found, permutation_scores=null, observed_score=observed)
    if isinstance(estimator, Mapping | list | tuple):
        return Comparison(results)
    return results[name]


class _Fold(NamedTuple):
    """What one fold's model said of its test samples, with a column for every class, and what it had chosen."""

    predicted: NDArray
    scores: NDArray | None
    probabilities: NDArray | None
    best_params: dict[str, Any] | None
    genes: GeneUse | None
    search: pd.DataFrame | None

    @classmethod
    def of(cls, classes: NDArray | None, n_genes: int, model: Any, inputs: list[Any]) -> "_Fold":
        [X] = inputs
        chosen = (getattr(model, "best_params_", None), gene_use(model, n_genes), _search_table(model))
        predicted = predict(model, inputs)
        if classes is None:
            return cls(predicted.astype(float), None, None, *chosen)

        def answer(method: str, for_absent_classes: float) -> NDArray | None:
            if not hasattr(model, method):
                return None
            values = np.asarray(to_numpy(getattr(model, method)(X)))
            columns = np.searchsorted(classes, model.classes_)
            if values.ndim == 1:
                values = np.stack([-values, values], 1)
            else:
                values = values
            is_by_pair = method == "decision_function" and len(columns) > 2 and _scores_pairs(model)
            if is_by_pair or values.shape[1] != len(columns):
                return None
            spread = np.full((len(values), len(classes)), for_absent_classes)
            spread[:, columns] = values
            return spread

        probabilities = answer("predict_proba", 0.0)
        if probabilities is None:
            scores = answer("decision_function", -np.inf)
        else:
            scores = probabilities
        return cls(np.searchsorted(classes, predicted), scores, probabilities, *chosen)


@dataclass(frozen=True)
class _Data:
    X: Any
    y: NDArray
    classes: NDArray | None
    groups: NDArray[np.int64] | None  # Counted from 0.
    samples: pd.Index
    genes: pd.Index

    @classmethod
    def of(cls, X: Any, target: NDArray, groups: Any, ids: pd.Index, *, has_classes: bool) -> "_Data":
        width = X.shape[1] if len(getattr(X, "shape", ())) > 1 else 0
        if is_anndata(X):
            genes = X.var_names
        else:
            genes = getattr(X, "columns", pd.RangeIndex(width))
        if has_classes:
            check_classification_targets(target)
        else:
            target = check_array(target, ensure_2d=False, dtype=np.float64, input_name="y")
        if groups is not None:
            groups = pd.factorize(groups)[0]
            if len(groups) != len(ids) or groups.min() < 0:
                raise ValueError(f"groups must name a group for each of the {len(ids)} samples.")
        return cls(X, target, np.unique(target) if has_classes else None, groups, ids, genes)

    @property
    def codes(self) -> NDArray:
        if self.classes is None:
            return self.y
        return np.searchsorted(self.classes, self.y)

    def warn_of_rare_classes(self, splits: list[Split]) -> None:
        if self.classes is not None:
            codes = self.codes
            is_trained = np.all([np.bincount(codes[train], minlength=len(self.classes)) for train, _ in splits], 0)
            if not is_trained.all():
                warnings.warn(
                    f"Classes {self.classes[~is_trained].tolist()} are too rare to be in every fold's training "
                    "samples. Where one is missing, its samples count as mistakes.",
                    stacklevel=3,
                )

    def evaluation(self, splits: list[Split], folds: list[_Fold]) -> Evaluation:
        predicted, scores, probabilities, best_params, uses, searches = (
            None if any(part is None for part in parts) else list(parts) for parts in zip(*folds, strict=True)
        )
        rows = np.concatenate([test for _, test in splits])
        numbers = np.repeat(np.arange(len(splits)), [len(test) for _, test in splits])
        answers: list = [parts and np.concatenate(parts) for parts in (predicted, scores, probabilities)]
        held_out = HeldOut(
            rows, numbers, rows if self.groups is None else self.groups[rows], self.codes[rows], *answers
        )
        if uses:
            genes = gene_table(uses, self.genes, self.classes, self._directions)
        else:
            genes = None
        search = (
            searches and pd.concat(searches).groupby(list(searches[0].columns[:-1]), sort=False, as_index=False).mean()
        )
        return Evaluation(held_out, self.samples, self.classes, best_params, genes, search)

    def _directions(self) -> NDArray:
        selector = SelectGenes(method="correlation" if self.classes is None else "f")
        try:
            return selector.fit(self.X, self.y).direction_
        except ValueError:  # Missing values, which only the pipeline knows how to fill.
            return np.full(len(self.genes), None)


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
    names = [type(model).__name__ for model in models]
    counts = Counter(names)
    return {
        name + f" {i}" * (counts[name] > 1): model for i, (name, model) in enumerate(zip(names, models, strict=True), 1)
    }


def _reads_anndata(model: Any) -> bool:
    if isinstance(model, Pipeline):
        return _reads_anndata(model[0])
    if isinstance(model, WithUnlabelled):
        return _reads_anndata(model.model)
    is_ours = type(model).__module__.startswith("torchsvm.")
    return is_ours and (not hasattr(model, "param_grid") or _reads_anndata(model.estimator))


def _scores_pairs(model: Any) -> bool:
    chosen = getattr(model, "best_estimator_", model).get_params()
    return any(name.endswith("decision_function_shape") and value == "ovo" for name, value in chosen.items())


def _search_table(model: Any) -> pd.DataFrame | None:
    """Each candidate's parameters, as text, and its mean score in the inner folds."""
    results = getattr(model, "cv_results_", {})
    scores = results.get("mean_test_score", results.get(f"mean_test_{getattr(model, 'refit', '')}"))
    if scores is None or not any(results["params"]):
        return None
    shown = [
        {name: f"{own:g}" if isinstance(own, float) else str(own) for name, own in each.items()}
        for each in results["params"]
    ]
    return pd.DataFrame(shown).fillna("").assign(mean_test_score=scores)
