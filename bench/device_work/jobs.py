"""The GPU jobs, scaled down, and the counts that they have to stay under."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

import torchsvm
from bench.device_work.meter import measure
from bench.large import gaussians
from torchsvm.datasets import TrainTest, make_cells, make_expression, make_sequences
from torchsvm.kernels import GappedKmer

_SHARE_OF_K_ON_AN_H100 = 0.027  # What its cache holds of 500,000 samples' kernel matrix.


@dataclass(frozen=True)
class Job:
    name: str
    load: Callable[[], TrainTest]
    model: Callable[[], Any]
    limits: dict[str, float] = field(default_factory=dict)
    action: str = "fit"  # Or a method to call on the test samples.

    def counts(self) -> dict[str, Any]:
        data = self.load()
        model = self.model()
        if self.action == "fit":
            work, _ = measure(partial(model.fit, data.X, data.y))
        else:
            model.set_params(device="cpu").fit(data.X, data.y).set_params(device="cuda")
            work, _ = measure(partial(getattr(model, self.action), data.X_test))
        counts = asdict(work) | {"bytes_an_entry": work.bytes_an_entry}
        if sparse.issparse(data.X):
            counts["bus_bytes_a_byte"] = work.bus_bytes / (data.X.data.nbytes + data.X.indices.nbytes)
        if self.action == "fit" and work.kernel_entries and hasattr(model, "support_"):
            counts["entries_a_needed_one"] = work.kernel_entries / (len(data.y) * len(model.support_))
        return counts

    def misses(self, counts: dict[str, Any]) -> list[str]:
        return [name for name, limit in self.limits.items() if not counts[name] < limit]


def cells(n_cells: int) -> TrainTest:
    """With a gene that every cell expresses, as real cells have."""
    data = make_cells(n_cells, 2000, 8)
    return data._replace(X=sparse.hstack([data.X, np.ones((n_cells, 1))], format="csr", dtype=np.float32))


def cell_counts(n_cells: int, n_genes: int) -> TrainTest:
    """Whole numbers, as they are measured."""
    data = make_cells(n_cells, n_genes, 8)
    return data._replace(X=data.X.expm1().rint().astype(np.float32))


def svc(**parameters: Any) -> Callable[[], Any]:
    return partial(torchsvm.SVC, device="cuda", **parameters)


def share_of_k(n_samples: int, share: float = _SHARE_OF_K_ON_AN_H100) -> float:
    """In megabytes of float32."""
    return share * 4 * n_samples**2 / 2**20


def search() -> Any:
    return torchsvm.GridSearchCV(torchsvm.SVC(device="cuda", gamma="auto"), {"C": np.logspace(-3, 3, 10)}, cv=5)


JOBS = [
    Job(
        "gaussians",
        partial(gaussians, 100_000, 50),
        svc(cache_size=share_of_k(100_000)),
        {"rounds": 90, "entries_a_needed_one": 1.6, "bytes_an_entry": 16},
    ),
    Job("classes-cached", partial(make_expression, 16_000, 1500, 24), svc(C=10, cache_size=500), {"launches": 4000}),
    Job("classes-stored", partial(make_expression, 12_000, 784, 10), svc(C=10), {"launches": 2500}),
    Job("expression", partial(make_expression, 2700, 17_000, 30), svc(C=10), {"launches": 1500}),
    Job("predict", partial(make_expression, 6000, 784, 10, n_test=6000), svc(C=10), {"launches": 200}, "predict"),
    Job("search", partial(make_expression, 3000, 1000, 2), search),
    Job("strings", partial(make_sequences, 4000, 300), svc(kernel=GappedKmer())),
    Job(
        "logistic-cells",
        partial(cells, 20_000),
        partial(torchsvm.LogisticRegression, device="cuda"),
        {"longest_serial_run": 1024},
    ),
    Job(
        "atlas",
        partial(cell_counts, 40_000, 4000),
        partial(torchsvm.ExpressionClassifier, device="cuda"),
        {"bus_bytes_a_byte": 1.3},
    ),
    Job(
        "lasso",
        partial(make_expression, 2000, 5000, 4),
        partial(torchsvm.LogisticRegression, C=0.1, l1_ratio=1, device="cuda"),
        {"bus_bytes": 1.1 * 2000 * 5000 * 4},
    ),
]
