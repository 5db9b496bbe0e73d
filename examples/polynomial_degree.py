"""Too low a degree cannot follow the classes, and too high a one follows the noise."""

from sklearn.datasets import make_moons

from torchsvm import SVC, plot_decision_regions

X, y = make_moons(100, noise=0.3, random_state=0)
models = {f"Degree {degree}": SVC(kernel="poly", degree=degree, coef0=1, C=30) for degree in (1, 3, 10)}
plot_decision_regions(models, X - X.mean(0), y)[0].figure.savefig("polynomial_degree.png")
