"""A spectrum kernel finds a motif that was planted in half of some random sequences."""

import numpy as np
from matplotlib import pyplot

import torchsvm
from torchsvm.kernels import Spectrum

random, y = np.random.default_rng(0), np.arange(600) % 2
sequences = ["".join(random.choice(list("ACGT"), 60)) for _ in y]
sequences = [own[:25] + "TGACTCAT" + own[33:] if label else own for own, label in zip(sequences, y, strict=True)]
model = torchsvm.SVC(kernel=Spectrum(5).normalized())
print(torchsvm.evaluate(model, sequences, y))

ax = pyplot.subplots(figsize=(9, 2.2), layout="constrained")[1]
torchsvm.plot_logo(torchsvm.importance_scores(model.fit(sequences, y), sequences[1:2])[0], ax=ax)
ax.set_ylabel("Importance")
ax.figure.savefig("spectrum_on_dna.png")
