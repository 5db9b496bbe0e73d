"""Labels that are pure noise score at chance, however genes are selected and samples are repeated."""

import numpy as np
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline

from torchsvm import SVC, SelectGenes, evaluate

NOISE = np.random.default_rng(0).normal(size=(40, 1000))
LABELS = np.arange(40) % 2


def test_genes_are_selected_inside_each_fold():
    inside = evaluate(make_pipeline(SelectGenes(20), SVC(kernel="linear")), NOISE, LABELS)
    beforehand = evaluate(SVC(kernel="linear"), SelectGenes(20).fit_transform(NOISE, LABELS), LABELS)
    assert inside.accuracy < 0.7
    assert beforehand.accuracy > 0.85


def test_a_patients_replicates_are_held_out_together_and_count_as_one_in_the_interval():
    patients = np.repeat(np.arange(40), 3)
    X = NOISE[patients] + np.random.default_rng(1).normal(0, 0.1, (120, 1000))
    grouped = evaluate(SVC(kernel="linear"), X, LABELS[patients], groups=patients)
    assert grouped.accuracy < 0.7
    assert evaluate(SVC(kernel="linear"), X, LABELS[patients], cv=KFold(5, shuffle=True)).accuracy > 0.9
    interval = grouped.estimates["accuracy"]
    assert interval.high - interval.low > 0.25  # About 0.30 for 40 independent samples, and 0.18 for 120.
