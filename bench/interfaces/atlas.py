"""The commands on an h5ad file that they stream, beside a script that loads it."""

from functools import cache, partial
from typing import Any

import joblib
import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, Normalizer
from sklearn.svm import LinearSVC

from bench.interfaces.case import OURS, Calls, Case
from bench.interfaces.commands import Actions, ours
from torchsvm.datasets import TrainTest, make_cells

_ON_CELLS = {
    "train": "train.h5ad --genes all -C 1 -o model",
    "predict": "model test.h5ad -o out.h5ad",
    "validate": "model test.h5ad",
}


@cache
def cells(size: str) -> TrainTest:
    X, y, X_test, y_test = make_cells(20_000, 4000, 9, n_test=20_000, seed=9)
    counts, test_counts = (sparse.csr_matrix(part.expm1().rint(), dtype=np.float32) for part in (X, X_test))
    return TrainTest(counts, y, test_counts, y_test)


def write_cells(data: TrainTest) -> None:
    import anndata

    genes = pd.DataFrame(index=[f"G{gene}" for gene in range(data.X.shape[1])])
    for name, X, y in (("train", data.X, data.y), ("test", data.X_test, data.y_test)):
        obs = pd.DataFrame({"label": pd.Categorical(y)}, [f"{name}{cell}" for cell in range(len(y))])
        anndata.AnnData(X, obs, genes).write_h5ad(f"{name}.h5ad")


def cell_scripts(data: TrainTest) -> Actions:
    import anndata

    def train() -> None:
        reference = anndata.read_h5ad("train.h5ad")
        model = make_pipeline(Normalizer("l1"), FunctionTransformer(_logged), LinearSVC(C=0.01))
        joblib.dump(model.fit(reference.X, reference.obs["label"]), "model")

    def predict() -> None:
        new = anndata.read_h5ad("test.h5ad")
        new.obs["prediction"] = joblib.load("model").predict(new.X)
        new.write_h5ad("out.h5ad")

    def validate() -> float:
        new = anndata.read_h5ad("test.h5ad")
        return joblib.load("model").score(new.X, new.obs["label"])

    write_cells(data)
    yield "train", train
    yield "predict", predict
    yield "validate", validate


def _logged(shares: Any) -> Any:
    return (500 * shares).log1p()


_CONTENDERS: dict[str, Calls] = {OURS: partial(ours, write_cells, _ON_CELLS), "scikit-learn": cell_scripts}
CASES = [Case("Commands on cells", _CONTENDERS, cells, ("tall",), ("command line",))]
