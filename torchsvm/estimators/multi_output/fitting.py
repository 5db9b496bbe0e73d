"""Fits a copy of an estimator to each target, on one Gram matrix where the estimator allows it."""

from collections.abc import Sequence
from copy import copy
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.utils import get_tags
from sklearn.utils.parallel import Parallel, delayed

from torchsvm.estimators.base.inputs import read_weights
from torchsvm.estimators.base.progress import progress_bar
from torchsvm.estimators.base.sharing import Sharing, sharing_of
from torchsvm.estimators.kernel_ridge import KernelRidge
from torchsvm.estimators.multi_output.joint import JointModels
from torchsvm.estimators.multi_output.table import Target, TargetTable
from torchsvm.features import Samples, is_anndata, to_numpy
from torchsvm.features.samples import take_rows
from torchsvm.gram import Expansion, has_cheaper_products, whole_gram
from torchsvm.kernels import Kernel
from torchsvm.kernels.supplied import Precomputed
from torchsvm.runtime import CPU, own_settings
from torchsvm.solvers import solve_duals

_NO_ROWS = np.zeros(0, np.int64)
_PRODUCTS_A_FIT = 200  # About how many products with K an iterative fit takes.
_COPIES_IN_A_FIT = 4  # Of the matrix: the shared one, a target's block, and that fit's own copy and factor.


def is_svm(estimator: Any) -> bool:
    """Whether it is a kernel SVM whose duals for many targets can be solved as one batch."""
    return sharing_of(estimator) is Sharing.DUALS and (is_classifier(estimator) or is_regressor(estimator))


def fit_targets(estimator: Any, X: Any, table: TargetTable, params: dict[str, Any], n_jobs: int | None) -> Sequence:
    """A fitted model for each target. `params` are the keywords of the estimator's `fit`."""
    has_kernel = is_svm(estimator) or sharing_of(estimator) is Sharing.MATRIX
    if not has_kernel or params.keys() - {"sample_weight"}:
        return _one_by_one(estimator, X, table, params, n_jobs)

    scorer = clone(estimator)
    scorer._validate_params()
    samples = scorer._read_training(X)
    weights = read_weights(params.get("sample_weight"), len(samples))
    used = np.flatnonzero(table.has_any_value & (weights > 0))
    if len(used) < len(samples):
        samples = samples.take(used)
    with own_settings(samples.device):
        kernel = scorer._kernel_object().settled(samples)
    if kernel is None:  # It may learn from the labels, as a forest does, so each target needs its own.
        return _one_by_one(estimator, X, table, params, n_jobs)
    if is_svm(estimator):
        return _as_one_batch(scorer, samples, table, weights)
    return _on_one_matrix(scorer, kernel, X, samples, table, weights)


def _as_one_batch(scorer: Any, samples: Samples, table: TargetTable, weights: NDArray[np.float64]) -> JointModels:
    """Plan each target's fit, solve all their duals in one call, and conclude them one by one."""
    parts = [_precomputed(scorer) for _ in table]
    plans = []
    duals = []
    probes = []
    for part, target in zip(parts, table, strict=True):
        with target.named_in_errors():
            plan = part._plan(_without_values(target.rows), target.values, weights[target.rows])
        part.shape_fit_ = (len(target.rows), len(target.rows))
        places = np.searchsorted(samples.row_numbers, plan.samples.row_numbers)
        duals += [dual._replace(sample=places[dual.sample]) for dual in plan.duals]
        probes += [places[held_out] for held_out in plan.probes] or [_NO_ROWS] * len(plan.duals)
        plans.append(plan)

    options = scorer._solver_options() | {"probes": probes, "support_share": max(plan.support_share for plan in plans)}
    with own_settings(samples.device), progress_bar(scorer, samples.device) as report:
        kernel = scorer._adapted_kernel(samples, is_balanced=scorer._is_balanced)
        result = solve_duals(kernel, samples, duals, report=report, **options)

    first_dual = 0
    for part, target, plan in zip(parts, table, plans, strict=True):
        part_result = result.part(first_dual, len(plan.duals))
        first_dual += len(plan.duals)
        with target.named_in_errors(), own_settings(CPU):
            part._conclude(plan, part_result)
            part._keep_machines(plan, Precomputed(), part_result)
    return JointModels.of(parts, scorer, kernel, samples)


def _on_one_matrix(
    scorer: Any, settled: Kernel, X: Any, samples: Samples, table: TargetTable, weights: NDArray[np.float64]
) -> JointModels:
    """Compute the kernel matrix once, and fit each target to its block.

    If the matrix is too large, or products with it are cheaper without it, each fit takes the `settled` kernel and X.
    """
    matrix = None
    with own_settings(samples.device):
        kernel = scorer._adapted_kernel(samples, is_balanced=False)
        if kernel.reads_text or not has_cheaper_products(kernel, samples, _PRODUCTS_A_FIT * len(table)):
            matrix = to_numpy(whole_gram(kernel, samples, scorer.cache_size, n_copies=_COPIES_IN_A_FIT))

    def fitted(rows: NDArray[np.int64], y: NDArray) -> Any:
        if matrix is None:
            model = clone(scorer).set_params(kernel=settled)
            return model.fit(for_target(model, take_rows(X, rows), rows), y, weights[rows])
        places = np.searchsorted(samples.row_numbers, rows)
        return _precomputed(scorer).fit(matrix[np.ix_(places, places)], y, weights[rows])

    # Ridge regressions on the same samples are one fit, with one factorisation.
    takes_many = isinstance(scorer, KernelRidge) and np.isscalar(scorer.alpha)
    groups: dict[Any, list[Target]] = {}
    for target in table:
        key = target.rows.tobytes() if takes_many else target.name
        groups.setdefault(key, []).append(target)
    parts = {}
    for group in groups.values():
        is_used = weights[group[0].rows] > 0
        rows = group[0].rows[is_used]
        columns = [target.values[is_used] for target in group]
        with group[0].named_in_errors():
            model = fitted(rows, np.column_stack(columns) if takes_many else columns[0])
        if takes_many:
            for output, target in enumerate(group):
                parts[target.name] = _as_part(model, rows, model.dual_coef_[:, output], model.intercept_[[output]])
        else:
            parts[group[0].name] = _as_part(model, rows, model.dual_coef_, model.intercept_)
    return JointModels.of([parts[target.name] for target in table], scorer, kernel, samples)


def _as_part(model: Any, rows: NDArray[np.int64], dual_coef: NDArray, biases: NDArray) -> Any:
    """A copy of a model that was fitted to these rows, with these coefficients, and without its kernel and samples."""
    part = copy(model)
    part.kernel = "precomputed"
    part.kernel_ = Precomputed()
    part.dual_coef_ = dual_coef.copy()
    vars(part).pop("feature_names_in_", None)
    coefficients = sparse.csr_array(np.atleast_2d(dual_coef))
    support = _without_values(rows[model.support_])
    part._keep(Expansion(part.kernel_, support, coefficients, biases, model._expansion.dtype))
    return part


def _precomputed(estimator: Any) -> Any:
    """An unfitted copy that takes kernel values in place of samples."""
    return clone(type(estimator)(**estimator.get_params(deep=False) | {"kernel": "precomputed"}))


def _without_values(rows: NDArray[np.int64]) -> Samples:
    """Samples that are only row numbers, which is all that a model of a precomputed kernel keeps."""
    return Samples(np.empty((len(rows), 0)), rows)


def _one_by_one(estimator: Any, X: Any, table: TargetTable, params: dict[str, Any], n_jobs: int | None) -> list[Any]:
    jobs = (delayed(_fit_one)(clone(estimator), X, target, table.n_samples, params) for target in table)
    models = Parallel(n_jobs=n_jobs)(jobs)
    _share_feature_names(models)
    return models


def _share_feature_names(models: list[Any]) -> None:
    """Leave the models with one array of names between them, so that it is saved and loaded once."""
    names = vars(models[0]).get("feature_names_in_")
    for model in models:
        if names is not None and np.array_equal(vars(model).get("feature_names_in_", ()), names):
            model.feature_names_in_ = names


def _fit_one(model: Any, X: Any, target: Target, n_samples: int, params: dict[str, Any]) -> Any:
    if len(target.rows) < n_samples:
        X = for_target(model, take_rows(X, target.rows), target.rows)
        params = {name: _of_rows(value, target.rows, n_samples) for name, value in params.items()}
    with target.named_in_errors():
        model.fit(X, target.values, **params)
    return model


def for_target(model: Any, X: Any, rows: NDArray[np.int64]) -> Any:
    """X or, if it is a kernel matrix, its columns for the rows that this target's model is trained on."""
    if not get_tags(model).input_tags.pairwise:
        return X
    if is_anndata(X):
        X = X.X
    return np.asarray(to_numpy(X))[:, rows]


def _of_rows(value: Any, rows: NDArray[np.int64], n_samples: int) -> Any:
    """A keyword of `fit`, cut down to these rows if it has an entry for each sample."""
    is_sequence = isinstance(value, list | tuple) or len(getattr(value, "shape", ())) > 0
    if is_sequence and np.shape(value)[0] == n_samples:
        return take_rows(value, rows)
    return value
