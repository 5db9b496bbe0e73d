"""`help()` tells all about every public name, and its examples run."""

import doctest
import inspect
import re

import pytest

import torchsvm
from tests.files.released import cases
from torchsvm import datasets, kernels, nn
from torchsvm.evaluation.by_target import ByTarget
from torchsvm.evaluation.comparison import Comparison
from torchsvm.evaluation.results import Evaluation
from torchsvm.kernels.vectors import DistanceKernel, DotProductKernel

PUBLIC = {name: getattr(module, name) for module in (torchsvm, kernels, nn, datasets) for name in module.__all__}
PUBLIC |= {kind.__name__: kind for kind in (DistanceKernel, DotProductKernel, Evaluation, Comparison, ByTarget)}
del PUBLIC["kernels"], PUBLIC["nn"]
NOT_BUILT_BY_USERS = (Evaluation, Comparison, ByTarget)
ALGEBRA = ("__call__", "normalized", "on", "nystroem")


def entries(documented, section):
    """The names that a numpydoc section lists."""
    match = re.search(rf"^{section}\n-+\n(.*?)(?=^\w[\w ]*\n-+\n|\Z)", inspect.getdoc(documented), re.M | re.S)
    headings = re.findall(r"^(\S.*?) :", match[1], re.M) if match else []
    return {name.strip("* ") for heading in headings for name in heading.split(",")}


def public_methods():
    found = {getattr(kernels.Kernel, name) for name in ALGEBRA}
    for kind in PUBLIC.values():
        if inspect.isclass(kind) and not issubclass(kind, kernels.Kernel):
            members = inspect.getmembers(kind, inspect.isfunction)
            found |= {inspect.unwrap(method) for name, method in members if not name.startswith("_")}
    return sorted(
        (method for method in found if method.__module__.startswith("torchsvm")), key=lambda m: m.__qualname__
    )


def assert_examples_run(documented):
    examples = doctest.DocTestParser().get_doctest(inspect.getdoc(documented), {"__name__": __name__}, "", None, 0)
    said = []
    outcome = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE).run(
        examples, out=said.append
    )
    assert not outcome.failed, "".join(said)
    return outcome.attempted


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("name", PUBLIC)
def test_a_public_name_lists_its_parameters_and_has_an_example_that_runs(name):
    documented = PUBLIC[name]
    assert documented.__doc__
    if documented not in NOT_BUILT_BY_USERS:
        assert entries(documented, "Parameters") == set(inspect.signature(documented).parameters)
    if "read" in name or name == "write_report":
        pytest.importorskip("anndata")
    assert assert_examples_run(documented)


@pytest.mark.parametrize("method", public_methods(), ids=lambda method: method.__qualname__)
def test_a_public_method_lists_its_parameters(method):
    assert method.__doc__
    assert entries(method, "Parameters") == set(inspect.signature(method).parameters) - {"self", "cls"}
    assert_examples_run(method)


@pytest.mark.parametrize("name", cases())
def test_every_fitted_attribute_is_listed(name):
    model, X, y = cases()[name]
    if type(model) in PUBLIC.values():
        fitted = {attribute for attribute in vars(model.fit(X, y)) if re.fullmatch(r"[^_].*_", attribute)}
        assert fitted <= entries(type(model), "Attributes")
