"""An SVM, a tree and the nearest neighbour, on the two best of Khan's genes for telling four tumours apart."""

from torchsvm import SVC, DecisionTreeClassifier, KNeighborsClassifier, SelectGenes, plot_decision_regions
from torchsvm.datasets import load_khan

X, y, *_ = load_khan()
genes = SelectGenes(2).fit(X, y).get_support(indices=True)
tree = DecisionTreeClassifier(criterion="entropy", max_depth=3, random_state=0)
models = {"SVM": SVC(), "Decision tree": tree, "Nearest neighbour": KNeighborsClassifier(1)}
plot_decision_regions(models, X, y, genes=genes)[0].figure.savefig("three_classifiers.png")
print(tree.fit(X[:, genes], y).rules([f"x[{gene}]" for gene in genes]))
