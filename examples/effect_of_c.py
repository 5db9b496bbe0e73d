"""A small C buys a wide margin with many mistakes inside it. A large one lets few samples decide."""

from sklearn.datasets import make_blobs

from torchsvm import SVC, plot_decision_regions

X, y = make_blobs(80, centers=[(0, 0), (2.6, 2)], random_state=3)
axes = plot_decision_regions({f"C = {C:g}": SVC(kernel="linear", C=C) for C in (0.01, 0.3, 100)}, X, y)
axes[0].figure.savefig("effect_of_c.png")
