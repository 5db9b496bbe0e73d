"""New samples on another scale are converted where that is exact, and otherwise refused for the true reason."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.stats import rankdata, zscore

from tests.expression.simulated import FIXED, arrays, logged, reads
from torchsvm import ExpressionClassifier, load, save
from torchsvm.expression.logged_counts import unit_of
from torchsvm.expression.scales import recognise

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

COUNTS, LABELS = reads(60, seed=0)
NEW_COUNTS, NEW_LABELS = reads(20, seed=1)
LOGS = arrays(60, seed=0)[0]
NEW_LOGS = arrays(20, seed=1)[0]
FORMS = {
    "counts": lambda counts: counts,
    "ln at 10,000": lambda counts: logged(counts, 1e4),
    "log2 at a million": lambda counts: logged(counts, 1e6, 2),
    "log10 at the median": lambda counts: logged(counts, counts.sum(axis=1).median(), 10),
    "ln, not scaled": np.log1p,
}


def fitted(X, **options):
    return ExpressionClassifier(**FIXED, **options).fit(X, LABELS)


@pytest.mark.parametrize("trained_on", FORMS)
def test_counts_score_alike_at_any_depth_and_in_any_base(trained_on):
    save(fitted(FORMS[trained_on](COUNTS)), "model.tsvm")
    model = load("model.tsvm")
    expected = model.decision_function(FORMS[trained_on](NEW_COUNTS))
    assert np.mean((expected > 0) == (NEW_LABELS == "well")) >= 0.9
    for form in FORMS.values():
        new = form(NEW_COUNTS)
        np.testing.assert_allclose(model.decision_function(new), expected, atol=1e-6)
        np.testing.assert_allclose(model.decision_function(new[:1]), expected[:1], atol=1e-6)
        np.testing.assert_allclose(model.decision_function(sparse.csr_array(new, dtype="f4")), expected, atol=1e-3)


def test_a_few_small_sparse_counts_are_counts():
    assert recognise(sparse.csr_array(COUNTS.clip(upper=20))) == "counts"


def test_a_conversion_is_said_and_survives_a_text_files_rounding():
    model = fitted(COUNTS)
    with pytest.warns(UserWarning, match="logged in base 2.*trained on counts.*converted"):
        found = model.decision_function(logged(NEW_COUNTS, 1e6, 2).round(2))
    np.testing.assert_allclose(found, model.decision_function(NEW_COUNTS), atol=0.03)


def test_logged_counts_are_recognised_after_genes_were_dropped():
    model = fitted(logged(COUNTS, 1e4).iloc[:, :80])
    expected = model.decision_function(logged(NEW_COUNTS, 1e4).iloc[:, :80])
    np.testing.assert_allclose(model.decision_function(logged(NEW_COUNTS, 500, 2).iloc[:, :80]), expected, atol=1e-6)


@pytest.mark.parametrize(
    "values",
    [
        LOGS,
        LOGS.round(1),
        (LOGS - 6).clip(0).round(2),
        np.log2(np.exp(LOGS).round()),
        np.sort(LOGS.iloc[0])[rankdata(LOGS, axis=1).astype(int) - 1],
    ],
    ids=["arrays", "rounded", "clipped at 0", "whole intensities", "quantile-normalised"],
)
def test_other_logarithms_are_not_taken_for_logged_counts(values):
    assert not unit_of(np.asarray(values))


def test_naming_the_scale_log_leaves_logged_counts_as_they_are():
    model = fitted(np.log1p(COUNTS), scale="log")
    np.testing.assert_allclose(model._preparation.means, np.log1p(COUNTS).mean())


def test_arrays_logged_in_another_base_are_converted():
    model = fitted(LOGS)
    with pytest.warns(UserWarning, match="another base"):
        found = model.decision_function(NEW_LOGS * np.log(2))
    np.testing.assert_allclose(found, model.decision_function(NEW_LOGS))


def test_filtered_counts_are_counts_and_their_depth_does_not_matter():
    deep = reads(60, seed=0, depth=1e6)[0]
    filtered = deep.loc[:, deep.min() >= 10]
    model = fitted(filtered)
    assert model.scale_ == "counts"
    np.testing.assert_allclose(model.decision_function(filtered / 2), model.decision_function(filtered))
    assert recognise(np.exp(LOGS).round().clip(200).to_numpy()) == "intensities"


@pytest.mark.parametrize(
    ("train", "new", "cause"),
    [
        (LOGS.apply(zscore), NEW_LOGS, "trained on centred values.*another scale.*not centred"),
        (LOGS, NEW_LOGS - NEW_LOGS.mean(), "another scale.*z-scores and log ratios"),
        (COUNTS, logged(NEW_COUNTS, 1e4).apply(zscore).fillna(0), "another scale.*z-scores and log ratios"),
    ],
    ids=["logs for z-scores", "log ratios for logs", "z-scores for counts"],
)
def test_centred_values_are_refused_as_that_and_can_be_adjusted(train, new, cause):
    model = fitted(train)
    for samples in (new, new[:1]):
        with pytest.raises(ValueError, match=f"{cause}.*--adjust"):
            model.predict(samples)
    assert model.adjusted_to(new).score(new, NEW_LABELS) >= 0.9


def test_ranks_are_scipys_and_no_monotone_change_moves_them():
    model = fitted(LOGS, scale="ranks")
    expected = fitted(rankdata(LOGS, axis=1) / 200, scale="log").decision_function(rankdata(NEW_LOGS, axis=1) / 200)
    for new in (NEW_LOGS, np.exp(NEW_LOGS), NEW_LOGS.mul(np.arange(1, 21), axis=0) - 50):
        np.testing.assert_allclose(model.decision_function(new), expected, atol=1e-2)
    assert model.score(NEW_LOGS.iloc[:, ::2].mask(np.eye(20, 100, dtype=bool)), NEW_LABELS) >= 0.9


def test_ranks_of_sparse_counts_are_those_of_dense_ones():
    model = fitted(sparse.csr_array(COUNTS), scale="ranks")
    expected = model.decision_function(NEW_COUNTS.to_numpy())
    np.testing.assert_allclose(model.decision_function(sparse.csr_array(NEW_COUNTS)), expected)


def scaled_cells(counts, labels):
    """As scanpy leaves them: z-scores of some genes, and the logs of all in `.raw`."""
    import anndata

    logs = logged(counts, 1e4)
    cells = anndata.AnnData(logs.iloc[:, 99::-1].apply(zscore).fillna(0), pd.DataFrame({"kind": labels}, logs.index))
    cells.raw = anndata.AnnData(logs)
    return cells


def test_a_scaled_reference_is_trained_on_its_raw_values():
    reference = scaled_cells(COUNTS, LABELS)
    query = logged(NEW_COUNTS, 1e4)
    expected = fitted(logged(COUNTS, 1e4)).decision_function(query)
    for X in (reference, reference.raw):
        model = ExpressionClassifier(**FIXED).fit(X, "kind")
        np.testing.assert_allclose(model.decision_function(query), expected, atol=1e-6)
    scaled_query = scaled_cells(NEW_COUNTS, NEW_LABELS)
    np.testing.assert_allclose(model.decision_function(scaled_query), expected, atol=1e-6)
    assert list(model.predict_table(scaled_query.raw).index) == list(query.index)


def test_the_commands_take_raw_values_too(torchsvm_command):
    import anndata

    with anndata.settings.override(allow_write_nullable_strings=True):
        scaled_cells(COUNTS, LABELS).write_h5ad("reference.h5ad")
        scaled_cells(NEW_COUNTS, NEW_LABELS).write_h5ad("query.h5ad")
    assert ".raw is read" in torchsvm_command("train reference.h5ad -C 3 -o model.tsvm").stderr
    torchsvm_command("predict model.tsvm query.h5ad -o calls.h5ad")
    calls = anndata.read_h5ad("calls.h5ad")
    assert np.mean(calls.obs["prediction"].astype(str) == NEW_LABELS) >= 0.9
    assert (calls.n_vars, calls.raw.n_vars) == (100, 200)
