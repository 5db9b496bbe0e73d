"""Four labels mislead the SVM. The unlabelled samples, in grey, show the transductive one where the gap is."""

import numpy as np

from torchsvm import SVC, TransductiveSVC, plot_decision_regions

random, cluster = np.random.default_rng(0), np.repeat([0, 1], 150)
X = np.c_[np.tile(np.linspace(-8, 8, 150), 2), random.normal(3 * cluster, 0.3)]
y = np.full(300, -1)
y[[5, 20]], y[[280, 295]] = 0, 1
models = {"Supervised": SVC(kernel="linear", C=10), "Transductive": TransductiveSVC(kernel="linear")}
plot_decision_regions(models, X, y)[0].figure.savefig("semi_supervised.png")
