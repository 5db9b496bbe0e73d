"""An expression model's whole fit, for thousands of labellings at once."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from torchsvm.expression.preparation import Preparation, read_matrix
from torchsvm.expression.scales import Scale, entries, recognise
from torchsvm.search.stacked import Study, Task


@dataclass(frozen=True)
class PreparedStudy:
    """A `Study` of values that each fit transforms as its own training samples decide."""

    study: Study
    scale: str

    def predict(self, X: Any, tasks: Sequence[Task], groups: NDArray | None) -> list[NDArray] | None:
        """As `Study.predict`. Tasks whose transforms come out alike are fitted together."""
        values = read_matrix(X)[0]
        if np.isnan(entries(values)).any():
            return None  # What stands in for a missing value then depends on the fitted model too.
        alike = defaultdict(list)
        for position, task in enumerate(tasks):
            training = values[task.train]
            if self.scale == "auto":
                kind = recognise(training)
            else:
                kind = self.scale
            alike[Scale.constants(training, kind)].append(position)

        answers: dict[int, NDArray] = {}
        for positions in alike.values():
            scale = Preparation.fit(values[tasks[positions[0]].train], self.scale, [])[0].scale
            transformed = scale.transform(values)
            if sparse.issparse(transformed):
                dense = transformed.toarray()
            else:
                dense = transformed
            predicted = self.study.predict(dense, [tasks[position] for position in positions], groups)
            if predicted is None:
                return None
            answers |= zip(positions, predicted, strict=True)
        return [answers[position] for position in range(len(tasks))]
