"""Expression and interactions each tell part of a yeast protein's function, and together they tell more.

Give it a row of expression for each protein, their `class`, and edges: fusion.py expression.tsv classes.tsv edges.tsv
"""

import sys

import numpy as np
from matplotlib import pyplot

import torchsvm
from torchsvm.kernels import RBF, Diffusion

data = torchsvm.read(sys.argv[1], labels=sys.argv[2])
data = data[data.obs["class"].notna() & (data.obs["class"] != "U")]  # U is for unknown.
X, y = data.to_df().assign(protein=data.obs_names), data.obs["class"]
X[noise := [f"noise {i}" for i in range(20)]] = np.random.default_rng(0).normal(size=(len(X), 20))
network = Diffusion(torchsvm.read_network(sys.argv[3]), beta=3, normalize=True).normalized()
kernels = {"expression": RBF().on(data.var_names), "network": network.on("protein"), "noise": RBF().on(noise)}

models = {name: torchsvm.SVC(kernel=kernel) for name, kernel in kernels.items()}
models["fused"] = torchsvm.MultipleKernelSVC(kernels)
results = torchsvm.evaluate(models, X, y)
left, right = pyplot.subplots(1, 2, figsize=(8, 2.6), layout="constrained")[1]
left.barh(list(results), [result.accuracy for result in results.values()])
right.barh(list(kernels), models["fused"].fit(X, y).weights_)
left.set_xlabel("Cross-validated accuracy")
right.set_xlabel("Learned weight")
left.figure.savefig("fusion.png")
