"""Public data sets, read in place. The tests use them too."""

import gzip
import importlib.util
import os
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import io, sparse
from sklearn.datasets import load_svmlight_files

import torchsvm
from torchsvm.datasets import TrainTest

DATA = Path(os.environ.get("TORCHSVM_DATA") or Path(__file__).parents[2] / "shared" / "data")
FASHION_MNIST = Path(os.environ.get("FASHION_MNIST") or "/usr/share/datasets/fashion-mnist")
TUMOUR_SETS = ("ramaswamy-2001", "yeoh-2002-v2", "su-2001")


class Unavailable(Exception):
    """A data set, a peer or a device that this machine lacks."""


def located(name: str) -> Path:
    if not (DATA / name).exists():
        raise Unavailable(f"{name.split('/')[0]} is not in the folder that TORCHSVM_DATA names")
    return DATA / name


def _every_fifth_held_out(X: NDArray | sparse.csr_array, y: NDArray) -> TrainTest:
    held_out = np.arange(len(y)) % 5 == 0
    return TrainTest(X[~held_out], y[~held_out], X[held_out], y[held_out])


def fashion_mnist(n_samples: int, n_test: int = 2000) -> TrainTest:
    """The first images of each part, as float32 in [0, 1]."""
    if not FASHION_MNIST.exists():
        raise Unavailable("Fashion-MNIST is not in the folder that FASHION_MNIST names")

    def read(name: str, header_bytes: int) -> NDArray:
        return np.frombuffer(gzip.decompress((FASHION_MNIST / name).read_bytes()), np.uint8, offset=header_bytes)

    arrays = []
    for part, count in (("train", n_samples), ("t10k", n_test)):
        arrays.append(read(f"{part}-images-idx3-ubyte.gz", 16).reshape(-1, 784)[:count] / np.float32(255))
        arrays.append(read(f"{part}-labels-idx1-ubyte.gz", 8)[:count].astype(np.int64))
    return TrainTest(*arrays)


def svmlight(name: str, dtype: type = np.float64) -> TrainTest:
    """heart_scale, a1a, a9a or splice, sparse. The first has no test part, and is its own."""
    files = [name, name] if name == "heart_scale" else [f"{name}.gz", f"{name}.t.gz"]
    return TrainTest(*load_svmlight_files([located(f"svmlight/{file}") for file in files], dtype=dtype))


def golub() -> TrainTest:
    """Raw intensities: 38 training and 34 independent samples."""
    labels = pd.read_table(located("golub/samples.tsv"), dtype=str).set_index("sample")["label"]
    arrays = []
    for part in ("train", "independent"):
        table = pd.read_table(located(f"golub/data_set_ALL_AML_{part}.txt.gz"), index_col=False)
        ids = [column for column in table.columns if column.isdigit()]
        arrays += [np.ascontiguousarray(table[ids].to_numpy(float).T), labels[ids].to_numpy(str)]
    return TrainTest(*arrays)


def khan() -> TrainTest:
    samples = pd.read_table(located("khan/samples.tsv"))
    X = np.log(pd.read_table(located("khan/khan_ratios.tsv.gz"))[samples["sample"]].to_numpy().T)
    y, is_training = samples["label"].to_numpy(str), (samples["split"] == "train").to_numpy()
    return TrainTest(X[is_training], y[is_training], X[~is_training], y[~is_training])


def tumours(name: str) -> TrainTest:
    """One of `TUMOUR_SETS`, logged and standardised."""
    table = pd.read_table(located(f"tumours/{name}_database.txt.gz"), header=None, index_col=0, dtype=str)
    X = np.log2(table.iloc[1:].to_numpy(float).T)
    return _every_fifth_held_out((X - X.mean(0)) / X.std(0), table.iloc[0].to_numpy(str))


def cervical() -> TrainTest:
    """Raw miRNA counts."""
    table = pd.read_table(located("cervical/cervical.txt.gz"), index_col=0)
    return _every_fifth_held_out(table.to_numpy(float).T, np.array([name[0] for name in table.columns]))


def mixology() -> TrainTest:
    """The CEL-seq2 cells, as logged counts."""
    counts = pd.read_csv(located("mixology/sc_celseq2.count.csv.gz"))
    lines = pd.read_csv(located("mixology/sc_celseq2.metadata.csv.gz"))["cell_line_demuxlet"]
    return _every_fifth_held_out(np.log1p(counts.to_numpy(float).T), lines[counts.columns].to_numpy(str))


def pbmc3k() -> TrainTest:
    """Sparse log(1 + counts per 10,000)."""
    X = sparse.csr_matrix(io.mmread(located("pbmc3k/matrix.mtx.gz")).T, dtype=float)
    X.data = np.log1p(X.data * np.repeat(1e4 / np.ravel(X.sum(1)), np.diff(X.indptr)))
    types = pd.read_table(located("pbmc3k/cells.tsv"), index_col="barcode")["cell_type"]
    barcodes = pd.read_table(located("pbmc3k/barcodes.tsv.gz"), header=None)[0]
    return _every_fifth_held_out(X, types[barcodes].to_numpy(str))


def sequences(name: str) -> TrainTest:
    """nanog, zzz3, pbde, scop-2.1 or scop-3.33: lists of strings, positives first, labelled 1 and -1."""
    if not (importlib.util.find_spec("Bio") and importlib.util.find_spec("xopen")):
        raise Unavailable("FASTA cannot be read without Biopython and xopen")
    parts: list = []
    for part in ("train", "test"):
        sides = [torchsvm.read_fasta(located(f"sequences/{name}/{part}.{side}.fa.gz"))[1] for side in ("pos", "neg")]
        parts += [sides[0] + sides[1], np.repeat([1, -1], [len(side) for side in sides])]
    return TrainTest(*parts)


def planted(n_samples: int, length: int, n_test: int = 2000, *, real: bool = True) -> TrainTest:
    """Real sequences, shuffled in pieces of four bases, or else random ones. Half have motifs planted in them."""
    random, n = np.random.default_rng(0), n_samples + n_test
    if real:
        pieces = np.frombuffer("".join(sequences("nanog").X).upper().replace("N", "A").encode(), "S4")
        bases = pieces[random.integers(len(pieces), size=(n, length // 4), dtype=np.int32)].view("S1")
    else:
        bases = np.array(list("ACGT"), "S1")[random.integers(4, size=(n, length), dtype=np.uint8)]
    y = np.where(np.arange(n) % 2, 1, -1)
    for motif in ("CATTGTTATGCAAAT", "AGCCATCAA", "GGGTGTGGC"):
        rows = np.flatnonzero((y > 0) & (random.random(n) < 0.6))
        columns = random.integers(length - len(motif), size=len(rows))
        for offset, base in enumerate(motif):
            is_kept = random.random(len(rows)) < 0.9
            bases[rows[is_kept], columns[is_kept] + offset] = base
    X: Any = [row.tobytes().decode() for row in bases]
    return TrainTest(X[:n_samples], y[:n_samples], X[n_samples:], y[n_samples:])


def yeast() -> tuple[pd.DataFrame, pd.Series, pd.DataFrame]:
    """The expression and the known function of the 1,620 proteins that have both, and the whole network's edges."""
    classes = pd.read_table(located("yeast/vonmering_proteins.tsv.gz"), index_col=0)["class"].dropna()
    expression = pd.read_table(located("yeast/gasch_expression.txt.gz"), index_col=0)
    classes = classes[(classes != "U") & classes.index.isin(expression.index)]
    return expression.loc[classes.index], classes, pd.read_table(located("yeast/vonmering_edges.tsv.gz"))


def communities(n_nodes: int, n_edges: int, n_labelled: int) -> tuple[sparse.csr_array, TrainTest]:
    """A random network with hubs, in two halves that keep 60 in 100 of their edges to themselves."""
    random = np.random.default_rng(0)
    appeal = random.pareto(2.5, n_nodes // 2) + 1
    halves = random.integers(2, size=n_edges) ^ np.stack([np.zeros(n_edges, int), random.random(n_edges) > 0.6])
    ends = 2 * random.choice(len(appeal), (2, n_edges), p=appeal / appeal.sum()) + halves
    nodes = np.arange(n_nodes)
    split = TrainTest(nodes[:n_labelled], nodes[:n_labelled] % 2, nodes[n_labelled:], nodes[n_labelled:] % 2)
    return sparse.csr_array((np.ones(n_edges), tuple(ends)), (n_nodes, n_nodes)), split
