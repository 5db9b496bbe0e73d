"""Both sides of the string jobs behind one interface. Imports are late, so that a process loads one library."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray


class Ours:
    def __init__(self, *, device: str, C: float = 1, **kernel: Any) -> None:
        from torchsvm import SVC
        from torchsvm.kernels import GappedKmer

        self.model = SVC(kernel=GappedKmer(unknown="A", **kernel), C=C, device=device)

    def fit(self, X: list[str], y: NDArray) -> Self:
        self.model.fit(X, y)
        return self

    def score(self, X: list[str]) -> NDArray:
        return self.model.decision_function(X)

    def explain(self, X: list[str]) -> Any:
        import torchsvm

        return torchsvm.hypothetical_scores(self.model, X)

    def mutate(self, X: list[str]) -> Any:
        import torchsvm

        return torchsvm.mutagenesis(self.model, X)


class OurFolds(Ours):
    def fit(self, X: list[str], y: NDArray) -> Self:
        from torchsvm.io.models.lsgkm_folds import lsgkm_folds
        from torchsvm.search import held_out_scores

        folds = lsgkm_folds([int(np.sum(y == label)) for label in (1, -1)], 5, seed=1)
        self.held_out = held_out_scores(self.model, X, y, [np.flatnonzero(folds == fold) for fold in range(5)])
        return self


class Lite:
    def __init__(self, **parameters: Any) -> None:
        import gkmsvm

        self.library, self.parameters = gkmsvm, {**parameters, "device": "cpu"}
        # A long fit is timed only once, so the compiling that it needs is done here.
        few = ["".join(bases) for bases in np.random.default_rng(0).choice(list("ACGT"), (1200, 200))]
        gkmsvm.train_gkmsvm(few[::2], few[1::2], **self.parameters)

    def fit(self, X: list[str], y: NDArray) -> Self:
        self.model = self.library.train_gkmsvm(*_by_class(X, y), **self.parameters)
        return self

    def score(self, X: list[str]) -> NDArray:
        return self.model(X)[:, 0]

    def explain(self, X: list[str]) -> Any:
        return self.library.gkmexplain(self.model, X, mode="hypothetical", batch_size=2000).transpose(0, 2, 1)

    def mutate(self, X: list[str]) -> Any:
        return self.library.ism(self.model, X).transpose(0, 2, 1)


class LiteFolds(Lite):
    def fit(self, X: list[str], y: NDArray) -> Self:
        self.held_out = self.library.cross_val_gkmsvm(*_by_class(X, y), n_folds=5, **self.parameters)["predictions"]
        return self


def _by_class(X: list[str], y: NDArray) -> list[list[str]]:
    return [[X[i] for i in np.flatnonzero(y == label)] for label in (1, -1)]
