import re

import pytest

from tests.support.reference import run_python


@pytest.mark.parametrize(
    ("module", "least_passed"),
    [
        ("svm.tests.test_svm", 105),
        ("svm.tests.test_sparse", 150),
        ("linear_model.tests.test_logistic", 140),
        ("tests.test_kernel_ridge", 9),
    ],
)
def test_their_tests_pass_on_our_classes(module, least_passed, tmp_path):
    plugins = ("-p", "tests.upstream.swap_in", "-p", "no:cacheprovider")
    run = run_python("-m", "pytest", "-q", "--tb=short", *plugins, "--pyargs", f"sklearn.{module}", cwd=tmp_path)
    assert run.returncode == 0, run.stdout[-6000:]
    assert int(re.search(r"(\d+) passed", run.stdout)[1]) >= least_passed
