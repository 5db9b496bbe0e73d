"""Simulated proteins: expression and interactions each tell part of their function, and together they tell more."""

import numpy as np
import pandas as pd
from matplotlib import pyplot

import torchsvm
from torchsvm.datasets import make_expression
from torchsvm.kernels import RBF, Diffusion

random, (expression, y, *_) = np.random.default_rng(0), make_expression(600, 60, 3)
ends = random.integers(600, size=(4500, 2))
edges = ends[(y[ends[:, 0]] == y[ends[:, 1]]) | (random.random(4500) < 0.35)]
X = pd.DataFrame(np.c_[expression, random.normal(size=(600, 20))]).assign(protein=range(600)).rename(columns=str)
graph = Diffusion(np.r_[edges, np.c_[X["protein"], X["protein"]]], beta=3, normalize=True)  # Loops keep lone nodes.
kernels = {
    "expression": RBF().on(slice(60)),
    "network": graph.normalized().on("protein"),
    "noise": RBF().on(slice(60, 80)),
}

models = {name: torchsvm.SVC(kernel=kernel) for name, kernel in kernels.items()}
models["fused"] = torchsvm.MultipleKernelSVC(kernels)
results = torchsvm.evaluate(models, X, y)
left, right = pyplot.subplots(1, 2, figsize=(8, 2.6), layout="constrained")[1]
left.barh(list(results), [result.accuracy for result in results.values()])
right.barh(list(kernels), models["fused"].fit(X, y).weights_)
left.set_xlabel("Cross-validated accuracy")
right.set_xlabel("Learned weight")
left.figure.savefig("fusion.png")
