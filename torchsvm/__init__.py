"""Kernel methods on CPU and CUDA, with scikit-learn's interface and answers."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from torchsvm import kernels as kernels
    from torchsvm.estimators.distributed import fit_distributed as fit_distributed
    from torchsvm.estimators.fisher import FisherDiscriminant as FisherDiscriminant
    from torchsvm.estimators.kernel_logistic import KernelLogisticRegression as KernelLogisticRegression
    from torchsvm.estimators.linear_svc import LinearSVC as LinearSVC
    from torchsvm.estimators.logistic import LogisticRegression as LogisticRegression
    from torchsvm.estimators.multiple_kernels import MultipleKernelSVC as MultipleKernelSVC
    from torchsvm.estimators.neighbours import KNeighborsClassifier as KNeighborsClassifier
    from torchsvm.estimators.one_class import OneClassSVM as OneClassSVM
    from torchsvm.estimators.svc import SVC as SVC
    from torchsvm.estimators.svc import NuSVC as NuSVC
    from torchsvm.estimators.svr import SVR as SVR
    from torchsvm.estimators.svr import NuSVR as NuSVR
    from torchsvm.estimators.transductive import TransductiveSVC as TransductiveSVC
    from torchsvm.estimators.trees import DecisionTreeClassifier as DecisionTreeClassifier
    from torchsvm.estimators.trees import RandomForestClassifier as RandomForestClassifier
    from torchsvm.io.expression import read as read
    from torchsvm.io.libsvm import write_libsvm as write_libsvm
    from torchsvm.io.lsgkm import read_lsgkm as read_lsgkm
    from torchsvm.io.lsgkm import write_lsgkm as write_lsgkm
    from torchsvm.io.networks import read_network as read_network
    from torchsvm.io.sequences import read_fasta as read_fasta
    from torchsvm.persist import load as load
    from torchsvm.persist import save as save
    from torchsvm.report.logo import plot_logo as plot_logo
    from torchsvm.report.page import write_report as write_report
    from torchsvm.report.regions import plot_decision_regions as plot_decision_regions
    from torchsvm.search.grid import GridSearchCV as GridSearchCV
    from torchsvm.study.attribution import hypothetical_scores as hypothetical_scores
    from torchsvm.study.attribution import importance_scores as importance_scores
    from torchsvm.study.attribution import mutation_effects as mutation_effects
    from torchsvm.study.evaluation import evaluate as evaluate
    from torchsvm.study.expression import ExpressionClassifier as ExpressionClassifier
    from torchsvm.study.selection import SelectGenes as SelectGenes
    from torchsvm.study.variants import WordWeights as WordWeights
    from torchsvm.study.variants import delta_svm as delta_svm
    from torchsvm.study.variants import mutagenesis as mutagenesis
    from torchsvm.study.variants import word_weights as word_weights

__version__ = "0.1.0"

# torch and scikit-learn take seconds to import, which `torchsvm --help` should not pay.
_NAMES = {
    "estimators.distributed": ["fit_distributed"],
    "estimators.fisher": ["FisherDiscriminant"],
    "estimators.kernel_logistic": ["KernelLogisticRegression"],
    "estimators.linear_svc": ["LinearSVC"],
    "estimators.logistic": ["LogisticRegression"],
    "estimators.multiple_kernels": ["MultipleKernelSVC"],
    "estimators.neighbours": ["KNeighborsClassifier"],
    "estimators.one_class": ["OneClassSVM"],
    "estimators.svc": ["SVC", "NuSVC"],
    "estimators.svr": ["SVR", "NuSVR"],
    "estimators.transductive": ["TransductiveSVC"],
    "estimators.trees": ["DecisionTreeClassifier", "RandomForestClassifier"],
    "io.expression": ["read"],
    "io.libsvm": ["write_libsvm"],
    "io.lsgkm": ["read_lsgkm", "write_lsgkm"],
    "io.networks": ["read_network"],
    "io.sequences": ["read_fasta"],
    "persist": ["load", "save"],
    "report.logo": ["plot_logo"],
    "report.page": ["write_report"],
    "report.regions": ["plot_decision_regions"],
    "search.grid": ["GridSearchCV"],
    "study.attribution": ["hypothetical_scores", "importance_scores", "mutation_effects"],
    "study.evaluation": ["evaluate"],
    "study.expression": ["ExpressionClassifier"],
    "study.selection": ["SelectGenes"],
    "study.variants": ["WordWeights", "delta_svm", "mutagenesis", "word_weights"],
}
_HOMES = {name: module for module, names in _NAMES.items() for name in names}
__all__ = ["kernels", *_HOMES]


def __getattr__(name: str) -> Any:
    if name == "kernels":
        return importlib.import_module("torchsvm.kernels")
    if name in _HOMES:
        return getattr(importlib.import_module(f"torchsvm.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'torchsvm' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
