"""The samples of an evaluation, with their labels and groups, checked and in one order."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.utils import check_array
from sklearn.utils.multiclass import check_classification_targets

from torchsvm.estimators.base.targets import is_categorical, is_numeric_target
from torchsvm.features import is_anndata
from torchsvm.features.names import listed, positions

# Of two classes, one with such a name is the negative one.
_CONTROL_NAMES = frozenset(
    {"background", "benign", "control", "ctrl", "healthy", "neg", "negative", "normal", "unbound", "untreated", "wt"}
)


@dataclass(frozen=True)
class Cohort:
    X: Any
    y: NDArray
    ids: pd.Index
    classes: NDArray | None  # None for a regression.
    groups: NDArray[np.int64] | None = None  # Counted from 0.
    group_names: pd.Index | None = None  # None unless the user gave the groups.
    is_categorical: bool = False

    @classmethod
    def of(cls, X: Any, y: Any, target: NDArray, ids: pd.Index, *, has_classes: bool) -> Self:
        """`y` is as the user gave it, and `target` is the same as an array."""
        if not has_classes:
            return cls(X, check_array(target, ensure_2d=False, dtype=np.float64, input_name="y"), ids, None)
        if not is_categorical(y):
            check_classification_targets(target)
        return cls(X, target, ids, np.unique(target), is_categorical=is_categorical(y))

    def in_groups(self, groups: NDArray) -> Self:
        codes, names = pd.factorize(groups)
        rule = f"groups must name a group for each of the {len(self.ids)} samples"
        if len(codes) != len(self.ids):
            raise ValueError(f"{rule}, and it has {len(codes)} entries.")
        if codes.min() < 0:
            raise ValueError(f"{rule}, and these have none: {listed(self.ids[codes < 0])}.")
        return replace(self, groups=codes, group_names=pd.Index(names, name="group"))

    def with_classes_of(self, models: list[Any]) -> Self:
        """Its labels spelt as some fitted models spell them, and their classes added to its own."""
        if self.classes is None:
            return self
        known = np.unique(np.concatenate([model.classes_ for model in models]))
        are_numbers = [values.dtype.kind in "biuf" for values in (known, self.classes)]
        if all(are_numbers):
            places = pd.Index(known.astype(float)).get_indexer(self.classes.astype(float))
        else:
            places = positions(self.classes, known, str.casefold, may_share=True)
        is_new = places < 0
        mixes_text_and_numbers = is_new.any() and any(are_numbers) and not all(are_numbers)
        if is_new.all() or mixes_text_and_numbers:
            raise ValueError(
                f"The labels are not the model's classes. They are {listed(self.classes)}, and its classes are "
                f"{listed(known)}. Rename the labels, or choose another column."
            )
        respelt = known[places]
        if is_new.any():
            respelt = np.where(is_new, self.classes, respelt)
        return replace(self, y=respelt[self.codes], classes=np.union1d(known, respelt))

    @cached_property
    def codes(self) -> NDArray:
        """Classes counted from 0, or else the target."""
        if self.classes is None:
            return self.y
        return np.searchsorted(self.classes, self.y)

    @cached_property
    def y_to_fit(self) -> Any:
        """As a categorical, where a pipeline's step would else take the classes for numbers."""
        if self.is_categorical and is_numeric_target(self.y):
            return pd.Categorical(self.y)
        return self.y

    @property
    def genes(self) -> pd.Index:
        """The columns' names, or else their numbers."""
        if is_anndata(self.X):
            return self.X.var_names
        shape: tuple[int, ...] = getattr(self.X, "shape", ())
        width = shape[1] if len(shape) > 1 else 0
        return getattr(self.X, "columns", pd.RangeIndex(width))

    def positive_class(self, wanted: Any) -> int | None:
        """Which of two classes is positive: the one that is wanted, or else the second unless it names controls."""
        if self.classes is None or len(self.classes) != 2:
            if wanted is not None:
                raise ValueError(f"positive={wanted!r} needs two classes. With more, `by_class` has each one's scores.")
            return None
        if wanted is None:
            is_control = [str(name).casefold() in _CONTROL_NAMES for name in self.classes]
            return 0 if is_control == [False, True] else 1
        if wanted in self.classes.tolist():
            return self.classes.tolist().index(wanted)
        [place] = positions([wanted], self.classes, str.casefold).tolist()
        if place < 0:
            raise ValueError(f"positive={wanted!r} is not among the classes: {listed(self.classes)}.")
        return place
