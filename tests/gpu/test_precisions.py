"""The ladder of precisions. With no GPU the tensor cores' rounding is emulated: float16 operands, float32 sums."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch
from sklearn.metrics.pairwise import pairwise_kernels, rbf_kernel

from tests.support.reference import binary_gap, blobs
from torchsvm import SVC, GridSearchCV, KernelLogisticRegression
from torchsvm.datasets import make_expression
from torchsvm.features import Samples
from torchsvm.gram import Demand, Precision, bind
from torchsvm.kernels import RBF, Linear
from torchsvm.runtime import thresholds
from torchsvm.solvers import driver
from torchsvm_ops import cpu

WIDE = make_expression(700, 3000, 2)[:2]
NARROW = blobs(3000, 100, dtype=np.float32)


@pytest.fixture
def used(monkeypatch):
    """The precisions that were solved in, with the tensor cores open to jobs of any size."""
    precisions, solve = [], driver._Batcher._solve
    monkeypatch.setattr(thresholds, "LEAST_WORK_FOR_TENSOR_CORES", 0)
    monkeypatch.setattr(
        driver._Batcher, "_solve", lambda run, gram, *rest: precisions.append(gram.precision) or solve(run, gram, *rest)
    )
    return precisions


def assert_gap_is_true(model, X, y):
    exact = X.astype(float)
    gap = binary_gap(
        model, pairwise_kernels(exact, metric=model.kernel, filter_params=True, **model.kernel_.get_params()), y
    )
    gap = max(gap, 0)
    assert gap <= model.tol
    assert model.kkt_gap_ <= model.tol
    assert model.kkt_gap_ == pytest.approx(gap, abs=model.tol / 4)
    return gap


@pytest.mark.parametrize("cache_size", [None, 1])
@pytest.mark.parametrize(
    ("data", "options", "passes", "expected"),
    [
        (WIDE, {"C": 0.3}, (1, 3), Precision.ONE_PASS),
        (WIDE, {"C": 10, "tol": 1e-4}, (1, 3), Precision.THREE_PASSES),
        (NARROW, {"C": 10}, (1, 3), Precision.THREE_PASSES),
        (NARROW, {"C": 10}, (1,), Precision.FLOAT32),
        (NARROW, {"kernel": "poly", "coef0": 1}, (1, 3), Precision.THREE_PASSES),
        (NARROW, {"C": 3000, "gamma": 1e-5}, (1, 3), Precision.FLOAT64),
    ],
)
def test_a_fit_ends_on_the_lowest_step_that_keeps_its_gap_true(data, options, passes, expected, cache_size, used, pose):
    pose.passes = passes
    model = SVC(device="cuda", cache_size=cache_size and len(data[1]) ** 2 / 4e5, **options).fit(*data)
    assert used[-1] is expected
    gap = assert_gap_is_true(model, *data)
    assert gap <= model.kkt_gap_ or not expected.is_on_tensor_cores


@pytest.mark.parametrize("cache_size", [None, 20])
@pytest.mark.parametrize(("data", "C"), [(WIDE, 0.3), (WIDE, 10), (NARROW, 0.01), (NARROW, 10)])
def test_the_gap_is_true_on_any_device(data, C, cache_size, used, device):
    assert_gap_is_true(SVC(C=C, cache_size=cache_size, device=device).fit(*data), *data)


@pytest.mark.parametrize("factor", [1e-12, 1e12])
def test_float16s_range_does_not_limit_the_data(factor, used, pose):
    X, y = WIDE[0] * np.float32(factor), WIDE[1]
    assert_gap_is_true(SVC(C=0.3, device="cuda").fit(X, y), X, y)
    assert used[-1] is Precision.ONE_PASS


def test_errors_that_add_up_are_caught_by_the_audit(used, pose):
    """Tensor cores cut their sums short, and so shrink them. Each entry's error is small, but they do not cancel."""
    pose.passes = (3,)
    pose.ops = SimpleNamespace(**vars(cpu) | {"half_product": lambda *both: cpu.half_product(*both) * (1 - 3e-5)})
    X, y = blobs(6000, 20, dtype=np.float32)
    model = SVC(C=0.02, gamma=0.05, tol=1e-4, device="cuda").fit(X, y)
    assert used[0] is Precision.THREE_PASSES
    assert used[-1] is Precision.FLOAT32
    assert_gap_is_true(model, X, y)


class CoarseRBF(RBF):
    """Its float32 values are a thousand times worse than its estimate says."""

    def tile(self, left, right):
        values = super().tile(left, right)
        return values if values.dtype == torch.float64 else values.half().float()


def test_rounding_that_the_kernel_does_not_expect_is_measured(used, device):
    X, y = NARROW
    model = SVC(kernel=CoarseRBF(0.01), C=10, device=device).fit(X, y)
    assert used[-1] is Precision.FLOAT64
    assert binary_gap(model, rbf_kernel(X.astype(float), gamma=0.01), y) <= model.tol


@pytest.mark.parametrize("precision", [Precision.ONE_PASS, Precision.THREE_PASSES, Precision.FLOAT32])
@pytest.mark.parametrize("kernel", [RBF(), Linear(), RBF() * Linear().on(slice(9))], ids=repr)
def test_the_measured_rounding_is_that_of_a_gradient(kernel, precision):
    samples = Samples.of(blobs(1500, 200, dtype=np.float32)[0], numeric=True)
    rough, exact = (
        bind(kernel.adapted(samples), samples, own, Demand(np.array([1500])), None, factored=False)
        for own in (precision, Precision.FLOAT64)
    )
    coef = torch.from_numpy(np.random.default_rng(0).normal(size=1500))
    errors = (rough.matrix.double() - exact.matrix) @ coef
    assert rough.precision is precision
    assert 0.5 < rough.rounding * coef.norm() / (errors.max() - errors.min()) < 4


def test_searches_and_logistic_models_take_three_passes(used, pose):
    X, y = WIDE
    grid = {"C": [0.1, 10], "gamma": [1e-4, 3e-4]}
    found = GridSearchCV(SVC(device="cuda"), grid, cv=3, refit=False).fit(X, y).cv_results_["mean_test_score"]
    assert set(used) == {Precision.THREE_PASSES}
    expected = GridSearchCV(SVC(device="cpu", tol=1e-6), grid, cv=3).fit(X, y).cv_results_["mean_test_score"]
    np.testing.assert_allclose(found, expected, atol=0.002)
    on_gpu, on_cpu = (KernelLogisticRegression(device=own).fit(X, y).predict_proba(X) for own in ("cuda", "cpu"))
    np.testing.assert_allclose(on_gpu, on_cpu, atol=1e-4)
