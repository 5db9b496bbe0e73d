"""Both paths of each string kernel against brute force, and against each other where that is too slow."""

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.base import clone

from tests.support import words
from tests.support.words import strings
from torchsvm.features import Samples, to_numpy
from torchsvm.kernels import RBF, GappedKmer, Linear, Mismatch, Spectrum
from torchsvm.kernels.strings import hamming
from torchsvm.kernels.strings.alphabet import PROTEIN

both_paths = pytest.mark.parametrize("method", ["table", "convolution"])
MANY_LETTERS = "".join(map(chr, range(0x4E00, 0x4E00 + 900)))


def product_through_weights(kernel, X, vectors, device):
    samples = Samples.of(X, numeric=False).to(torch.device(device))
    kernel = kernel.adapted(samples)
    points = kernel.embed(samples, torch.float64)
    return to_numpy(kernel.scores(points, kernel.weights(points, torch.from_numpy(vectors).to(device))))


@both_paths
def test_statistics_and_computation_share_two_words(method):
    assert Spectrum(3, method=method)(["statistics"], ["computation"]).tolist() == [[2]]


@both_paths
@pytest.mark.parametrize(
    ("letters", "k"),
    [("A", 2), ("ACGT", 1), ("ACGT", 14), (PROTEIN, 7), (MANY_LETTERS, 2)],
    ids=lambda value: str(value)[:4],
)
def test_spectrum_counts_equal_words(letters, k, method, device):
    X, Z = [*strings(6, letters), "", "?!" * 9], strings(30, letters, shortest=1, seed=1)
    expected = words.spectrum(X, Z, k)
    assert expected.any()
    np.testing.assert_array_equal(Spectrum(k, method=method)(X, Z, device=device), expected)
    np.testing.assert_array_equal(Spectrum(k, method=method)(Z, X, device=device), expected.T)


def test_words_too_long_to_number_are_convolved():
    X = strings(5, PROTEIN, 30, 50) * 2
    np.testing.assert_array_equal(Spectrum(16)(X), words.spectrum(X, X, 16))
    with pytest.raises(ValueError, match="too large"):
        Spectrum(16, method="table")(X)


@pytest.mark.parametrize("k", [3, 15, 40])
def test_a_new_sequence_is_normalised_by_all_its_words(k, device):
    """Also those that training never saw, and in a sequence long enough to be sorted."""
    Z = strings(3, shortest=50, longest=60)
    X = [Z[0] + "XYZ" * 5 + Z[1], Z[2] + strings(1, "ACGTXY", 2500, 2500)[0]]
    norms = [np.sqrt(np.diag(words.spectrum(side, side, k))) for side in (X, Z)]
    expected = words.spectrum(X, Z, k) / np.outer(*norms)
    np.testing.assert_allclose(Spectrum(k).normalized()(X, Z, device=device), expected)


@both_paths
@pytest.mark.parametrize(
    ("letters", "k", "m"), [("ACGT", 5, 0), ("ACGT", 6, 2), ("ACGT", 2, 2), (PROTEIN, 3, 1), ("XYZ01", 4, 1)]
)
def test_mismatch_counts_neighbourhoods(letters, k, m, method, device):
    X, Z = strings(3, letters, shortest=1), strings(9, letters, seed=1)
    values = Mismatch(k, m, method=method)(X, Z, device=device)
    np.testing.assert_allclose(values, words.mismatch(X, Z, k, m, letters), atol=1e-8)


@both_paths
@pytest.mark.parametrize("both_strands", [True, False])
@pytest.mark.parametrize("kernel_type", range(7))
@pytest.mark.parametrize(("length", "k", "d"), [(4, 2, 2), (5, 3, 1)])
def test_gapped_kmers_follow_their_definition(length, k, d, kernel_type, both_strands, method, device):
    kernel = GappedKmer(length, k, d, kernel_type, 0.7, 255, 3.5, both_strands, method=method)
    X, Z = strings(3, shortest=length, longest=14), strings(2, longest=20, seed=1)
    np.testing.assert_allclose(kernel(X, Z, device=device), words.gapped(X, Z, kernel), atol=1e-10)


@pytest.mark.parametrize(
    ("sizes", "estimate", "expected"),
    [
        ((11, 7, 3), "counts", [330, 120, 36, 8]),
        ((11, 7, 3), "full", [0.2866954803, 0.0625705719, 0.00417137146, -0.002317428589]),
        ((10, 6, 3), "truncated", [0.169598306, 0.05573480821, 0.01495049789, 0.002778898721]),
    ],
)
def test_the_weights_are_ls_gkms(sizes, estimate, expected):
    np.testing.assert_allclose(hamming.gapped(estimate, *sizes), expected, rtol=1e-8)


@pytest.mark.parametrize(
    ("kernel", "letters"),
    [
        (GappedKmer(), "ACGT"),
        (GappedKmer(10, 6, 4, kernel_type=4), "ACGT"),
        (GappedKmer(9, 6, 3, kernel_type=1, both_strands=False), "ACGT"),
        (GappedKmer(3, 2, 1), "ACGT"),
        (Mismatch(4, 1), PROTEIN),
        (Spectrum(9), PROTEIN),
    ],
    ids=repr,
)
def test_a_product_through_the_table_is_one_with_the_convolved_matrix(kernel, letters, device):
    X, vectors = strings(25, letters, longest=90), np.random.default_rng(0).normal(size=(25, 2))
    expected = clone(kernel).set_params(method="convolution")(X, device=device) @ vectors
    np.testing.assert_allclose(product_through_weights(kernel, X, vectors, device), expected, atol=1e-8)


def test_the_algebra_keeps_the_table_path_wherever_it_is_linear(device):
    X, vectors = strings(20), np.random.default_rng(0).normal(size=(20, 3))
    frame = pd.DataFrame({"gc": vectors[:, 0], "bases": X})
    kernel = (2 * Spectrum(3).normalized() + Mismatch(4, 1) + 1).on("bases") + Linear().on("gc")
    counts = words.spectrum(X, X, 3)
    expected = 2 * counts / np.sqrt(np.outer(*[np.diag(counts)] * 2)) + words.mismatch(X, X, 4, 1, "ACGT") + 1
    expected += np.outer(vectors[:, 0], vectors[:, 0])
    np.testing.assert_allclose(kernel(frame, device=device), expected)
    np.testing.assert_allclose(product_through_weights(kernel, frame, vectors, device), expected @ vectors)

    samples = Samples.of(frame, numeric=False)
    assert kernel.adapted(samples).costs(samples).product < np.inf
    for nonlinear in (kernel**2, kernel * kernel, kernel + RBF().on("gc"), GappedKmer(kernel_type=3).on("bases")):
        assert nonlinear.adapted(samples).costs(samples).product == np.inf


def test_a_long_sequences_norm_is_the_same_by_table():
    X = [*strings(2), strings(1, shortest=10_000, longest=10_000)[0], *strings(2, seed=1)]
    np.testing.assert_allclose(GappedKmer(8, 6, 2)(X), GappedKmer(8, 6, 2, method="convolution")(X), atol=1e-12)


@both_paths
def test_words_with_an_unknown_letter_are_skipped_or_read_as_a(method):
    X = ["ACGTTGNACGGTCAT", "NNACGTTGCAN", "ACGGTCATTGC"]
    kernel = GappedKmer(4, 3, 1, method=method)
    with pytest.warns(UserWarning, match="4 of the 37 letters") as caught:
        np.testing.assert_allclose(kernel(X), words.gapped(X, X, kernel), atol=1e-12)
    assert len(caught) == 1
    as_a = [x.replace("N", "A") for x in X]
    np.testing.assert_allclose(clone(kernel).set_params(unknown="A")(X), kernel(as_a))
    with pytest.warns(UserWarning, match="skipped"):
        np.testing.assert_allclose(Mismatch(3, 1, method=method)(X), words.mismatch(X, X, 3, 1, "ACGT"))


@pytest.mark.parametrize("kernel", [Spectrum(3), Mismatch(4, 1), GappedKmer(5, 3, 1)], ids=repr)
def test_the_container_the_case_and_rna_change_nothing(kernel):
    X = strings(5)
    mixed = [x[:9].lower() + x[9:] for x in X]
    for same in (mixed, tuple(X), np.array(X), np.array(X, "S"), pd.Series(X, index=list("abcde")), pd.DataFrame(X)):
        np.testing.assert_array_equal(kernel(same), kernel(X))
    np.testing.assert_allclose(kernel([x.replace("T", "U") for x in X]), kernel(X))


def test_case_counts_when_asked():
    assert Spectrum(2, case_sensitive=True)(["abAB"], ["ab"]).tolist() == [[1]]


@pytest.mark.parametrize(
    ("kernel", "X", "message"),
    [
        (GappedKmer(), pd.Series(["A" * 20, "ACGT"], ["fine", "stub"]), r"row 1 \('stub'\).* 4 bases, fewer than l=11"),
        (GappedKmer(), strings(3, PROTEIN), "not among ACGT"),
        (GappedKmer(11, 9, 3), strings(3), "d=3 .* from 0 to 2"),
        (GappedKmer(M=256), strings(3), "from 1 to 255"),
        (GappedKmer(kernel_type=7), strings(3), "from 0 to 6"),
        (GappedKmer(unknown="N"), strings(3), "'skip' or 'A'"),
        (Mismatch(2, 3), strings(3), "k=2"),
        (Mismatch(alphabet="a"), strings(3), "at least two letters"),
        (Spectrum(method="fast"), strings(3), "'table' or 'convolution'"),
        (Spectrum(), ["ACGT", None], "None at row 1"),
        (Spectrum(), "ACGT", "single string"),
        (Spectrum(), np.ones((3, 2)), r"kernel.on\(column\)"),
    ],
)
def test_bad_input_is_named(kernel, X, message):
    with pytest.raises(ValueError, match=message):
        kernel(X)
