"""Two genes part Golub's leukaemias, and the SVM draws the line that leaves the widest margin.

Give it the study's matrix and labels, such as GenePattern's: leukaemia_genes.py all_aml_train.gct all_aml_train.cls
"""

import sys

import numpy as np

import torchsvm

data = torchsvm.read(sys.argv[1], labels=sys.argv[2])
logged, y = np.log10(data.to_df().clip(100, 16_000)), data.obs["label"]  # As the study's authors did.
standard = ((logged - logged.mean()) / logged.std()).dropna(axis=1)
genes = torchsvm.SelectGenes(2, method="rfe", step=0.1).fit(standard, y).get_feature_names_out()
ax = torchsvm.plot_decision_regions({"Maximum margin": torchsvm.SVC(kernel="linear", C=1e4)}, logged, y, genes=genes)[0]
ax.figure.savefig("leukaemia_genes.png")
