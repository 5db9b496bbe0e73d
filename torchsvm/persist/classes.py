"""The classes that a model file may hold. Loading makes these and sets their attributes, and runs nothing else."""

from sklearn import model_selection
from sklearn.feature_selection import SelectKBest, f_classif, f_regression
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import MaxAbsScaler, MinMaxScaler, StandardScaler

from torchsvm import kernels
from torchsvm.estimators import multiclass
from torchsvm.estimators.calibration import Calibration
from torchsvm.estimators.fisher import FisherDiscriminant
from torchsvm.estimators.kernel_logistic import KernelLogisticRegression
from torchsvm.estimators.linear_svc import LinearSVC
from torchsvm.estimators.logistic import LogisticRegression
from torchsvm.estimators.multiple_kernels import MultipleKernelSVC
from torchsvm.estimators.neighbours import KNeighborsClassifier
from torchsvm.estimators.one_class import OneClassSVM
from torchsvm.estimators.svc import SVC, NuSVC
from torchsvm.estimators.svr import SVR, NuSVR
from torchsvm.estimators.transductive import TransductiveSVC
from torchsvm.estimators.trees import DecisionTreeClassifier, RandomForestClassifier
from torchsvm.features import Samples
from torchsvm.gram import Expansion, Neighbours
from torchsvm.kernels import base
from torchsvm.kernels.graphs import Network
from torchsvm.kernels.landmarks import Landmarks
from torchsvm.kernels.strings import tables
from torchsvm.kernels.strings.alphabet import Alphabet
from torchsvm.kernels.strings.base import Comparison
from torchsvm.kernels.strings.gapped import GappedSums
from torchsvm.kernels.supplied import Precomputed
from torchsvm.kernels.trees import Trees
from torchsvm.search import GridSearchCV
from torchsvm.study.expression import ExpressionClassifier
from torchsvm.study.fitted import Fitted
from torchsvm.study.novelty import Novelty
from torchsvm.study.preparation import Preparation
from torchsvm.study.scales import Scale
from torchsvm.study.scaling import GeneScaler
from torchsvm.study.selection import SelectGenes

_ESTIMATORS = (
    *(SVC, NuSVC, SVR, NuSVR, OneClassSVM, LinearSVC, LogisticRegression, KernelLogisticRegression),
    *(FisherDiscriminant, KNeighborsClassifier, MultipleKernelSVC, TransductiveSVC),
    *(DecisionTreeClassifier, RandomForestClassifier),
    *(ExpressionClassifier, GridSearchCV, SelectGenes),
    *(Pipeline, SelectKBest, StandardScaler, MinMaxScaler, MaxAbsScaler),
)
_KERNELS = (
    *(kernels.Linear, kernels.Polynomial, kernels.RBF, kernels.Sigmoid, kernels.Exponential, Precomputed),
    *(kernels.Spectrum, kernels.Mismatch, kernels.GappedKmer, GappedSums),
    *(kernels.Diffusion, kernels.RegularizedLaplacian, kernels.Forest, base.Nystroem),
    *(base.Sum, base.Product, base.Affine, base.Power, base.Normalized, base.OnColumns),
)
_PARTS = (
    *(Expansion, Samples, Calibration, multiclass.TwoClasses, multiclass.OneVsOne, multiclass.OneVsRest),
    *(Alphabet, Comparison, tables.Table, tables.FoldedTable, tables.Vocabulary),
    *(Landmarks, Neighbours, Network, Trees),
    *(Fitted, GeneScaler, Novelty, Preparation, Scale),
)
_SPLITTERS = (
    "KFold",
    "StratifiedKFold",
    "GroupKFold",
    "StratifiedGroupKFold",
    "ShuffleSplit",
    "StratifiedShuffleSplit",
    "GroupShuffleSplit",
    "LeaveOneOut",
    "LeaveOneGroupOut",
)

# A file knows each by this name, and its attributes by theirs. To change either takes a new version and a migration.
CLASSES: dict[str, type] = {kind.__name__: kind for kind in (*_ESTIMATORS, *_KERNELS, *_PARTS)}
CLASSES |= {name: getattr(model_selection, name) for name in _SPLITTERS}
FUNCTIONS = {function.__name__: function for function in (f_classif, f_regression)}
