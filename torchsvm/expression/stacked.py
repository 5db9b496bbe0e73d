"""An expression model's whole fit, for thousands of labellings at once."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from torchsvm.expression.blending import Blending, by_class
from torchsvm.expression.matrices import as_dense, entries
from torchsvm.expression.scales import Scale
from torchsvm.expression.tuning import tested_scores
from torchsvm.runtime import spans
from torchsvm.search.stacked import Study, Task
from torchsvm.search.stacked_fits import StackedFits

_SCORES_AT_ONCE = 1 << 21  # For the outer fits. Their inner ones hold five times as many.


@dataclass(frozen=True)
class PreparedStudy:
    """A `Study` of `values` that each fit transforms as its own training samples decide."""

    study: Study
    blending: Blending
    scale: str
    values: Any

    def predict(self, X: Any, tasks: Sequence[Task], groups: NDArray | None) -> list[NDArray] | None:
        """As `Study.predict`, for the X that `values` came from. Tasks with the same transform are fitted together."""
        if np.isnan(entries(self.values)).any():
            return None  # What stands in for a missing value then depends on the fitted model too.
        alike = defaultdict(list)
        for position, task in enumerate(tasks):
            alike[Scale.constants(self.values[task.train], self.scale)].append(position)

        answers = {}
        scores_a_task = len(self.study.recipes) * len(tasks[0].labels) * (tasks[0].labels.max() + 1)
        for positions in alike.values():
            scale = Scale.fit(self.values[tasks[positions[0]].train], self.scale)
            transformed = as_dense(scale.transform(self.values))
            for batch in spans(len(positions), _SCORES_AT_ONCE // int(scores_a_task)):
                nested = [self.study.with_inner_fits(tasks[position], groups) for position in positions[batch]]
                by_task = self.study.fit_all(transformed, nested, StackedFits.scores)
                if by_task is None:
                    return None
                for position, fits, scores in zip(positions[batch], nested, by_task, strict=True):
                    answers[position] = self._calls(fits, scores)
        return [answers[position] for position in range(len(tasks))]

    def _calls(self, fits: list[Task], scores: NDArray) -> NDArray[np.int64]:
        """The first fit's predictions, as tuned by the others. `scores` is (fits, candidates, samples, machines)."""
        task, *inner_fits = fits
        classes, sizes = np.unique(task.labels[task.train], return_counts=True)
        test_scores = by_class(scores[0][:, task.test])[..., classes]
        if not inner_fits:
            return classes[test_scores[0].argmax(1)]
        truth = np.searchsorted(classes, np.concatenate([task.labels[fit.test] for fit in inner_fits]))
        blend = self.blending.fit(tested_scores(inner_fits, scores[1:])[..., classes], truth, sizes)
        return classes[blend.logits(test_scores).argmax(1)]
