"""Seeded data, and checks that share no code with the package."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np

ROOT = Path(__file__).parents[2]


def blobs(n, columns=5, classes=2, *, spread=1.0, seed=0, dtype=np.float64):
    """Overlapping Gaussian classes."""
    random = np.random.default_rng(seed)
    y = random.permutation(np.arange(n) % classes)
    centres = random.normal(size=(classes, columns)) * spread * 2 / np.sqrt(columns)
    return (centres[y] + random.normal(size=(n, columns))).astype(dtype), y


def optimality_gap(K, coef, linear, lower, upper, group=0):
    """The largest violation of the optimality conditions, after asserting that `coef` is within its bounds."""
    assert np.all((lower <= coef) & (coef <= upper))
    gradient, group = K @ coef + linear, np.broadcast_to(group, len(coef))
    return max(
        gradient[(group == g) & (coef > lower)].max(initial=-np.inf)
        - gradient[(group == g) & (coef < upper)].min(initial=np.inf)
        for g in np.unique(group)
    )


def binary_gap(model, K, y):
    """The same for a fitted two-class `SVC`, from its public attributes."""
    coef, signs = np.zeros(len(y)), np.where(y == model.classes_[1], 1.0, -1.0)
    coef[model.support_] = model.dual_coef_[0]
    assert abs(coef.sum()) <= 1e-9 * np.abs(coef).sum()
    return optimality_gap(K, coef, -signs, np.minimum(0, model.C * signs), np.maximum(0, model.C * signs))


def run_python(*arguments, without=(), **options):
    """A fresh interpreter that finds this checkout."""
    environment = {name: value for name, value in os.environ.items() if name not in without}
    environment["PYTHONPATH"] = os.pathsep.join([str(ROOT), str(ROOT / "kernels"), os.environ.get("PYTHONPATH", "")])
    environment |= options.pop("env", {})
    return subprocess.run([sys.executable, *arguments], capture_output=True, text=True, env=environment, **options)
