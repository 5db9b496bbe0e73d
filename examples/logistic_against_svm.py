"""Every sample pulls on logistic regression and on Fisher's discriminant. Only the support vectors pull on the SVM."""

import numpy as np
from sklearn.datasets import make_blobs

from torchsvm import SVC, FisherDiscriminant, LogisticRegression, plot_decision_regions

X, cluster = make_blobs([40, 30, 15], centers=[(0, 0), (3, 2), (9, -3)], cluster_std=0.9, random_state=1)
models = {"SVM": SVC(kernel="linear"), "Logistic regression": LogisticRegression(), "Fisher": FisherDiscriminant()}
plot_decision_regions(models, X, np.minimum(cluster, 1))[0].figure.savefig("logistic_against_svm.png")
