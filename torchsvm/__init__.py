"""Kernel methods on CPU and CUDA, with scikit-learn's interface and answers."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from torchsvm import kernels as kernels
    from torchsvm import nn as nn
    from torchsvm.distributed.fit import fit_distributed as fit_distributed
    from torchsvm.estimators.fisher import FisherDiscriminant as FisherDiscriminant
    from torchsvm.estimators.genes.selection import SelectGenes as SelectGenes
    from torchsvm.estimators.kernel_logistic import KernelLogisticRegression as KernelLogisticRegression
    from torchsvm.estimators.kernel_ridge import KernelRidge as KernelRidge
    from torchsvm.estimators.linear.logistic import LogisticRegression as LogisticRegression
    from torchsvm.estimators.linear.svc import LinearSVC as LinearSVC
    from torchsvm.estimators.linear.svr import LinearSVR as LinearSVR
    from torchsvm.estimators.multi_output.wrappers import MultiOutputClassifier as MultiOutputClassifier
    from torchsvm.estimators.multi_output.wrappers import MultiOutputRegressor as MultiOutputRegressor
    from torchsvm.estimators.neighbours import KNeighborsClassifier as KNeighborsClassifier
    from torchsvm.estimators.svm.multiple_kernels import MultipleKernelSVC as MultipleKernelSVC
    from torchsvm.estimators.svm.one_class import OneClassSVM as OneClassSVM
    from torchsvm.estimators.svm.svc import SVC as SVC
    from torchsvm.estimators.svm.svc import NuSVC as NuSVC
    from torchsvm.estimators.svm.svr import SVR as SVR
    from torchsvm.estimators.svm.svr import NuSVR as NuSVR
    from torchsvm.estimators.svm.transductive import TransductiveSVC as TransductiveSVC
    from torchsvm.estimators.trees import DecisionTreeClassifier as DecisionTreeClassifier
    from torchsvm.estimators.trees import RandomForestClassifier as RandomForestClassifier
    from torchsvm.evaluation.cross_validation import evaluate as evaluate
    from torchsvm.expression.classifier import ExpressionClassifier as ExpressionClassifier
    from torchsvm.io.expression.reader import read as read
    from torchsvm.io.genomes.fasta import read_fasta as read_fasta
    from torchsvm.io.genomes.meme import write_meme as write_meme
    from torchsvm.io.models.libsvm import write_libsvm as write_libsvm
    from torchsvm.io.models.lsgkm import read_lsgkm as read_lsgkm
    from torchsvm.io.models.lsgkm import write_lsgkm as write_lsgkm
    from torchsvm.io.networks.edges import read_network as read_network
    from torchsvm.persist import load as load
    from torchsvm.persist import save as save
    from torchsvm.report.logo import plot_logo as plot_logo
    from torchsvm.report.page import write_report as write_report
    from torchsvm.report.regions import plot_decision_regions as plot_decision_regions
    from torchsvm.runtime import saved_as as saved_as
    from torchsvm.search.grid import GridSearchCV as GridSearchCV
    from torchsvm.sequences.attribution import hypothetical_scores as hypothetical_scores
    from torchsvm.sequences.attribution import importance_scores as importance_scores
    from torchsvm.sequences.attribution import mutation_effects as mutation_effects
    from torchsvm.sequences.background import matched_background as matched_background
    from torchsvm.sequences.motifs import Motif as Motif
    from torchsvm.sequences.motifs import motifs as motifs
    from torchsvm.sequences.mutagenesis import mutagenesis as mutagenesis
    from torchsvm.sequences.peaks import read_peaks as read_peaks
    from torchsvm.sequences.scoring import score_variants as score_variants
    from torchsvm.sequences.variants import WordWeights as WordWeights
    from torchsvm.sequences.variants import delta_svm as delta_svm
    from torchsvm.sequences.variants import word_weights as word_weights

__version__ = "0.2.0"

# torch and scikit-learn take seconds to import, which `torchsvm --help` should not pay.
_NAMES = {
    "distributed.fit": ["fit_distributed"],
    "estimators.fisher": ["FisherDiscriminant"],
    "estimators.genes.selection": ["SelectGenes"],
    "estimators.kernel_logistic": ["KernelLogisticRegression"],
    "estimators.kernel_ridge": ["KernelRidge"],
    "estimators.linear.logistic": ["LogisticRegression"],
    "estimators.linear.svc": ["LinearSVC"],
    "estimators.linear.svr": ["LinearSVR"],
    "estimators.multi_output.wrappers": ["MultiOutputClassifier", "MultiOutputRegressor"],
    "estimators.neighbours": ["KNeighborsClassifier"],
    "estimators.svm.multiple_kernels": ["MultipleKernelSVC"],
    "estimators.svm.one_class": ["OneClassSVM"],
    "estimators.svm.svc": ["SVC", "NuSVC"],
    "estimators.svm.svr": ["SVR", "NuSVR"],
    "estimators.svm.transductive": ["TransductiveSVC"],
    "estimators.trees": ["DecisionTreeClassifier", "RandomForestClassifier"],
    "evaluation.cross_validation": ["evaluate"],
    "expression.classifier": ["ExpressionClassifier"],
    "io.expression.reader": ["read"],
    "io.genomes.fasta": ["read_fasta"],
    "io.genomes.meme": ["write_meme"],
    "io.models.libsvm": ["write_libsvm"],
    "io.models.lsgkm": ["read_lsgkm", "write_lsgkm"],
    "io.networks.edges": ["read_network"],
    "persist": ["load", "save"],
    "report.logo": ["plot_logo"],
    "report.page": ["write_report"],
    "report.regions": ["plot_decision_regions"],
    "runtime": ["saved_as"],
    "search.grid": ["GridSearchCV"],
    "sequences.attribution": ["hypothetical_scores", "importance_scores", "mutation_effects"],
    "sequences.background": ["matched_background"],
    "sequences.motifs": ["Motif", "motifs"],
    "sequences.mutagenesis": ["mutagenesis"],
    "sequences.peaks": ["read_peaks"],
    "sequences.scoring": ["score_variants"],
    "sequences.variants": ["WordWeights", "delta_svm", "word_weights"],
}
_HOMES = {name: module for module, names in _NAMES.items() for name in names}
__all__ = ["kernels", "nn", *_HOMES]


def __getattr__(name: str) -> Any:
    if name in ("kernels", "nn"):
        return importlib.import_module(f"torchsvm.{name}")
    if name in _HOMES:
        return getattr(importlib.import_module(f"torchsvm.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'torchsvm' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
