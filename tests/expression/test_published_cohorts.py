"""Models that are carried between published studies. `python -m bench.cohorts` measures more."""

from functools import cache

import numpy as np
import pandas as pd
import pytest

from bench import cohorts, data
from tests.expression.simulated import logged
from torchsvm import ExpressionClassifier, read

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
cohort = cache(cohorts.cohort)


def test_none_of_the_twelve_pairs_is_silently_given_one_class_and_adjusting_mends_them():
    found = {
        (first, second): cohorts.carried(cohort(first, target), cohort(second, target))
        for first, second, target in cohorts.PAIRS
    }
    assert all(pair.calls is None or len(set(pair.calls)) == 2 for pair in found.values())
    assert found["glioma-freije", "glioma-nutt"].calls is None
    assert found["breast-expo", "breast-nki"].calls is None
    assert found["breast-expo", "breast-nki"].adjusted >= 0.88
    assert np.mean([pair.adjusted for pair in found.values()]) >= 0.75
    assert np.mean([pair.one_class for pair in found.values()]) >= 0.9


@pytest.mark.parametrize(("name", "target"), [*cohorts.TASKS[3:], *cohorts.SUBTYPED])
def test_half_of_a_study_is_never_refused_nor_is_one_class_of_it(name, target):
    X, y = cohort(name, target)
    model = ExpressionClassifier().fit(X[::2], y[::2])
    calls = model.predict(X[1::2])
    for label in model.classes_:
        np.testing.assert_array_equal(model.predict(X[1::2][y[1::2] == label]), calls[y[1::2] == label])


def test_filtered_colon_counts_at_half_the_depth_and_in_another_base():
    X, y = cohort("colon-counts", "subtype")
    X = X.loc[:, X.min() >= 10]
    shallow = X[1::2].transform(lambda gene: np.random.default_rng(0).binomial(gene.astype(int), 0.5))
    model = ExpressionClassifier().fit(X[::2], y[::2])
    assert model.scale_ == "counts"
    assert model.score(shallow, y[1::2]) >= model.score(X[1::2], y[1::2]) - 0.04 >= 0.8

    in_base_2 = ExpressionClassifier().fit(logged(X[::2], 1e6, 2), y[::2])
    expected = in_base_2.predict_proba(logged(X[1::2], 1e6, 2))
    np.testing.assert_allclose(in_base_2.predict_proba(logged(X[1::2], 1e6)), expected, atol=1e-6)


def coarse(cell_types):
    names = pd.Series(cell_types.astype(str).str.casefold())
    kinds = {"B": names.isin(["b", "bcells"]), "NK": names == "nk", "other": names.str.contains("mono|dc|platelet")}
    return np.select(list(kinds.values()), list(kinds), "T")


def test_blood_cells_either_way_and_logged_at_other_depths():
    first = read(data.located("pbmc3k"), data.located("pbmc3k/cells.tsv"))[::4]
    second = read(data.located("pbmc-sorted/cells.h5ad"))
    first_types, second_types = (coarse(cells.obs["cell_type"]) for cells in (first, second))
    model = ExpressionClassifier(n_genes=500, standardize=False).fit(logged(first.to_df(), 1e4), first_types)
    counts = second.to_df().astype(float)
    accuracy = model.score(logged(counts, counts.sum(axis=1).median()), second_types)
    assert accuracy == model.score(second, second_types) >= 0.88

    back = ExpressionClassifier(n_genes=500, standardize=False).fit(second, second_types)
    with pytest.warns(UserWarning, match="shifted batch"):
        assert np.mean(back.predict(first) == first_types) >= 0.9
