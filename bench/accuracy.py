"""`python -m bench.accuracy`: the default `ExpressionClassifier` beside a plain pipeline, on the same ten splits."""

import numpy as np
import typer
from sklearn.model_selection import RepeatedStratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, Normalizer, StandardScaler

import torchsvm
from bench import data

ALLOWED_SHORTFALL = 0.015


def main(repeats: int = 10) -> None:
    """The pipelines end in torchsvm's own linear SVC, which is scikit-learn's model in a hundredth of the time."""
    svm = torchsvm.SVC(kernel="linear")
    for_tumours = make_pipeline(
        FunctionTransformer(np.log2), StandardScaler(), torchsvm.SVC(kernel="linear", multiclass="ovr")
    )
    for_cells = make_pipeline(Normalizer("l1"), FunctionTransformer(lambda X: (1e4 * X).log1p()), svm)
    studies = [(f"tumours/{name}_database.txt.gz", None, "label", for_tumours) for name in data.TUMOUR_SETS]
    for name, labels, target, reference in [*studies, ("pbmc3k", "pbmc3k/cells.tsv", "cell_type", for_cells)]:
        table = torchsvm.read(data.located(name), labels and data.located(labels))
        folds = RepeatedStratifiedKFold(n_splits=5, n_repeats=repeats, random_state=0)
        found = torchsvm.evaluate(
            {"ours": torchsvm.ExpressionClassifier(), "reference": reference}, table, target, cv=folds
        )
        ours, theirs = found["ours"].accuracy, found["reference"].accuracy
        print(
            f"{name}: {ours:.3f} against {theirs:.3f}, {'met' if ours >= theirs - ALLOWED_SHORTFALL else 'MISSED'}",
            flush=True,
        )


if __name__ == "__main__":
    typer.run(main)
