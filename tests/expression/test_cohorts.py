"""A shifted cohort is refused, and an adjusted model classifies it."""

import numpy as np
import pytest
from scipy import sparse

from tests.expression.simulated import EFFECTS, FIXED, arrays, on_another_platform, reads
from torchsvm import ExpressionClassifier, load, save

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

X, Y = arrays(80, seed=0)
SAME_STUDY, NEW_Y = arrays(60, seed=1)
SHIFTED = on_another_platform(SAME_STUDY)


@pytest.fixture(scope="module")
def model():
    return ExpressionClassifier().fit(X, Y)


@pytest.mark.parametrize("options", [{}, FIXED | {"kernel": "rbf"}, FIXED | {"model": "knn"}], ids=str)
def test_a_shifted_cohort_is_refused_and_is_right_once_adjusted(options):
    model = ExpressionClassifier(**options).fit(X, Y)
    for method in (model.predict, model.predict_proba, model.decision_function, model.predict_table):
        with pytest.raises(ValueError, match=r"shifted cohort.*--adjust"):
            method(SHIFTED)
    assert model.adjusted_to(SHIFTED).score(SHIFTED, NEW_Y) >= 0.95
    assert model.set_params(check_scale=False).score(SHIFTED, NEW_Y) < 0.95


def test_no_part_of_the_same_study_is_refused(model):
    random = np.random.default_rng(0)
    parts = [NEW_Y == "sick", NEW_Y == "well", *(random.permutation(60) < 8 for _ in range(50))]
    assert min(model.score(SAME_STUDY[part], NEW_Y[part]) for part in parts) >= 0.85


def test_a_shift_in_genes_that_decide_nothing_is_not_refused():
    model = ExpressionClassifier(n_genes=20).fit(X, Y)
    shifted = SAME_STUDY + 2 * (EFFECTS == 0)
    np.testing.assert_allclose(model.decision_function(shifted), model.decision_function(SAME_STUDY))


def test_adjusting_undoes_an_offset_for_each_gene_and_a_common_gain(model):
    expected = model.adjusted_to(SAME_STUDY).decision_function(SAME_STUDY)
    moved = 0.3 * SAME_STUDY + np.random.default_rng(0).normal(0, 2, 200)
    np.testing.assert_allclose(model.adjusted_to(moved).decision_function(moved), expected, atol=1e-9)
    assert model.adjusted_to(moved).decision_function(moved).mean() == pytest.approx(model.decision_function(X).mean())


def test_an_adjusted_model_is_a_copy_that_saves_and_scores_each_sample_alone(model):
    before = model.decision_function(SAME_STUDY)
    adjusted = model.adjusted_to(SHIFTED, priors=[0.4, 0.6])
    save(adjusted, "adjusted.tsvm")
    alone = [load("adjusted.tsvm").decision_function(SHIFTED[row : row + 1])[0] for row in range(3)]
    np.testing.assert_allclose(alone, adjusted.decision_function(SHIFTED)[:3])
    np.testing.assert_array_equal(model.decision_function(SAME_STUDY), before)
    again = adjusted.adjusted_to(SAME_STUDY).decision_function(SAME_STUDY)
    np.testing.assert_allclose(again, model.adjusted_to(SAME_STUDY).decision_function(SAME_STUDY))


@pytest.mark.parametrize("class_weight", [None, "balanced"])  # With the second, the priors move only the genes.
def test_a_lopsided_cohort_needs_its_priors(class_weight):
    model = ExpressionClassifier(class_weight=class_weight).fit(X, Y)
    cohort, labels = arrays(60, seed=2, share=0.9)
    cohort = on_another_platform(cohort)
    assert model.adjusted_to(cohort).score(cohort, labels) < 0.9
    assert model.adjusted_to(cohort, {"sick": 0.9, "well": 0.1}).score(cohort, labels) >= 0.97
    assert model.adjusted_to(cohort[:50], {"sick": 1}).score(cohort[:50], labels[:50]) >= 0.97


@pytest.mark.parametrize(
    ("priors", "message"),
    [
        ({"ill": 1}, "names 'ill'.*'sick', 'well'"),
        ({"sick": 0.3}, "add up to 1"),
        ([1], "each of the 2"),
        ([2, -1], "at least 0"),
    ],
)
def test_bad_priors_are_named(model, priors, message):
    with pytest.raises(ValueError, match=message):
        model.adjusted_to(SHIFTED, priors)


def test_one_sample_is_no_cohort(model):
    with pytest.raises(ValueError, match=r"at least 3.*ranks"):
        model.adjusted_to(SHIFTED[:1])


def test_a_model_of_arrays_is_adjusted_to_reads_with_fewer_genes(model):
    counts, labels = reads(60, seed=3, depth=1e5)
    counts = counts.iloc[:, ::2]
    assert model.adjusted_to(counts).score(counts, labels) >= 0.95


def test_a_regression_is_refused_and_adjusted_too():
    ages = 50 + X @ EFFECTS
    model = ExpressionClassifier(**FIXED).fit(X, ages)
    with pytest.raises(ValueError, match="moves the predictions"):
        model.predict(SHIFTED)
    assert model.adjusted_to(SHIFTED).score(SHIFTED, 50 + SAME_STUDY @ EFFECTS) > 0.85


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize("adjusts", [False, True])
def test_sparse_cells_with_absent_genes_stay_sparse_and_score_as_dense_ones(kernel, adjusts):
    import anndata

    model = ExpressionClassifier(kernel=kernel, **FIXED).fit(*reads(60, seed=0))
    dense = reads(30, seed=1)[0].iloc[:, :20:-1]
    cells = anndata.AnnData(dense)
    cells.X = sparse.csr_matrix(dense)
    tables = []
    for samples in (dense, cells):
        used = model.adjusted_to(samples) if adjusts else model
        tables.append(used.predict_table(samples).iloc[:, 1:].to_numpy(float))
    np.testing.assert_allclose(*tables, atol=1e-9)
    assert all(sparse.issparse(rows.values) for rows in used._scored(cells)[0].runs())
