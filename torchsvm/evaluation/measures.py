"""The scores of held-out predictions, each with its interval and with every prediction's influence on it."""

import numpy as np
from numpy.typing import NDArray

from torchsvm.evaluation.held_out import HeldOut
from torchsvm.evaluation.intervals import Estimate, Measured, grid

TITLES = {
    "accuracy": "Accuracy",
    "balanced_accuracy": "Balanced accuracy",
    "sensitivity": "Sensitivity",
    "specificity": "Specificity",
    "ppv": "Positive predictive value",
    "npv": "Negative predictive value",
    "roc_auc": "ROC AUC",
    "average_precision": "Average precision",
    "brier_score": "Brier score",
    "log_loss": "Log loss",
    "r2": "R²",
    "rmse": "RMS error",
    "mae": "Mean absolute error",
}
_LEAST_PROBABILITY = np.finfo(float).eps


def of_regression(held_out: HeldOut) -> dict[str, Measured]:
    design = held_out.design
    errors = held_out.predicted - held_out.truth
    unexplained = design.unexplained_share(errors, held_out.truth - held_out.truth.mean())
    squared = design.mean_loss(errors**2)
    value, low, high = unexplained.estimate
    root = Estimate(*(limit**0.5 for limit in squared.estimate))
    return {
        "r2": Measured(Estimate(1 - value, 1 - high, 1 - low), -unexplained.influences),
        "rmse": Measured(root, squared.influences / (2 * root.value or 1)),
        "mae": design.mean_loss(np.abs(errors)),
    }


def of_classes(held_out: HeldOut, n_classes: int, positive: int | None) -> dict[str, Measured]:
    """With two classes one is `positive`. With more, a score that needs two sides is the mean over the classes."""
    design = held_out.design
    truth = held_out.truth
    present = np.unique(truth).tolist()
    is_right = held_out.predicted == truth
    found = {
        "accuracy": design.proportion(is_right, np.ones(len(truth), bool), np.bincount(truth).max() / len(truth)),
        "balanced_accuracy": design.mean_sensitivity(is_right, truth),
    }
    if positive is not None:
        found |= of_one_class(held_out, positive)
    sides = present if positive is None else [positive]
    if held_out.scores is not None and len(present) > 1:
        found["roc_auc"] = design.mean([_area_under_roc(held_out, label) for label in sides])
        found["average_precision"] = design.mean([_average_precision(held_out, label) for label in sides])
    if held_out.probabilities is not None:
        squared_errors = (held_out.probabilities - (truth[:, None] == np.arange(n_classes))) ** 2
        if positive is None:
            found["brier_score"] = design.mean_loss(squared_errors.sum(1), most=2)
        else:
            found["brier_score"] = design.mean_loss(squared_errors[:, positive], most=1)
        of_truth = held_out.probabilities[np.arange(len(truth)), truth]
        found["log_loss"] = design.mean_loss(-np.log(np.clip(of_truth, _LEAST_PROBABILITY, 1)))
    return found


def of_one_class(held_out: HeldOut, label: int) -> dict[str, Measured]:
    """That class against the rest. A measure is left out if it has no prediction to go by."""
    is_member = held_out.truth == label
    is_called = held_out.predicted == label
    # Each measure's predictions, and what it would be if calls had nothing to do with the truth.
    cases = {
        "sensitivity": (is_member, is_called.mean()),
        "specificity": (~is_member, 1 - is_called.mean()),
        "ppv": (is_called, is_member.mean()),
        "npv": (~is_called, 1 - is_member.mean()),
    }
    return {
        name: held_out.design.proportion(is_member == is_called, among, float(chance))
        for name, (among, chance) in cases.items()
        if among.any()
    }


def has_every_class_in_every_fold(truth: NDArray[np.int64], folds: NDArray[np.int64]) -> bool:
    n_pairs = len(np.unique(folds * (truth.max() + 1) + truth))
    return n_pairs == len(np.unique(folds)) * len(np.unique(truth))


def _area_under_roc(held_out: HeldOut, label: int) -> Measured:
    """Each fold's model has a scale of its own, so samples are compared within folds if all then count.

    The variance is Hanley and McNeil's, with both classes' sizes replaced by their mean as Newcombe proposed.
    """
    assert held_out.scores is not None
    is_positive = held_out.truth == label
    if has_every_class_in_every_fold(is_positive.astype(np.int64), held_out.folds):
        scores = held_out.scores[:, label]
        strata = [np.flatnonzero(held_out.folds == fold) for fold in np.unique(held_out.folds)]
    else:
        scores = held_out.pooled_scores[:, label]
        strata = [np.arange(len(scores))]

    areas = grid()
    overlap = (1 - areas) / (2 - areas) + areas / (1 + areas)
    wins = np.empty(len(scores))  # For each sample, its pairs that are in the right order.
    n_pairs = np.empty(len(scores))
    variances = np.zeros_like(areas)
    for rows in strata:
        positives = rows[is_positive[rows]]
        negatives = rows[~is_positive[rows]]
        wins[positives] = _count_below(scores[positives], scores[negatives])
        wins[negatives] = len(positives) - _count_below(scores[negatives], scores[positives])
        n_pairs[positives] = len(negatives)
        n_pairs[negatives] = len(positives)
        variances += len(positives) * len(negatives) * areas * (1 - areas) * (1 + (len(rows) / 2 - 1) * overlap)
    total = n_pairs[is_positive].sum()
    value = float(wins[is_positive].sum() / total)
    influences = (wins - value * n_pairs) / total
    return held_out.design.bounded(value, influences, np.ones(len(scores), bool), variances / total**2, 0.5, ranks=True)


def _count_below(values: NDArray, others: NDArray) -> NDArray[np.float64]:
    """For each value, how many of the others are lower. An equal one counts as a half."""
    in_order = np.sort(others)
    return (np.searchsorted(in_order, values, "left") + np.searchsorted(in_order, values, "right")) / 2


def _average_precision(held_out: HeldOut, label: int) -> Measured:
    """Of all folds together. The variance is that of a proportion of the positives (Boyd, Eng and Page, 2013)."""
    is_positive = held_out.truth == label
    n_positives = int(is_positive.sum())
    levels = np.unique_inverse(-held_out.pooled_scores[:, label])[1]  # From the highest score down.
    positives_at = np.bincount(levels, is_positive)
    n_called = np.cumsum(np.bincount(levels))
    precisions = np.cumsum(positives_at) / n_called
    value = float(positives_at @ precisions / n_positives)

    def from_here_down(terms: NDArray) -> NDArray[np.float64]:
        return np.cumsum(terms[::-1])[::-1][levels]

    # A sample also counts towards the precision at every positive that scores no higher.
    shares = positives_at / n_called
    on_others = is_positive * from_here_down(shares) - from_here_down(shares * precisions)
    influences = (is_positive * (precisions[levels] - value) + on_others) / n_positives
    variances = grid() * (1 - grid()) / n_positives
    return held_out.design.bounded(value, influences, is_positive, variances, n_positives / len(levels))
