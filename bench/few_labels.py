"""`python -m bench.few_labels`: pbmc3k with 2% of its cells labelled, transductive beside supervised."""

import numpy as np
import typer
from sklearn.decomposition import PCA
from sklearn.model_selection import StratifiedShuffleSplit

from bench import data
from torchsvm import SVC, TransductiveSVC


def main(draws: int = 10) -> None:
    """Accuracy on the unlabelled cells, for linear kernels on all genes and on 30 components."""
    X, y, *_ = data.pbmc3k()
    y = np.unique(y, return_inverse=True)[1]
    for name, values in (("all genes", X), ("30 components", PCA(30, random_state=0).fit_transform(X))):
        scores = []
        for known, rest in StratifiedShuffleSplit(draws, train_size=0.02, random_state=0).split(y, y):
            some_labels = np.where(np.isin(np.arange(len(y)), known), y, -1)
            supervised = SVC(kernel="linear", C=10, multiclass="ovr").fit(values[known], y[known])
            transductive = TransductiveSVC(kernel="linear").fit(values, some_labels)
            scores.append([model.score(values[rest], y[rest]) for model in (supervised, transductive)])
        means, wins = np.mean(scores, 0), np.sum(np.diff(scores) > 0)
        print(f"{name}: supervised {means[0]:.3f}, transductive {means[1]:.3f}, ahead in {wins} of {draws}", flush=True)


if __name__ == "__main__":
    typer.run(main)
