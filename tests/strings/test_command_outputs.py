"""What each gkm command writes, against kernels by brute force and scikit-learn's SVMs on them."""

import ctypes
import gzip
import platform
from functools import cache
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
from sklearn import metrics, svm
from sklearn.model_selection import PredefinedSplit, cross_val_predict

import torchsvm
from tests.support import words
from tests.support.words import strings


class Kernel(NamedTuple):
    """The reference's settings. Words of four bases keep brute force quick."""

    kernel_type: int = 2
    l: int = 4  # noqa: E741
    k: int = 3
    d: int = 1
    gamma: float = 1
    M: int = 50
    H: float = 50
    both_strands: bool = True


SHORT_WORDS = ("-l", 4, "-k", 3, "-d", 1)
TYPE_NAMES = ["gkm_cnt", "gkm_estfull", "gkm_esttrunc", "gkmrbf", "wgkm", "wgkmrbf", "gkm_cnt_rbf"]
KERNELS = {
    "-t 0": Kernel(0),
    "-t 1": Kernel(1),
    "-t 2": Kernel(2),
    "-t 2 -R": Kernel(2, both_strands=False),
    "-t 3 -g 2": Kernel(3, gamma=2),
    "-t 4": Kernel(4),
    "-t 4 -M 20 -H 2.5": Kernel(4, M=20, H=2.5),
    "-t 5 -g 0.5 -M 9 -H 4 -R": Kernel(5, gamma=0.5, M=9, H=4, both_strands=False),
    "-t 6 -g 1.5": Kernel(6, gamma=1.5),
}

TRAINING = tuple(strings(12, shortest=13, longest=18))
LABELS = np.repeat([1, -1], [5, 7])
TARGETS = np.random.default_rng(0).normal(size=12).round(3)
IDS = [f"pos{i}" for i in range(5)] + [f"neg{i}" for i in range(7)]
# Of odd lengths, so that each has a middle base. The second has an N and both letter cases.
QUERIES = (TRAINING[0][:11], TRAINING[7][:6].lower() + "N" + TRAINING[7][7:13])

# A model that no fit made. Its coefficients add up to 0, and are not sorted by sign, as in a merged model.
SUPPORT = (TRAINING[0], TRAINING[6].lower(), TRAINING[2][:5] + "N" + TRAINING[2][5:], TRAINING[7])
COEFFICIENTS = np.array([0.75, -1, 0.5, -0.25])
RHO = 0.125


def as_read(sequence):
    return sequence.upper().replace("N", "A")


@cache
def gram(kernel, rows, columns):
    return words.gapped(list(map(as_read, rows)), list(map(as_read, columns)), kernel)


def model_scores(kernel, sequences):
    return gram(kernel, tuple(sequences), SUPPORT) @ COEFFICIENTS - RHO


def kernel_lines(kernel):
    """The lines of a model file that describe its kernel."""
    lines = [f"kernel_type {TYPE_NAMES[kernel.kernel_type]}", f"L {kernel.l}", f"k {kernel.k}", f"d {kernel.d}"]
    lines.append(f"norc {int(not kernel.both_strands)}")
    if kernel.kernel_type in (3, 5, 6):
        lines.append(f"gamma {kernel.gamma}")
    if kernel.kernel_type in (4, 5):
        lines += [f"M {kernel.M}", f"H {kernel.H}"]
    return lines


def model_text(kernel, svm_type="c_svc"):
    lines = [f"svm_type {svm_type}", *kernel_lines(kernel), "nr_class 2", "total_sv 4", f"rho {RHO}"]
    if svm_type == "c_svc":
        lines += ["label 1 -1", "nr_sv 2 2"]
    lines.append("SV")
    lines += [f"{coefficient:g} {sequence}" for coefficient, sequence in zip(COEFFICIENTS, SUPPORT, strict=True)]
    return "\n".join(lines) + "\n"


def write_fasta(name, prefix, sequences):
    Path(name).write_text("".join(f">{prefix}{i} a remark\n{bases}\n" for i, bases in enumerate(sequences)))


def columns_of(name):
    return list(zip(*(line.split("\t") for line in Path(name).read_text().splitlines()), strict=True))


def assert_close(printed, expected):
    """Numbers are printed to six digits."""
    np.testing.assert_allclose(np.array(printed, float), expected, rtol=1e-5, atol=1e-5)


def assert_is_the_fit(name, reference, sequences):
    """Checks a model file's support vectors, in order, and its rho. Returns the other lines of its header."""
    header, body = Path(name).read_text().split("\nSV\n")
    coefficients, support = zip(*(line.split(" ") for line in body.splitlines()), strict=True)
    order = np.argsort(reference.support_)
    assert list(support) == [sequences[row] for row in reference.support_[order]]
    assert_close(coefficients, reference.dual_coef_[0, order])
    lines = header.splitlines()
    [rho] = [line for line in lines if line.startswith("rho ")]
    assert_close(rho.split()[1], -reference.intercept_[0])
    lines.remove(rho)
    return lines


@pytest.fixture(autouse=True)
def input_files(gkm):
    write_fasta("pos.fa", "pos", TRAINING[:5])
    write_fasta("neg.fa", "neg", TRAINING[5:])
    write_fasta("queries.fa", "query", QUERIES)
    Path("targets.tsv").write_text("".join(f"{x}\t{y}\n" for x, y in zip(TRAINING, TARGETS, strict=True)))


@pytest.mark.parametrize(("flags", "kernel"), KERNELS.items(), ids=KERNELS)
def test_train_writes_scikit_learns_solution_in_ls_gkms_format(flags, kernel, gkm):
    gkm("train", *SHORT_WORDS, *flags.split(), "-c", 2, "-w", 0.6, "-e", 1e-8, "pos.fa", "neg.fa", "m")
    reference = svm.SVC(kernel="precomputed", C=2, class_weight={1: 0.6}, tol=1e-8)
    reference.fit(gram(kernel, TRAINING, TRAINING), LABELS)
    n_negative, n_positive = reference.n_support_
    assert assert_is_the_fit("m.model.txt", reference, TRAINING) == [
        "svm_type c_svc",
        *kernel_lines(kernel),
        "nr_class 2",
        f"total_sv {n_positive + n_negative}",
        "label 1 -1",
        f"nr_sv {n_positive} {n_negative}",
    ]


def test_train_has_ls_gkms_defaults_and_keeps_the_letters_that_it_was_given(gkm):
    sequences = (*TRAINING[:4], QUERIES[1], *TRAINING[5:])
    write_fasta("pos.fa", "pos", sequences[:5])
    gkm("train", "-e", 1e-8, "pos.fa", "neg.fa", "m")
    kernel = Kernel(2, 11, 7, 3)
    reference = svm.SVC(kernel="precomputed", C=1, tol=1e-8).fit(gram(kernel, sequences, sequences), LABELS)
    assert 4 in reference.support_
    assert assert_is_the_fit("m.model.txt", reference, sequences)[1:6] == kernel_lines(kernel)


@pytest.mark.parametrize(("flags", "C", "epsilon"), [("", 0.1, 0.1), ("-c 3 -p 0.4", 3, 0.4)])
def test_train_svr_writes_scikit_learns_solution(flags, C, epsilon, gkm):
    gkm("train-svr", *SHORT_WORDS, *flags.split(), "-e", 1e-8, "targets.tsv", "m")
    reference = svm.SVR(kernel="precomputed", C=C, epsilon=epsilon, tol=1e-8)
    reference.fit(gram(Kernel(), TRAINING, TRAINING), TARGETS)
    assert assert_is_the_fit("m.model.txt", reference, TRAINING) == [
        "svm_type epsilon_svr",
        *kernel_lines(Kernel()),
        "nr_class 2",
        f"total_sv {len(reference.support_)}",
    ]


def test_cross_validation_scores_each_fold_by_a_fit_to_the_others(gkm):
    said = gkm("train", *SHORT_WORDS, "-c", 2, "-w", 0.6, "-e", 1e-8, "-x", 3, "pos.fa", "neg.fa", "m")
    ids, scores, labels, folds = columns_of("m.cvpred.txt")
    reference = svm.SVC(kernel="precomputed", C=2, class_weight={1: 0.6}, tol=1e-8)
    splitter = PredefinedSplit(np.array(folds, int))
    K = gram(Kernel(), TRAINING, TRAINING)
    expected = cross_val_predict(reference, K, LABELS, cv=splitter, method="decision_function")
    assert_close(scores, expected)
    assert list(ids) == IDS
    assert list(labels) == ["1"] * 5 + ["-1"] * 7
    assert set(folds) == {"1", "2", "3"}
    assert f"Held-out AUC: {metrics.roc_auc_score(LABELS, expected):.4f}" in said
    assert [path.name for path in Path().glob("m.*")] == ["m.cvpred.txt"]


def test_cross_validation_of_a_regression(gkm):
    said = gkm("train-svr", *SHORT_WORDS, "-c", 3, "-e", 1e-8, "-x", 3, "targets.tsv", "m")
    ids, scores, targets, folds = columns_of("m.cvpred.txt")
    reference = svm.SVR(kernel="precomputed", C=3, tol=1e-8)
    splitter = PredefinedSplit(np.array(folds, int))
    expected = cross_val_predict(reference, gram(Kernel(), TRAINING, TRAINING), TARGETS, cv=splitter)
    assert_close(scores, expected)
    assert_close(targets, TARGETS)
    assert ids == TRAINING
    assert f"Held-out R²: {metrics.r2_score(TARGETS, expected):.4f}" in said


def test_one_fold_alone_gives_its_rows_of_the_whole(gkm):
    command = ("train", *SHORT_WORDS, "-e", 1e-8, "-x", 3, "pos.fa", "neg.fa", "m")
    gkm(*command)
    gkm(*command, "-i", 2)
    whole = np.array(columns_of("m.cvpred.txt"))
    expected = whole[:, whole[3] == "2"]
    alone = np.array(columns_of("m.cvpred.2.txt"))
    np.testing.assert_array_equal(alone[[0, 2, 3]], expected[[0, 2, 3]])
    assert_close(alone[1], expected[1].astype(float))


def folds_by_the_c_library(class_sizes, n_folds, seed):
    """LIBSVM's rule: each class is shuffled by rand(), and cut into runs of nearly equal length."""
    libc = ctypes.CDLL(None)
    libc.srand(seed)
    folds = []
    for size in class_sizes:
        order = list(range(size))
        for i in range(size):
            j = i + libc.rand() % (size - i)
            order[i], order[j] = order[j], order[i]
        starts = [fold * size // n_folds for fold in range(n_folds)]
        folds += [sum(start <= order.index(row) for start in starts) for row in range(size)]
    return folds


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="LS-GKM's folds are those of the GNU C library's rand()")
@pytest.mark.parametrize(
    ("command", "class_sizes", "n_folds", "seed"),
    [
        ("train pos.fa neg.fa m -x 3", [5, 7], 3, 1),
        ("train pos.fa neg.fa m -x 4 -r 2147483646", [5, 7], 4, 2**31 - 2),
        ("train pos.fa neg.fa m -x 20 -r 0", [12], 12, 0),
        ("train-svr targets.tsv m -x 5 -r 7", [12], 5, 7),
    ],
)
def test_the_folds_are_drawn_as_ls_gkm_draws_them(command, class_sizes, n_folds, seed, gkm):
    gkm(*command.split(), *SHORT_WORDS)
    assert list(map(int, columns_of("m.cvpred.txt")[3])) == folds_by_the_c_library(class_sizes, n_folds, seed)


@pytest.mark.parametrize("kernel", KERNELS.values(), ids=KERNELS)
def test_predict_scores_a_model_file_by_its_formula(kernel, gkm):
    Path("model.txt").write_text(model_text(kernel))
    gkm("predict", "queries.fa", "model.txt", "out.txt")
    ids, scores = columns_of("out.txt")
    assert ids == ("query0", "query1")
    assert_close(scores, model_scores(kernel, QUERIES))


@pytest.mark.parametrize(
    ("content", "sign"),
    [
        (model_text(Kernel(), "epsilon_svr").encode(), 1),
        (model_text(Kernel()).replace("norc 0\n", "").encode(), 1),
        (gzip.compress(model_text(Kernel()).encode(), mtime=0), 1),
        (model_text(Kernel()).replace("label 1 -1", "label -1 1").encode(), -1),
    ],
    ids=["a regression", "no norc line", "gzipped", "the negative class first"],
)
def test_predict_takes_other_forms_of_model_file(content, sign, gkm):
    Path("model.txt").write_bytes(content)
    gkm("predict", "queries.fa", "model.txt", "out.txt")
    assert_close(columns_of("out.txt")[1], sign * model_scores(Kernel(), QUERIES))


def test_a_classifier_that_is_read_predicts_the_sign_of_its_score():
    Path("model.txt").write_text(model_text(Kernel()))
    expected = np.sign(model_scores(Kernel(), SUPPORT))
    assert set(expected) == {-1, 1}
    np.testing.assert_array_equal(torchsvm.read_lsgkm("model.txt").predict(list(SUPPORT)), expected)


@pytest.mark.parametrize(("svm_type", "order"), [("epsilon_svr", [0, 1, 2, 3]), ("c_svc", [0, 2, 1, 3])])
def test_a_model_file_is_written_as_it_was_read_but_with_positives_first(svm_type, order):
    text = model_text(Kernel(5, gamma=0.5, M=9, H=2.5, both_strands=False), svm_type)
    Path("model.txt").write_text(text)
    torchsvm.write_lsgkm(torchsvm.read_lsgkm("model.txt"), "copy.txt")
    lines = text.splitlines(keepends=True)
    assert Path("copy.txt").read_text() == "".join(lines[:-4] + [lines[-4:][row] for row in order])


def rows_of_matrix(name):
    """Each number is followed by a space, the last of a line too."""
    return [line.split(" ")[:-1] for line in Path(name).read_text().splitlines()]


def assert_is_the_lower_triangle(name, K):
    rows = rows_of_matrix(name)
    assert list(map(len, rows)) == list(range(1, len(K) + 1))
    assert_close(np.concatenate(rows), K[np.tril_indices(len(K))])


@pytest.mark.parametrize("flags", ["-t 0", "-t 1", "-t 2", "-t 3 -g 2", "-t 4", "-t 5", "-t 6 -g 1.5"])
def test_matrix_writes_the_lower_triangle_with_positives_first(flags, gkm):
    gkm("matrix", *SHORT_WORDS, *flags.split(), "pos.fa", "neg.fa", "out.txt")
    kernel = KERNELS.get(flags, Kernel(5))
    assert_is_the_lower_triangle("out.txt", gram(kernel, TRAINING, TRAINING))


def test_matrix_has_ls_gkms_defaults_and_can_write_the_last_row_alone(gkm):
    negatives = (*strings(19, shortest=12, longest=16), QUERIES[1])  # Enough for several rows to be computed at once.
    write_fasta("neg.fa", "neg", negatives)
    K = gram(Kernel(2, 10, 6, 3), TRAINING[:5] + negatives, TRAINING[:5] + negatives)
    gkm("matrix", "pos.fa", "neg.fa", "out.txt")
    assert_is_the_lower_triangle("out.txt", K)
    gkm("matrix", "-L", "pos.fa", "neg.fa", "out.txt")
    [last] = rows_of_matrix("out.txt")
    assert_close(last, K[-1])


@pytest.mark.parametrize("flags", ["-t 2", "-t 2 -R", "-t 3 -g 2"])
def test_weights_lists_each_word_that_the_kernel_tells_apart_with_its_score(flags, gkm):
    kernel = KERNELS[flags]
    Path("model.txt").write_text(model_text(kernel))
    gkm("weights", "model.txt", "out.txt")
    expected = ["".join(letters) for letters in product("ACGT", repeat=4)]
    if kernel.both_strands:
        expected = [word for word in expected if word <= words.reverse_complement(word)]
    listed, weights = columns_of("out.txt")
    assert list(listed) == expected
    assert_close(weights, model_scores(kernel, expected))


@pytest.mark.parametrize("source", ["model.txt", "weights.txt"])
def test_delta_is_the_change_in_the_sum_of_the_words_scores(source, gkm):
    # The second pair needs the first weight of the file, and the third has words that count for nothing.
    references = ["GATTACA", "CTTTTGC", "GGCCTNA"]
    alternatives = ["GATGACA", "cttAtgc", "GGCATNA"]
    write_fasta("ref.fa", "variant", references)
    write_fasta("alt.fa", "variant", alternatives)
    Path("model.txt").write_text(model_text(Kernel()))
    gkm("weights", "model.txt", "weights.txt")
    gkm("delta", "ref.fa", "alt.fa", source, "out.txt")

    def totals(alleles):
        return np.array([model_scores(Kernel(), words.words_of(x.upper(), 4, "ACGT")).sum() for x in alleles])

    ids, scores = columns_of("out.txt")
    assert ids == ("variant0", "variant1", "variant2")
    assert_close(scores, totals(alternatives) - totals(references))


@pytest.mark.parametrize(
    "text",
    ["AAC\t1.5\nACG\t-0.25\nCCA\t4\n", "# Weights\nbias\t9\nAAC\tGTT\t1.5\nACG\tCGT\t-0.25\nCCA\tTGG\t4\n"],
    ids=["one strand", "both strands and a bias"],
)
def test_delta_counts_a_listed_word_on_either_strand_and_others_not_at_all(text, gkm):
    Path("weights.txt").write_text(text)
    write_fasta("ref.fa", "variant", ["AACGA", "TGTTC"])
    write_fasta("alt.fa", "variant", ["AAGGA", "TGGTC"])
    gkm("delta", "ref.fa", "alt.fa", "weights.txt", "out.txt")
    assert Path("out.txt").read_text() == "variant0\t-1.250000\nvariant1\t2.500000\n"


def assert_explains(name, kernel, mode):
    ids, scores, explanations = columns_of(name)
    assert ids == ("query0", "query1")
    assert_close(scores, model_scores(kernel, QUERIES))
    support = list(map(as_read, SUPPORT))
    for query, printed in zip(QUERIES, explanations, strict=True):
        expected = words.explanation(min(mode, 4), kernel, support, COEFFICIENTS, as_read(query))
        if mode == 5:
            expected = expected[[(len(query) - 1) // 2]]
        assert np.abs(expected).max() > 1e-3
        assert_close([group.split(",") for group in printed.split(";")], expected)


@pytest.mark.parametrize("mode", range(6))
@pytest.mark.parametrize("kernel", KERNELS.values(), ids=KERNELS)
def test_explain_follows_each_modes_definition(kernel, mode, gkm):
    Path("model.txt").write_text(model_text(kernel))
    gkm("explain", "-m", mode, "queries.fa", "model.txt", "out.txt")
    assert_explains("out.txt", kernel, mode)


def test_explain_gives_importances_by_default_and_takes_a_regression(gkm):
    Path("model.txt").write_text(model_text(Kernel(), "epsilon_svr"))
    gkm("explain", "queries.fa", "model.txt", "out.txt")
    assert_explains("out.txt", Kernel(), mode=0)


def test_a_sequence_of_even_length_has_no_middle_base_to_explain(gkm):
    Path("model.txt").write_text(model_text(Kernel()))
    write_fasta("even.fa", "query", ["GATTACA", "GATTACAT"])
    with pytest.raises(ValueError, match="'query1', are of even length"):
        gkm("explain", "-m", 5, "even.fa", "model.txt", "out.txt")


def test_fasta_records_keep_their_order_their_ids_and_their_letters():
    Path("a.fa").write_text("; A remark\n>chr2:5-14 a peak\nACGTn\nacgt\n\n>007\tanother\nMKV\n>chr2:5-14\nTTTT")
    records = torchsvm.read_fasta("a.fa")
    assert records.ids == ["chr2:5-14", "007", "chr2:5-14"]
    assert records.sequences == ["ACGTnacgt", "MKV", "TTTT"]
