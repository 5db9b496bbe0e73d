import numpy as np
import pytest

import torchsvm
from tests.support import words
from tests.support.words import strings
from torchsvm import SVC, SVR
from torchsvm.kernels import GappedKmer, Mismatch, Spectrum
from torchsvm.kernels.strings.alphabet import PROTEIN
from torchsvm.sequences import attribution, votes

X, Y = strings(12, longest=20), np.arange(12) % 2
QUERIES = strings(2, longest=20, seed=1)


def in_mode(mode, model, sequences):
    if mode == 0:
        return torchsvm.importance_scores(model, sequences)
    method = torchsvm.hypothetical_scores if mode < 3 else torchsvm.mutation_effects
    return method(model, sequences, extra_mismatch=mode % 2 == 0)


@pytest.mark.filterwarnings("ignore:.*are skipped")
@pytest.mark.parametrize("way", ["neighbours", "tables"])
@pytest.mark.parametrize("mode", range(5))
@pytest.mark.parametrize(
    "kernel", [GappedKmer(5, 3, 2), GappedKmer(4, 4, 0, 0, both_strands=False), GappedKmer(4, 3, 1, 5, H=4)], ids=repr
)
def test_each_mode_follows_its_definition(kernel, mode, way, device, monkeypatch):
    monkeypatch.setattr(
        attribution, "poll", lambda *given: votes.poll(*given[:3], 0 if way == "neighbours" else 10**9, given[4])
    )
    model, queries = SVC(kernel=kernel, device=device).fit(X, Y), [QUERIES[0], QUERIES[1] + "NACGTT"]
    for x, explanation in zip(queries, in_mode(mode, model, queries), strict=True):
        expected = words.explanation(mode, kernel, model.support_vectors_, model.dual_coef_[0], x)
        np.testing.assert_allclose(explanation, expected, atol=2e-6)


@pytest.mark.parametrize(
    ("kernel", "letters"),
    [(GappedKmer(), "ACGT"), (Spectrum(1), "ACGT"), (Mismatch(3, 1).normalized(), PROTEIN)],
    ids=repr,
)
def test_importances_add_up_to_the_score_in_the_shape_of_tf_modisco(kernel, letters):
    model = SVR(kernel=kernel).fit(strings(12, letters), np.arange(12.0))
    queries = strings(5, letters, 30, 30)
    scores = torchsvm.importance_scores(model, queries)
    assert scores.shape == (5, 30, len(letters))
    np.testing.assert_allclose(scores.sum((1, 2)) + model.intercept_, model.predict(queries), atol=1e-4)
    one_hot = np.array([list(x) for x in queries])[..., None] == np.array(list(letters))
    np.testing.assert_allclose(torchsvm.hypothetical_scores(model, queries) * one_hot, scores, atol=1e-5)


def assert_mutagenesis_equals_rescoring(model, queries):
    for x, changes in zip(queries, torchsvm.mutagenesis(model, queries), strict=True):
        mutants = [x[:i] + base + x[i + 1 :] for i in range(len(x)) for base in "ACGT"]
        expected = model.decision_function(mutants) - model.decision_function([x])
        np.testing.assert_allclose(changes.ravel(), expected, atol=2e-6)


@pytest.mark.parametrize("kernel", [GappedKmer(5, 3, 2), Spectrum(2) ** 2], ids=repr)
def test_mutagenesis_is_the_true_change_in_score(kernel, device):
    assert_mutagenesis_equals_rescoring(SVC(kernel=kernel, device=device).fit(X, Y), QUERIES)


@pytest.mark.filterwarnings("ignore:.*are skipped")
@pytest.mark.parametrize(
    "kernel",
    [
        GappedKmer(6, 4, 2, 4, H=4),
        GappedKmer(7, 6, 1, 0, both_strands=False),
        GappedKmer(6, 4, 1, 5, H=4, gamma=2),
        GappedKmer(2, 1, 1, 6, both_strands=False),
        Mismatch(3, 2).normalized(),
        Spectrum(3),
    ],
    ids=repr,
)
def test_mutagenesis_is_exact_in_repeats_and_palindromes_and_beside_unknown_bases(kernel):
    queries = [QUERIES[0], "AAAAAAAAATATATATACGCGT", "GATTACANGATTACAG", "gtcacgt"]
    assert_mutagenesis_equals_rescoring(SVC(kernel=kernel).fit(X, Y), queries)


def test_word_weights_and_variant_scores_are_scores_of_words(device):
    model = SVC(kernel=GappedKmer(4, 3, 1), device=device).fit(X, Y)
    listed = torchsvm.word_weights(model)
    assert (len(listed.words), listed.words[0], listed.words[-1]) == (136, "AAAA", "TTAA")
    np.testing.assert_allclose(listed.weights, model.decision_function(listed.words.tolist()))
    assert listed.top(3).weights.tolist() == sorted(listed.weights)[:-4:-1]

    reference, alternative = ["GATTACA", "TNTTCGGC"], ["GATGACA", "tnTAGGGC"]
    for source in (model, listed):
        scores = torchsvm.delta_svm(source, reference, alternative)
        np.testing.assert_allclose(scores, word_sums(model, alternative) - word_sums(model, reference), atol=1e-6)


def word_sums(model, sequences, length=4):
    """The sum of the words' own scores, without the bias."""
    lists = [words.words_of(x.upper(), length, "ACGT") for x in sequences]
    return np.array([np.sum(model.decision_function(listed) - model.intercept_) for listed in lists])


@pytest.mark.parametrize(
    "kernel",
    [GappedKmer(4, 3, 1), GappedKmer(5, 3, 2, 4), GappedKmer(4, 3, 1, 3), GappedKmer(4, 3, 1, both_strands=False)],
    ids=repr,
)
def test_the_bias_adds_nothing_to_the_score_of_an_indel(kernel):
    model = SVC(kernel=kernel, C=0.1).fit(X, np.arange(12) < 2)
    assert abs(model.intercept_[0]) > 0.5
    reference, alternative = ["GATTACGTACAGG", "CCGTAATT"], ["GATTCAGG", "CCGTGCGCAATT"]
    expected = word_sums(model, alternative, kernel.l) - word_sums(model, reference, kernel.l)
    np.testing.assert_allclose(torchsvm.delta_svm(model, reference, alternative), expected, atol=1e-6)
    # Weights do not record the bias, but a constant in all of them changes nothing.
    listed = torchsvm.word_weights(model)
    shifted = listed._replace(weights=listed.weights + 5)
    np.testing.assert_allclose(*(torchsvm.delta_svm(table, reference, alternative) for table in (listed, shifted)))


@pytest.mark.parametrize("pair", [("ATTAC", "ATGAC"), ("GATTACAGG", "GTTTACAGG"), ("GGATTACAG", "GGATTACCG")])
def test_flanks_that_are_too_short_are_refused(pair):
    model = SVC(kernel=GappedKmer(4, 3, 1)).fit(X, Y)
    for source in (model, torchsvm.word_weights(model)):
        with pytest.raises(ValueError, match=r"3 equal bases on either side.* 7 for a substitution"):
            torchsvm.delta_svm(source, pair[:1], pair[1:])


def test_variant_scores_name_the_class_that_they_favour():
    model = SVC(kernel=GappedKmer(4, 3, 1)).fit(X, np.where(Y, "bound", "unbound"))
    scores = torchsvm.delta_svm(model, ["GATTACA"], ["GATGACA"])
    assert scores.positive_class == "unbound"
    assert "favours 'unbound'" in str(scores)
    assert "favours" not in str(-scores)
    assert isinstance(scores.sum(), float)


def test_one_of_several_machines_has_to_be_chosen():
    model = SVC(kernel=Spectrum(3), multiclass="ovr").fit(X, np.arange(12) % 3)
    with pytest.raises(ValueError, match="machine="):
        torchsvm.importance_scores(model, QUERIES)
    total = torchsvm.importance_scores(model, QUERIES[:1], machine=2).sum() + model.intercept_[2]
    assert total == pytest.approx(model.decision_function(QUERIES)[0, 2], abs=1e-5)
    with pytest.raises(ValueError, match="mutagenesis"):
        torchsvm.importance_scores(SVC(kernel=Spectrum(2) ** 2).fit(X, Y), QUERIES)


def test_a_logo_stacks_each_letter_to_its_height():
    from matplotlib.figure import Figure

    ax = torchsvm.plot_logo([[1, 0, -2, 3], [0, 0.5, 0, 0]], start=10, ax=Figure().subplots())
    boxes = [path.get_extents() for path in ax.collections[0].get_paths()]
    found = [(box.intervalx.mean(), box.ymin, box.ymax) for box in boxes]
    np.testing.assert_allclose(found, [(10, 0, 1), (10, -2, 0), (10, 1, 4), (11, 0, 0.5)], atol=1e-9)
    with pytest.raises(ValueError, match="one sequence's"):
        torchsvm.plot_logo(np.zeros((2, 5, 4)))
