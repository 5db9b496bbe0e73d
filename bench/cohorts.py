"""`python -m bench.cohorts`: how the default `ExpressionClassifier` does on other people's data."""

import warnings
from collections.abc import Iterator
from itertools import permutations
from typing import Annotated, Any, NamedTuple

import numpy as np
import typer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score, roc_auc_score
from sklearn.model_selection import GridSearchCV, RepeatedStratifiedKFold, StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import torchsvm
from bench import data
from torchsvm import ExpressionClassifier

FAMILIES = {
    "er": ("breast-expo", "breast-vdx", "breast-nki"),
    "kind": ("glioma-freije", "glioma-phillips", "glioma-nutt"),
}
PAIRS = [(first, second, target) for target, names in FAMILIES.items() for first, second in permutations(names, 2)]
TASKS = [
    *(("breast-expo", target) for target in ("er", "her2", "grade")),
    ("breast-vdx", "er"),
    *(("breast-nki", target) for target in ("er", "grade")),
    ("breast-buyse", "outcome"),
    *((name, "kind") for name in FAMILIES["kind"]),
]
SUBTYPED = [("colon-counts", "subtype"), ("medulloblastoma-kool", "subtype"), ("bladder", "cancer")]


class Study(NamedTuple):
    X: Any  # A DataFrame.
    y: Any


class Carried(NamedTuple):
    """What came of giving one study's model another study."""

    calls: Any  # As published, or None if it was refused.
    adjusted: float  # The balanced accuracy.
    one_class: float  # The mean accuracy on each class alone, adjusted with its priors.


def cohort(name: str, target: str) -> Study:
    """The samples that have this label."""
    table = torchsvm.read(data.located(f"cohorts/{name}.tsv.gz"), data.located(f"cohorts/{name}.csv"))
    labels = table.obs[target].dropna()
    return Study(table.to_df().loc[labels.index], labels.astype(str).to_numpy(str))


def carried(first: Study, second: Study, **options: Any) -> Carried:
    """The model is trained on the genes that the two have in common."""
    model = ExpressionClassifier(genes=second.X.columns, **options).fit(*first)
    try:
        calls = model.predict(second.X)
    except ValueError as error:
        if "--adjust" not in str(error):
            raise
        calls = None
    adjusted = balanced_accuracy_score(second.y, model.adjusted_to(second.X).predict(second.X))
    alone = []
    for label in model.classes_:
        members = second.X[second.y == label]
        alone.append(np.mean(model.adjusted_to(members, {label: 1}).predict(members) == label))
    return Carried(calls, adjusted, float(np.mean(alone)))


def pairs() -> None:
    """Balanced accuracy in a second study: as published, adjusted, and one sample at a time by ranks."""
    rows = []
    for first_name, second_name, target in PAIRS:
        first = cohort(first_name, target)
        second = cohort(second_name, target)
        found = carried(first, second)
        by_ranks = ExpressionClassifier(genes=second.X.columns, scale="ranks", check_scale=False).fit(*first)
        balanced = carried(first, second, class_weight="balanced")
        ranked = balanced_accuracy_score(second.y, by_ranks.predict(second.X))
        rows.append([found.adjusted, found.one_class, balanced.adjusted, balanced.one_class, ranked])
        published = "refused"
        if found.calls is not None:
            published = f"{balanced_accuracy_score(second.y, found.calls):.3f}"
        print(f"{first_name} to {second_name}: {published}; {_pair_scores(rows[-1])}", flush=True)
    print(f"Mean: {_pair_scores(np.mean(rows, 0))}")


def auc(repeats: int) -> None:
    """The mean AUC of the folds, beside a ridge logistic regression that is tuned by log loss in the same folds."""
    ridge = GridSearchCV(LogisticRegression(max_iter=1000), {"C": np.logspace(-4, 0, 5)}, scoring="neg_log_loss")
    models = (ExpressionClassifier(), make_pipeline(SimpleImputer(), StandardScaler(), ridge))
    rows = []
    for name, target in TASKS:
        X, y = cohort(name, target)
        folds = list(RepeatedStratifiedKFold(n_splits=5, n_repeats=repeats, random_state=1).split(X, y))
        rows.append([np.mean([_fold_auc(model, X, y, *fold) for fold in folds]) for model in models])
        print(f"{name}, {target}: {rows[-1][0]:.3f} against {rows[-1][1]:.3f}", flush=True)
    ours, theirs = np.mean(rows, 0)
    print(f"Mean: {ours:.3f} against {theirs:.3f}")


def strangers() -> None:
    """How many samples of a class that training lacked are flagged, and how many ordinary ones are."""
    totals = np.zeros(4, int)
    for name, (X, y) in _studies_of_several_classes():
        counts = np.zeros(4, int)
        for label in np.unique(y):
            known = np.flatnonzero(y != label)
            train, test = next(StratifiedKFold(5, shuffle=True, random_state=0).split(known, y[known]))
            model = ExpressionClassifier(check_scale=False).fit(X.iloc[known[train]], y[known[train]])
            is_flagged = model.predict_table(X)["unusual"].to_numpy()
            counts += [is_flagged[y == label].sum(), np.sum(y == label), is_flagged[known[test]].sum(), len(test)]
        totals += counts
        print("{}: {} of {} strangers flagged, and {} of {} others".format(name, *counts), flush=True)
    print("In all: {} of {} strangers flagged, and {} of {} others".format(*totals))


def _studies_of_several_classes() -> Iterator[tuple[str, Study]]:
    for name, target in SUBTYPED:
        yield name, cohort(name, target)
    for name in data.TUMOUR_SETS:
        table = torchsvm.read(data.located(f"tumours/{name}_database.txt.gz"))
        yield name, Study(table.to_df(), table.obs["label"].to_numpy(str))


def _pair_scores(scores: Any) -> str:
    return "adjusted {:.3f}, one class {:.3f}; with class weights {:.3f} and {:.3f}; ranks {:.3f}".format(*scores)


def _fold_auc(model: Any, X: Any, y: Any, train: Any, test: Any) -> float:
    probabilities = model.fit(X.iloc[train], y[train]).predict_proba(X.iloc[test])
    return float(roc_auc_score(y[test][:, None] == model.classes_, probabilities))


def main(
    parts: Annotated[list[str] | None, typer.Argument(help="pairs, auc or strangers. By default, all three.")] = None,
    repeats: Annotated[int, typer.Option(min=1, help="How many times to draw the folds of auc.")] = 3,
) -> None:
    """Measure the default expression model across cohorts."""
    warnings.simplefilter("ignore", UserWarning)
    jobs = {"pairs": pairs, "auc": lambda: auc(repeats), "strangers": strangers}
    for part in parts or jobs:
        if part not in jobs:
            raise typer.BadParameter(f"{part!r} is none of {', '.join(jobs)}")
        jobs[part]()


if __name__ == "__main__":
    typer.run(main)
