"""A pytest plugin that runs scikit-learn's own tests against torchsvm's classes."""

import inspect
import re

import pytest
import sklearn.kernel_ridge
import sklearn.linear_model
import sklearn.linear_model._logistic
import sklearn.svm

import torchsvm
from tests.upstream.known_failures import KNOWN_FAILURES

# Tests of scikit-learn's internals, and of what torchsvm has no counterpart to.
NOT_OF_OUR_CLASSES = re.compile(
    r"LogisticRegressionCV|_logistic_regression_path|_log_reg_scoring_path|array_api|[cC]allback"
)

for name in ("SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM", "LinearSVC", "LinearSVR"):
    setattr(sklearn.svm, name, getattr(torchsvm, name))
sklearn.kernel_ridge.KernelRidge = torchsvm.KernelRidge
sklearn.linear_model.LogisticRegression = torchsvm.LogisticRegression
sklearn.linear_model._logistic.LogisticRegression = torchsvm.LogisticRegression


def pytest_collection_modifyitems(config, items):
    left_out = [item for item in items if NOT_OF_OUR_CLASSES.search(inspect.getsource(item.function))]
    config.hook.pytest_deselected(items=left_out)
    items[:] = [item for item in items if item not in left_out]


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    """A known failure has to fail in its own way, so that the list hides nothing else."""
    try:
        return (yield)
    except (Exception, pytest.fail.Exception) as error:
        for reason, tests, symptom in KNOWN_FAILURES:
            if item.originalname in tests.split() and re.search(symptom, str(error)):
                pytest.xfail(reason)
        raise
