import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from safetensors import safe_open
from safetensors.numpy import load_file, save_file
from scipy import sparse
from sklearn.base import clone
from sklearn.model_selection import StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from tests.files.released import answers, cases
from tests.support.reference import blobs
from torchsvm import SVC, ExpressionClassifier, GridSearchCV, SelectGenes, load, save
from torchsvm.kernels import RBF, Function, GappedKmer, Linear
from torchsvm.persist import file

pytestmark = pytest.mark.filterwarnings("ignore::torchsvm.estimators.base.warnings.UnusualSampleWarning")
X, Y = blobs(40, 6, 3)


@pytest.mark.parametrize("name", list(cases()))
def test_every_model_comes_back_whole(name, device):
    model, X, y = cases()[name]
    model.set_params(**{key: device for key in model.get_params() if key.endswith("device")}).fit(X, y)
    save(model, "model.tsvm")
    loaded = load("model.tsvm")
    assert repr(loaded) == repr(model)
    assert set(vars(loaded)) == set(vars(model))
    np.testing.assert_allclose(answers(loaded, X), answers(model, X), atol=1e-12)
    np.testing.assert_allclose(answers(clone(loaded).fit(X, y), X), answers(model, X), atol=1e-9)


@pytest.mark.parametrize(
    "kernel", [RBF(sigma=2).on(slice(3)) ** 2 + 1, Linear().on([0, 2]).normalized(), GappedKmer(9, 6, 2)], ids=repr
)
def test_a_kernel_on_its_own(kernel):
    save(kernel, "kernel.tsvm")
    assert repr(load("kernel.tsvm")) == repr(kernel)


def test_a_search_keeps_its_results_and_its_scorer():
    pipeline = make_pipeline(StandardScaler(), SelectGenes(3), SVC())
    search = GridSearchCV(
        pipeline, [{"svc__C": np.array([1, 5])}, {"svc__kernel": ["linear"]}], scoring="f1_macro", cv=StratifiedKFold(3)
    )
    save(search.fit(X, Y), "search.tsvm")
    pd.testing.assert_frame_equal(pd.DataFrame(load("search.tsvm").cv_results_), pd.DataFrame(search.cv_results_))
    assert load("search.tsvm").score(X, Y) == search.score(X, Y)


def test_a_model_from_a_gpu_loads_without_one():
    model = SVC().fit(torch.tensor(X), Y).set_params(device=torch.device("cuda", 63))
    save(model, "model.tsvm")
    np.testing.assert_array_equal(load("model.tsvm").predict(sparse.csr_array(X)), model.predict(X))


def test_a_linear_expression_model_holds_no_sample(study):
    X, y = study
    y.iloc[:3] = ["one", "two", "two"]
    save(ExpressionClassifier(n_genes="all").fit(X, y), "model.tsvm")
    arrays = load_file("model.tsvm")
    rows = np.concatenate([np.atleast_2d(array) for array in arrays.values() if array.shape[-1:] == (120,)])
    assert len(rows) < 20
    deviations = (X - X.mean()).to_numpy()
    assert (
        np.corrcoef(rows[np.ptp(rows, 1) > 5] - X.mean().to_numpy() + np.eye(120)[0], deviations)[:-36, -36:].max()
        < 0.9
    )
    assert not any(name.encode() in Path("model.tsvm").read_bytes() for name in X.index)


def test_code_is_refused_and_the_old_file_stays():
    Path("model.tsvm").write_text("old")
    with pytest.raises(ValueError, match=r"holds a Function.*stores no code"):
        save(SVC(kernel=Function(np.dot)), "model.tsvm")
    assert [path.read_text() for path in Path().iterdir()] == ["old"]


def rewritten(tree=None, **metadata):
    with safe_open("model.tsvm", "numpy") as stored:
        arrays, own = load_file("model.tsvm"), stored.metadata()
    if tree:
        arrays["tree"] = np.frombuffer(json.dumps(tree).encode(), np.uint8)
    save_file(arrays, "other.tsvm", own | {"crc32": file._checksum(arrays)} | metadata)
    return Path("other.tsvm").read_bytes()


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda whole: whole[:-20], "damaged or cut short"),
        (lambda whole: whole[:-900] + bytes([whole[-900] ^ 1]) + whole[-899:], "checksum"),
        (lambda whole: b"gene\ta\n", "not a torchsvm model file"),
        (lambda whole: rewritten(format="other"), "not a torchsvm model"),
        (lambda whole: rewritten(version="99"), "version 99, from a newer torchsvm"),
        (lambda whole: rewritten({"object": ["SVC", {"newer": 1}, {}]}), "'newer' in a SVC.*upgrade"),
        (lambda whole: rewritten({"object": ["SVC", {}, {"predict": 1}]}), "'predict' in a SVC"),
        (lambda whole: rewritten({"object": ["Popen", {}, {}]}), "something that no model does"),
    ],
)
def test_a_damaged_or_newer_file_is_named(damage, message):
    save(SVC().fit(X, Y), "model.tsvm")
    Path("bad.tsvm").write_bytes(damage(Path("model.tsvm").read_bytes()))
    with pytest.raises(ValueError, match=message):
        load("bad.tsvm")
