"""A CUDA op is tried against its host twin before its first use."""

from collections import Counter
from types import SimpleNamespace

import numpy as np
import pytest
import torch

import torchsvm_ops
from tests.support.reference import blobs
from torchsvm import SVC, LogisticRegression
from torchsvm_ops import cards, cpu, host
from torchsvm_ops.cases import CASES
from torchsvm_ops.checked import CheckedOps

X, Y = blobs(300, classes=3)


def use(monkeypatch, **replaced):
    """Checked ops whose CUDA twins are the host's, but for these."""
    twins = SimpleNamespace(**{name: getattr(host, name) for name in CASES} | replaced)
    checked = CheckedOps(lambda: twins)
    monkeypatch.setattr(torchsvm_ops, "backend", {"cuda": checked, "cpu": cpu}.get)
    return checked


def assert_fits_rightly():
    scores = SVC(device="cuda", tol=1e-6).fit(X, Y).decision_function(X)
    np.testing.assert_allclose(scores, SVC(device="cpu", tol=1e-6).fit(X, Y).decision_function(X), atol=1e-5)


@pytest.mark.gpu_check
@pytest.mark.parametrize("name", CASES)
def test_every_triton_op_passes_its_check(name):
    pytest.importorskip("triton")
    if name == "half_product" and not torch.cuda.is_available():
        pytest.skip("only cuBLAS sums float16 products in float32")
    device = torch.device("cuda:0" if torch.cuda.is_available() else "cpu")
    assert CheckedOps().fault(name, device, CASES[name].usual_build) is None


@pytest.mark.parametrize("name", CASES)
def test_every_check_notices_an_op_that_does_nothing(name):
    def idle(*arguments):
        result = getattr(host, name)(*(value.clone() if torch.is_tensor(value) else value for value in arguments))
        return None if result is None else torch.zeros_like(result)

    checked = CheckedOps(lambda: SimpleNamespace(**{name: idle}))
    with pytest.warns(RuntimeWarning, match=f"{name} gives wrong answers"):
        assert checked.fault(name, torch.device("cpu"), CASES[name].usual_build)


def test_an_op_that_disagrees_is_replaced_with_one_warning(pose, monkeypatch):
    def slightly_wrong(out, targets, rows, slots, weights, columns):
        host.add_rows(out, targets, rows, slots, weights * 1.001, columns)

    use(monkeypatch, add_rows=slightly_wrong)
    with pytest.warns(RuntimeWarning, match="add_rows gives wrong answers") as caught:
        assert_fits_rightly()
    assert len(caught) == 1


def test_with_no_c_compiler_there_is_one_warning_and_every_fit_runs(pose, monkeypatch):
    def unbuildable(*arguments):
        raise RuntimeError("Failed to find C compiler. Please specify via CC environment variable.")

    use(monkeypatch, **dict.fromkeys(CASES, unbuildable))
    with pytest.warns(RuntimeWarning, match="does not build or run here.*C compiler") as caught:  # noqa: PT031
        assert_fits_rightly()
        lasso = LogisticRegression(l1_ratio=1, tol=1e-7, device="cuda").fit(X, Y)
        faults = torchsvm_ops.check_all(torch.device("cuda:0"))
    assert len(caught) == 1
    assert all(faults.values())
    assert torchsvm_ops.tensor_core_passes(torch.device("cuda:0")) == ()
    expected = LogisticRegression(l1_ratio=1, tol=1e-7, device="cpu").fit(X, Y)
    np.testing.assert_allclose(lasso.coef_, expected.coef_, atol=1e-4)


def test_a_build_is_checked_once(pose, monkeypatch):
    sizes = Counter()

    def counted(blocks, *rest):
        sizes[blocks.shape[1]] += 1
        return host.smo(blocks, *rest)

    use(monkeypatch, smo=counted)
    for _ in range(3):
        SVC(device="cuda").fit(X, Y)
    assert sizes[509] == 1  # The check's own size, for the build that takes 200 variables.
    assert sizes[200] >= 3


@pytest.mark.parametrize(
    ("capability", "passes", "in_triton"),
    [
        ((6, 1), (), False),
        ((7, 5), (1, 3), False),
        ((8, 0), (1, 3), True),
        ((8, 9), (1,), True),
        ((9, 0), (1, 3), True),
    ],
)
def test_each_card_uses_the_passes_that_it_gains_by(capability, passes, in_triton, monkeypatch):
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda device: capability)
    checked = use(monkeypatch)
    assert checked.tensor_core_passes(torch.device("cpu")) == passes
    assert checked.can_compute_rows(torch.zeros(1, 1, 16, dtype=torch.float16), True) == in_triton
    assert cards.triton_uses_tensor_cores(torch.device("cpu")) == in_triton
