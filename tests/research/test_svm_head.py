import copy

import numpy as np
import pytest
import torch
from sklearn import svm
from sklearn.multiclass import OneVsRestClassifier
from torch.autograd import gradcheck, gradgradcheck
from torch.nn import Parameter
from torch.nn.utils import parametrize

from torchsvm import SVC
from torchsvm.kernels import RBF, Exponential, Function, Linear, Polynomial, Sigmoid, Spectrum
from torchsvm.kernels.base import Affine
from torchsvm.kernels.vectors import DistanceKernel
from torchsvm.nn import SVMHead


class Cauchy(DistanceKernel):
    width: float = 1.0

    def profile(self, squared_distance):
        return 1 / (1 + squared_distance / self.width**2)


def tasks(n_tasks=2, n=9, width=3, classes=3, seed=0):
    random = torch.Generator().manual_seed(seed)
    labels = torch.stack([torch.randperm(n, generator=random) % classes for _ in range(n_tasks)])
    support = torch.randn(n_tasks, n, width, generator=random, dtype=torch.float64) + 0.5 * labels[..., None]
    query = torch.randn(n_tasks, 2, width, generator=random, dtype=torch.float64)
    return support.requires_grad_(), labels, query.requires_grad_()


def number(value):
    return torch.tensor(value, dtype=torch.float64, requires_grad=True)


@pytest.mark.parametrize("kernel", ["linear", "rbf", "poly"])
@pytest.mark.parametrize("C", [0.01, 10])
def test_the_scores_are_scikit_learns_one_against_the_rest(kernel, C):
    support, labels, query = tasks(n=17, width=5, classes=4)
    scores = SVMHead(C, kernel)(support, labels, query).detach()
    for X, y, new, found in zip(support.detach(), labels, query.detach(), scores, strict=True):
        reference = OneVsRestClassifier(svm.SVC(C=C, kernel=kernel, tol=1e-9)).fit(X.numpy(), y.numpy())
        np.testing.assert_allclose(found, reference.decision_function(new.numpy()), atol=2e-4)


@pytest.mark.parametrize(
    "kernel",
    [
        Exponential(),
        RBF(sigma=2),
        Cauchy(2),
        (2 * RBF().on([0, 1]) + Polynomial(2, coef0=1) * Linear().on(2) ** 2).normalized(),
        Function(lambda A, B: (A @ B.T + 1) ** 2),
    ],
    ids=lambda kernel: type(kernel).__name__,
)
def test_the_scores_are_those_of_svc_with_padding_ignored(kernel, device):
    support, labels, query = (values.detach() for values in tasks())
    labels[0, :2] = -100
    support[0, :2] = torch.nan
    scores = SVMHead(2, kernel)(support.to(device), labels.to(device), query.to(device))
    assert scores.device.type == device
    for X, y, new, found in zip(support, labels, query, scores.cpu(), strict=True):
        model = SVC(C=2, kernel=kernel, multiclass="ovr", tol=1e-10, device="cpu").fit(X[y >= 0], y[y >= 0])
        np.testing.assert_allclose(found, model.decision_function(new), atol=1e-7)


@pytest.mark.parametrize(
    "build",
    [
        lambda value: Linear(),
        lambda value: RBF(),
        lambda value: RBF(gamma=value),
        lambda value: RBF(sigma=value),
        lambda value: Polynomial(2, gamma=value, coef0=value),
        lambda value: Sigmoid(gamma=value / 10, coef0=-value),
        lambda value: Exponential(gamma=value),
        lambda value: (Affine(Linear(), scale=value) + Cauchy(value)).normalized(),
        lambda value: Function(lambda A, B: (A @ B.T + value) ** 2),
    ],
    ids=["linear", "scale", "gamma", "sigma", "polynomial", "sigmoid", "exponential", "algebra", "function"],
)
def test_gradcheck(build):
    support, labels, query = tasks()

    def scores(support, query, C, value):
        return SVMHead(C, build(value))(support, labels, query)

    assert gradcheck(scores, (support, query, number([0.7, 3.0]), number(0.6)), atol=1e-7, rtol=1e-5, fast_mode=True)


def test_every_entry_of_the_first_and_second_derivatives():
    support, labels, query = tasks(n_tasks=1, n=7, width=2)

    def scores(support, C):
        return SVMHead(C, RBF(gamma=0.5))(support, labels, query)

    assert gradcheck(scores, (support, number(2.0)))
    assert gradgradcheck(scores, (support, number(2.0)), fast_mode=True)


def test_a_task_with_no_free_coefficient():
    support, labels, query = tasks(n=8, classes=2)
    model = SVC(C=0.01, kernel="linear", tol=1e-10).fit(support[0].detach(), labels[0])
    np.testing.assert_allclose(np.abs(model.dual_coef_), np.full((1, 8), 0.01))
    scores = SVMHead(0.01)(support, labels, query).detach()
    np.testing.assert_allclose(scores[0, :, 1], model.decision_function(query[0].detach()), atol=1e-9)
    np.testing.assert_allclose(scores[..., 0], -scores[..., 1], atol=1e-9)
    assert gradcheck(lambda X, C: SVMHead(C)(X, labels, query), (support, number(0.01)), fast_mode=True)


@pytest.mark.parametrize("kernel", [Linear(), RBF(gamma=0.3), Exponential(gamma=0.3)], ids=repr)
@pytest.mark.parametrize("jitter", [0, 1e-10])
def test_duplicates_share_the_gradient_of_one_sample_with_twice_the_cost(kernel, jitter):
    support, labels, query = tasks(n_tasks=6, width=6)
    [expected] = torch.autograd.grad(SVMHead(2, kernel)(support, labels, query).square().sum(), support)
    twice = torch.cat([support, support + jitter], 1)
    [found] = torch.autograd.grad(SVMHead(1, kernel)(twice, labels.repeat(1, 2), query).square().sum(), twice)
    np.testing.assert_allclose(found[:, :9] + found[:, 9:], expected, atol=1e-5)
    assert found.abs().max() < 3 * expected.abs().max()


@pytest.mark.parametrize("kernel", [Linear(), RBF(), Linear().normalized(), Sigmoid(gamma=2.0, coef0=1.0)], ids=repr)
def test_degenerate_tasks_have_finite_gradients(kernel):
    support, labels, query = tasks(n_tasks=5)
    with torch.no_grad():
        support[0] = 0
        support[1] = 3
        support[2] = support[2].round()
    labels[3] = 1
    C = number(1.0)
    scores = SVMHead(C, kernel, n_classes=4)(support, labels, query)
    assert all(part.isfinite().all() for part in torch.autograd.grad(scores.square().sum(), (support, query, C)))
    assert (scores[..., 3] == -1).all()


def test_gradients_are_the_same_on_any_device_and_under_autocast(device):
    def gradients(device, is_autocast):
        support, labels, query = tasks()
        C = number(2.0)
        gamma = number(0.4)
        head = SVMHead(C.to(device), RBF(gamma=gamma.to(device)))
        with torch.autocast("cpu", enabled=is_autocast):
            scores = head(support.float().to(device), labels.to(device), query.float().to(device))
        assert scores.dtype == torch.float32
        scores.square().sum().backward()
        return [leaf.grad.cpu() for leaf in (support, query, C, gamma)]

    for found, expected in zip(gradients(device, True), gradients("cpu", False), strict=True):
        np.testing.assert_allclose(found, expected, atol=1e-6)


def test_its_parameters_are_those_of_a_module():
    inputs = tasks()
    head = SVMHead(Parameter(torch.tensor(0.5)), RBF(gamma=Parameter(torch.tensor(0.25))) + Linear())
    assert list(dict(head.named_parameters())) == ["C", "kernel__k1__gamma"]
    assert "RBF(gamma=0.25)" in repr(head)
    with torch.inference_mode():
        expected = head(*inputs)

    other = copy.deepcopy(head).double()
    other.load_state_dict({"C": torch.tensor(2.0), "kernel__k1__gamma": torch.tensor(1.0)})
    torch.testing.assert_close(other(*inputs), SVMHead(2, RBF(gamma=1) + Linear())(*inputs))
    torch.testing.assert_close(head(*inputs), expected)

    parametrize.register_parametrization(head, "kernel__k1__gamma", torch.nn.Softplus())
    head(*inputs).square().sum().backward()
    assert all(parameter.grad != 0 for parameter in head.parameters())
    other.kernel = Linear()
    assert list(other.state_dict()) == ["C"]


def test_bad_input_is_refused():
    support, labels, query = tasks()
    spoilt = support.detach().clone()
    spoilt[1, 2, 0] = torch.nan
    refusals = {
        "For a single task": lambda: SVMHead()(support[0], labels[0], query[0]),
        "labels integers": lambda: SVMHead()(support, labels.double(), query),
        "from -1 to 1": lambda: SVMHead()(support, labels - 1, query),
        "from 0 to 1, and": lambda: SVMHead(n_classes=2)(support, labels, query),
        "only the label -100": lambda: SVMHead()(support, torch.full_like(labels, -100), query),
        "Count the classes from 0": lambda: SVMHead()(support, labels * 10**12, query),
        "Task 1": lambda: SVMHead()(spoilt, labels, query),
        "above 0": lambda: SVMHead(number(-1.0))(support, labels, query),
        "each of 2 tasks": lambda: SVMHead(torch.ones(3))(support, labels, query),
        "gamma=-1.0": lambda: SVMHead(kernel=RBF(gamma=number(-1.0)))(support, labels, query),
        "kernel on vectors": lambda: SVMHead(kernel=Spectrum(2)),
    }
    for message, call in refusals.items():
        with pytest.raises((ValueError, TypeError, MemoryError), match=message):
            call()


def test_a_linear_head_agrees_with_the_same_kernel_as_a_function_and_refuses_a_bad_query():
    support, labels, query = tasks()
    heads = [SVMHead(), SVMHead(kernel=Function(lambda A, B: A @ B.T))]
    found, expected = (
        torch.autograd.grad(head(support, labels, query).sin().sum(), (support, query)) for head in heads
    )
    torch.testing.assert_close(found, expected)
    with pytest.raises(ValueError, match="Task 1"):
        heads[0](support, labels, query.detach().index_fill(0, torch.tensor(1), torch.inf))
