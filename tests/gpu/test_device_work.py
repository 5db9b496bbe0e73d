"""Holds what a job asks of a GPU, so that a slow design shows without one. `bench.device_work` has larger sizes."""

from functools import partial

import numpy as np
import pytest
import torch
from scipy import sparse

from bench.device_work.jobs import JOBS, Job, cell_counts, cells, share_of_k, svc
from bench.device_work.meter import measure
from bench.large import gaussians
from bench.posing import PosingBackend
from torchsvm import ExpressionClassifier, LogisticRegression
from torchsvm.datasets import make_expression
from torchsvm.expression import preparation
from torchsvm.kernels import RBF, Sigmoid

pytestmark = pytest.mark.skipif(torch.cuda.is_available(), reason="CPU tensors pose only where there is no GPU")


def test_the_meter_counts_what_is_plain_to_see():
    def job():
        values = torch.ones(1000, dtype=torch.float64).to("cuda")
        return (values[:500] + values[500:]).exp_().cpu()

    work, _ = measure(job)
    assert (work.launches, work.synchronisations) == (2, 2)
    assert (work.bus_bytes, work.device_bytes) == (8 * 1500, 8 * 2500)


def test_a_small_cache_costs_few_rounds_entries_and_bytes(monkeypatch):
    """A quarter of the benchmark's samples. The op's limit is cut likewise, so the free variables overflow it."""
    monkeypatch.setattr(PosingBackend, "LARGEST_BLOCK", 1024)
    counts = Job("", partial(gaussians, 25_000, 50), svc(cache_size=share_of_k(25_000, 0.108))).counts()
    assert counts["rounds"] < 45
    assert counts["entries_a_needed_one"] < 1.75  # The working sets' blocks weigh more at this size.
    assert counts["bytes_an_entry"] < 20


@pytest.mark.parametrize(
    ("kernel", "class_counts", "limit"),
    [(RBF(), (6, 24), 4000), (RBF() + Sigmoid(1e-4), (24, 48), 15_000)],
    ids=["one op", "tiles"],
)
def test_a_caches_launches_do_not_grow_with_the_classes(kernel, class_counts, limit):
    """The pairs grow fourfold or more. A composite kernel launches for each of the small cache's tiles."""
    few, many = (
        Job("", partial(make_expression, 4000, 60, n_classes), svc(kernel=kernel, C=10, cache_size=40)).counts()
        for n_classes in class_counts
    )
    assert many["launches"] < min(1.3 * few["launches"], limit)


def test_sparse_products_have_short_runs_and_the_data_goes_up_once(monkeypatch):
    monkeypatch.setattr(sparse.csr_matrix, "tocsc", lambda *_: pytest.fail("it was transposed on the host"))
    X, y, *_ = cells(20_000)
    work, _ = measure(lambda: LogisticRegression(device="cuda").fit(X, y))
    assert 0 < work.longest_serial_run < 1024
    assert work.bus_bytes < 1.1 * (X.data.nbytes + X.indices.nbytes)


def test_an_atlas_goes_up_once_and_is_tuned_where_it_is(monkeypatch):
    monkeypatch.setattr(preparation, "MOST_SAMPLES", 600)
    X, y, *_ = cell_counts(3000, 150)
    X = sparse.csr_array(X.toarray() + (np.random.default_rng(0).random(X.shape) < 0.5), dtype=np.float32)
    model = ExpressionClassifier(device="cuda", n_genes=40)
    work, _ = measure(lambda: model.fit(X, y))
    assert model.device_ == "cuda"
    assert 1 < work.bus_bytes / (X.data.nbytes + X.indices.nbytes) < 1.5
    expected = ExpressionClassifier(device="cpu", n_genes=40).fit(X, y)
    np.testing.assert_allclose(model.predict_proba(X), expected.predict_proba(X), atol=5e-3)


@pytest.mark.parametrize("job", [job for job in JOBS if job.name in ("predict", "lasso")], ids=lambda job: job.name)
def test_a_job_stays_within_its_limits(job):
    counts = job.counts()
    assert job.misses(counts) == []
    assert counts["longest_serial_run"] == 0  # All its sums are matrix products.


def test_the_lassos_weights_are_the_cpus():
    X, y, *_ = make_expression(300, 1500, 5)
    on_gpu, on_cpu = (LogisticRegression(l1_ratio=0.1, tol=1e-8, device=own) for own in ("cuda", "cpu"))
    measure(lambda: on_gpu.fit(X, y))
    assert np.count_nonzero(on_cpu.fit(X, y).coef_) > 1024  # More than one block.
    np.testing.assert_allclose(on_gpu.coef_, on_cpu.coef_, atol=1e-5)
