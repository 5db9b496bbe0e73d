"""One class, in one file, saves, is searched, and runs from the commands."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn import svm
from sklearn.metrics.pairwise import euclidean_distances
from typer.testing import CliRunner

import torchsvm
from tests.support.reference import blobs
from torchsvm import SVC, ExpressionClassifier, load, save, saved_as
from torchsvm.cli import app
from torchsvm.kernels import RBF, Exponential, Linear, Spectrum
from torchsvm.kernels.vectors import DistanceKernel

X, Y = blobs(60, 6, 3, spread=2)


@saved_as("Cauchy")
class Cauchy(DistanceKernel):
    width: float = 1.0

    def profile(self, squared_distance):
        return 1 / (1 + squared_distance / self.width**2)


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_a_named_kernel_goes_by_its_name_and_saves():
    model = SVC(kernel="cauchy", tol=1e-8).fit(X, Y)
    K = 1 / (1 + euclidean_distances(X, squared=True))
    expected = svm.SVC(kernel="precomputed", tol=1e-8).fit(K, Y).decision_function(K)
    save(model, "model.tsvm")
    np.testing.assert_allclose(load("model.tsvm").decision_function(X), expected, atol=1e-5)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    ("option", "kernel"),
    [("cauchy:width=0.5", Cauchy(0.5)), ("Exponential", Exponential()), ("rbf:sigma=2", RBF(sigma=2))],
)
def test_the_commands_take_any_vector_kernel(option, kernel):
    pytest.importorskip("anndata")
    table = pd.DataFrame(X).add_prefix("g")
    table.assign(label=Y).to_csv("data.tsv", sep="\t", index_label="sample")
    for line in (f"train data.tsv --kernel {option} -o model.tsvm", "predict model.tsvm data.tsv --json"):
        outcome = CliRunner().invoke(app, line.split(), catch_exceptions=False)
    expected = ExpressionClassifier(kernel=kernel).fit(table, Y).predict_proba(table)[:, 0]
    np.testing.assert_allclose([row["p(0)"] for row in json.loads(outcome.stdout)], expected, atol=1e-4)


def test_an_expression_model_takes_a_kernel_of_several_parts():
    model = ExpressionClassifier(kernel=RBF() + Linear().normalized(), C=10).fit(X, Y)
    assert model.score(X, Y) > 0.9
    assert len(model.explain(X[:2], top=3)) == 6
    linear, by_name = (ExpressionClassifier(kernel=own).fit(X, Y) for own in (Linear(), "linear"))
    np.testing.assert_allclose(linear.predict_proba(X), by_name.predict_proba(X))


@pytest.mark.parametrize("kernel", [Spectrum(), "precomputed", RBF().on([0, 1]), "wavelet"], ids=str)
def test_an_expression_model_refuses_any_other(kernel):
    with pytest.raises(ValueError, match="'kernel' parameter"):
        ExpressionClassifier(kernel=kernel).fit(X, Y)


def test_a_name_is_neither_inherited_nor_taken_twice():
    class Wider(Cauchy):
        pass

    with pytest.raises(ValueError, match="holds a Wider"):
        save(Wider(), "kernel.tsvm")
    with pytest.raises(ValueError, match=r"'rbf' belongs to torchsvm\.kernels\.vectors\.RBF"):
        saved_as("rbf")(Wider)


def test_what_a_kernel_learns_has_to_be_declared():
    @saved_as("Learning")
    class Learning(Cauchy):
        spread = 1.0

        def adapted(self, samples):
            kernel = super().adapted(samples)
            kernel.spread = samples.features.variance
            return kernel

    with pytest.raises(ValueError, match=r"Learning has the attribute 'spread'.*_saved_state"):
        save(SVC(kernel=Learning()).fit(X, Y), "model.tsvm")

    @saved_as("Declaring")
    class Declaring(Learning):
        _saved_state = ("spread",)

    save(SVC(kernel=Declaring()).fit(X, Y), "model.tsvm")
    assert load("model.tsvm").kernel_.spread == pytest.approx(X.var())


def test_a_subclass_of_linear_with_its_own_profile_is_no_longer_linear():
    class Squared(Linear):
        def profile(self, dot):
            return dot.square_()

    model = SVC(kernel=Squared(), tol=1e-8).fit(X, Y)
    expected = svm.SVC(kernel="poly", degree=2, gamma=1, tol=1e-8).fit(X, Y).decision_function(X)
    np.testing.assert_allclose(model.decision_function(X), expected, atol=1e-3)
    assert not hasattr(model, "coef_")


def test_every_public_estimator_and_kernel_has_a_name():
    public = [getattr(module, name) for module in (torchsvm, torchsvm.kernels) for name in module.__all__]
    estimators = [kind for kind in public if isinstance(kind, type) and hasattr(kind, "get_params")]
    assert {kind.__name__ for kind in estimators if "_saved_name" not in vars(kind)} == {"Function", "Kernel"}
