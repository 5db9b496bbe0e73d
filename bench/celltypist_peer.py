"""Trains CellTypist on one h5ad file and scores it on another, each when a line on standard input asks for it.

It is a script, for the interpreter of another environment: CellTypist 1.7 needs a scikit-learn older than 1.8.
"""

import resource
import sys
from typing import Any

import celltypist  # type: ignore[import-not-found]
import scanpy  # type: ignore[import-not-found]


def logged(path: str) -> Any:
    cells = scanpy.read_h5ad(path)
    scanpy.pp.normalize_total(cells, target_sum=1e4)
    scanpy.pp.log1p(cells)
    return cells


if __name__ == "__main__":
    answers = sys.stdout
    sys.stdout = sys.stderr
    training, held_out = map(logged, sys.argv[1:])
    print("ready", file=answers, flush=True)
    for line in sys.stdin:
        if line.strip() == "train":
            model = celltypist.train(training, "cell_type", n_jobs=-1)
            print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024, file=answers, flush=True)
        else:
            calls = celltypist.annotate(held_out, model).predicted_labels["predicted_labels"]
            print((calls.astype(str) == held_out.obs["cell_type"].astype(str)).mean(), file=answers, flush=True)
