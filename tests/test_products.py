import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from sklearn.metrics.pairwise import rbf_kernel
from threadpoolctl import threadpool_info, threadpool_limits

from torchsvm.kernels import RBF
from torchsvm.runtime import products
from torchsvm_ops import workers

pytestmark = pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="this torch has no oneDNN")


@pytest.fixture(params=["openblas", "onednn", "torch"])
def route(request, monkeypatch):
    monkeypatch.setattr(products, "is_mkl_slow", lambda: request.param != "torch")
    monkeypatch.setattr(products, "_openblas_has_avx512", lambda: request.param == "openblas")


@pytest.fixture(autouse=True)
def small_counts_as_large(monkeypatch):
    monkeypatch.setattr(products, "LEAST_WORK", 0)
    monkeypatch.setattr(products, "LEAST_WORK_TO_SHARE", 0)
    monkeypatch.setattr(products, "LEAST_WORK_FOR_WORKERS", 0)
    before = torch.get_num_threads()
    torch.set_num_threads(3)
    yield
    torch.set_num_threads(before)


def normal(*shape, dtype=torch.float32):
    return torch.from_numpy(np.random.default_rng(shape).normal(size=shape)).to(dtype)


def assert_is_product(found, left, right):
    expected = np.einsum("ik,kj->ij", left.double().numpy(), right.double().numpy())
    assert found.dtype == left.dtype
    assert found.is_contiguous()
    np.testing.assert_allclose(found, expected, rtol=0, atol=300 * torch.finfo(left.dtype).eps)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize(("n_rows", "n_columns"), [(63, 9), (64, 16), (65, 17), (128, 9), (1030, 270)])
def test_product_in_every_layout(n_rows, n_columns, dtype, route):
    lefts = [normal(n_rows, 20, dtype=dtype), normal(20, n_rows, dtype=dtype).T]
    rights = [normal(20, n_columns, dtype=dtype), normal(n_columns, 40, dtype=dtype).T[::2]]
    for left in lefts:
        for right in rights:
            with workers.sharing():
                assert_is_product(products.product(left, right), left, right)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_symmetric_product(dtype, route):
    matrix = normal(530, 20, dtype=dtype)
    assert_is_product(products.symmetric_product(matrix), matrix, matrix.T)


@pytest.mark.parametrize("route", ["openblas", "onednn"], indirect=True)
def test_product_ignores_the_callers_precision(route):
    left = normal(128, 32)
    right = normal(32, 48)
    torch.set_float32_matmul_precision("medium")
    try:
        with torch.autocast("cpu"):
            found = products.product(left, right)
    finally:
        torch.set_float32_matmul_precision("highest")
    assert_is_product(found, left, right)


def test_product_passes_gradients_on(route):
    left = normal(64, 16).requires_grad_()
    products.product(left, torch.ones(16, 16)).sum().backward()
    assert (left.grad == 16).all()


@pytest.mark.parametrize("route", ["onednn"], indirect=True)
def test_onednn_meets_few_shapes(monkeypatch, route):
    shapes = set()

    def record(left, weights, *rest):
        shapes.add((len(left), len(weights)))
        return left @ weights.T

    monkeypatch.setattr(torch.ops.mkldnn._linear_pointwise, "default", record)
    for extra in range(60):
        products.product(torch.ones(130 + extra, 16), torch.ones(16, 17 + extra % 15))
    assert shapes <= {(64, 32), (128, 32)}
    assert shapes


def test_threads_are_left_as_they_were(route):
    before = threadpool_info(), torch.__config__.parallel_info()
    products.product(normal(2100, 16, dtype=torch.float64), normal(16, 16, dtype=torch.float64))
    seen_by_new_thread = []
    with workers.sharing():
        thread = threading.Thread(target=lambda: seen_by_new_thread.append(torch.get_num_threads()))
        thread.start()
        thread.join()
    assert seen_by_new_thread == [3]
    assert (threadpool_info(), torch.__config__.parallel_info()) == before


def test_a_worker_that_is_held_up_leaves_the_tasks_to_the_others():
    all_others_done = threading.Event()
    threads_by_task = {}

    def work(task):
        if task == 0:
            assert all_others_done.wait(30)
        threads_by_task[task] = torch.get_num_threads()
        if len(threads_by_task) == 19:
            all_others_done.set()

    with workers.sharing():
        workers.share(work, range(20))
    assert threads_by_task == dict.fromkeys(range(20), 1)


def test_workers_can_write_to_tensors_of_inference_mode():
    both_started = threading.Barrier(2, timeout=30)

    def work(part):
        both_started.wait()
        part.add_(1)

    with torch.inference_mode(), workers.sharing():
        values = torch.zeros(2, 3)
        workers.share(work, values)
    assert (values == 1).all()


def test_an_error_in_a_worker_reaches_the_caller():
    both_started = threading.Barrier(2, timeout=30)

    def work(task):
        both_started.wait()
        if threading.current_thread() is not threading.main_thread():
            raise KeyError(task)

    with pytest.raises(KeyError), workers.sharing():
        workers.share(work, range(2))
    assert torch.get_num_threads() == 3


def test_the_order_of_the_tasks_changes_no_bit_of_a_kernel_matrix(monkeypatch):
    X = normal(500, 30).numpy()
    matrices = []
    for order in (list, lambda tasks: list(tasks)[::-1]):
        monkeypatch.setattr(workers, "share", lambda work, tasks, order=order: list(map(work, order(tasks))))
        matrices.append(RBF(0.02)(X, device="cpu"))
    np.testing.assert_array_equal(*matrices)
    np.testing.assert_allclose(matrices[0], rbf_kernel(X, gamma=0.02), atol=1e-5)


def test_numpy_gets_its_threads_back_when_another_thread_is_the_last_to_finish():
    with threadpool_limits(2, user_api="blas"):  # It only makes sure that there is something to restore.
        before = threadpool_info()
        first = products._OPENBLAS.on_one_thread()
        last = products._OPENBLAS.on_one_thread()
        with ThreadPoolExecutor(1) as other_thread:
            first.__enter__()
            other_thread.submit(last.__enter__).result()
            first.__exit__(None, None, None)
            assert {library["num_threads"] for library in products._openblas_libraries().info()} <= {1}
            other_thread.submit(last.__exit__, None, None, None).result()
        assert threadpool_info() == before
