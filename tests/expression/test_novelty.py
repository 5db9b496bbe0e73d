"""`unusual` keeps its stated rate of false flags, and finds strangers on whatever genes they have."""

import warnings

import numpy as np
import pytest

from tests.expression.simulated import EFFECTS, FIXED, arrays
from torchsvm import ExpressionClassifier

pytestmark = pytest.mark.filterwarnings("ignore:.*genes are absent")


@pytest.fixture(scope="module")
def model():
    return ExpressionClassifier().fit(*arrays(100, seed=0))


@pytest.mark.parametrize(("n_samples", "effect", "share"), [(40, 0, 0.5), (100, 0.3, 0.2), (100, 1, 0.5)])
def test_at_most_one_ordinary_sample_in_twenty_is_flagged(n_samples, effect, share):
    rates = []
    novelties = []
    for seed in range(15):
        model = ExpressionClassifier().fit(*arrays(n_samples, seed, effect=effect, share=share))
        new = arrays(200, 100 + seed, effect=effect, share=share)[0]
        tables = [model.predict_table(genes) for genes in (new, new.iloc[:, seed % 2 :: 2])]
        rates.append([table["unusual"].mean() for table in tables])
        novelties.append(tables[0]["novelty"].mean())
    # One model's rate has a standard error of up to 0.035, so the mean of 15 has one of 0.009.
    assert np.all((np.mean(rates, 0) > 0.005) & (np.mean(rates, 0) < 0.07))
    assert 0.45 < np.mean(novelties) < 0.65


def test_strangers_are_found_as_well_on_half_of_the_genes(model):
    strangers = arrays(40, seed=1)[0] + 1.2 * np.abs(EFFECTS) * np.random.default_rng(0).choice([-1, 1], (40, 200))
    for genes in (strangers, strangers.iloc[:, ::2]):
        table = model.predict_table(genes)
        assert table["unusual"].mean() >= 0.85
        np.testing.assert_array_equal(model.novelty(genes), table["novelty"])


def test_a_samples_novelty_does_not_depend_on_the_others(model):
    new = arrays(20, seed=1)[0]
    np.testing.assert_array_equal(model.novelty(new[:3]), model.novelty(new)[:3])


def test_flags_that_chance_explains_give_no_warning(model):
    new = arrays(200, seed=2)[0]
    assert model.predict_table(new)["unusual"].any()
    with warnings.catch_warnings(action="error"):
        model.predict(new)


def test_a_shifted_batch_is_reported_once_as_that():
    model = ExpressionClassifier(**FIXED).fit(*arrays(100, seed=0, effect=2))
    new, labels = arrays(60, seed=1, effect=2)
    new += 0.7 * np.abs(EFFECTS) * (-1) ** np.arange(200)
    with pytest.warns(UserWarning, match="shifted batch") as said:
        np.testing.assert_array_equal(model.predict(new), labels)
    assert len(said) == 1
