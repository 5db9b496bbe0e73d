"""95% intervals for scores of held-out predictions.

The usual formulas take predictions to be independent, and in cross-validation they are not, for three reasons.

- Each sample helps to train the models that predict the others, so errors in different folds go together, and the
  training sets vary from study to study as well. Variances are multiplied by a factor for that.
- Samples of one group, such as a patient, resemble each other. How much is estimated from the groups' own scores.
- With repeats a sample is predicted again, which is given no credit.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import special

from torchsvm.runtime.counting import earlier_occurrences

_Z = float(special.ndtri(0.975))
# What cross-validation adds to a variance, as a share of it, when nearly all samples are trained on. Theory gives 1
# for a model that has learned only noise and 0 for one that no sample changes. Simulation settled these.
_ADDED_AT_CHANCE = 0.85
_ADDED_WHEN_PERFECT = 0.5
_MORE_FOR_RANKS = 1.1  # A ranking follows each change in the model, where most calls stay as they are.
_ADDED_TO_A_LOSS = 0.15
_ADDED_BY_OVERFITTING = 3.7
_ADDED_BY_FEW_SAMPLES = 45  # Over their number. Among few, a model can look stable by luck.
_SECOND_ORDER = 1.3  # The standard error of R² for a model that gives the mean, in units of one sample's share.
_UNSEEN_DISAGREEMENT = 0.7
_GRID = np.linspace(0, 1, 2001)


class Estimate(NamedTuple):
    """A score, and the limits of its 95% interval."""

    value: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.value:.3f}  ({self.low:.3f} to {self.high:.3f})"


class Measured(NamedTuple):
    estimate: Estimate
    influences: NDArray[np.float64]  # (predictions,): what each adds to the score's error, to first order.
    step: float = 0.0  # About what one more mistake would change it by, if it counts mistakes.


@dataclass(frozen=True)
class Design:
    """How the predictions came about. Each array has an entry for each of them."""

    rows: NDArray[np.int64]
    groups: NDArray[np.int64] | None
    training_share: float  # Of the samples, those that a fold's model was fitted to. It is 0 for another cohort.
    usual_likeness: float = 1.0  # How alike a group's predictions are taken to be where no error shows it, 0 to 1.
    overfitting: float = 0.15  # The share of a regression's squared error that comes of predicting too boldly.

    def proportion(
        self, hits: NDArray[np.bool_], among: NDArray[np.bool_], chance: float, pooling: float = 1
    ) -> Measured:
        """The share of hits among some predictions, with Wilson's interval for `pooling` times as many."""
        count = int(among.sum())
        value = float(hits[among].mean())
        influences = among * (hits - value) / count
        return self.bounded(value, influences, among, _GRID * (1 - _GRID) / (pooling * count), chance)

    def mean_sensitivity(self, hits: NDArray[np.bool_], truth: NDArray[np.int64]) -> Measured:
        """Wilson's interval shrinks for few samples, more than is right for a mean over several small classes.

        So each class's is found for as many samples as the mean rests on, and then stretched back.
        """
        labels, sizes = np.unique(truth, return_counts=True)
        pooling = float(np.sum(1 / sizes) ** 2 / np.sum(1 / sizes**2))
        chance = 1 / max(len(labels), 2)
        return self.mean([self.proportion(hits, truth == label, chance, pooling) for label in labels], pooling**0.5)

    def bounded(
        self,
        value: float,
        influences: NDArray,
        among: NDArray[np.bool_],
        variances: NDArray,
        chance: float,
        ranks: bool = False,
    ) -> Measured:
        """A score from 0 to 1. The interval holds each true value from which it is within 1.96 standard errors.

        `variances` are what independent predictions would give, if the truth were each of the values of `grid()`.
        """
        skill = np.clip((_GRID - chance) / max(1 - chance, 1e-9), 0, 1)
        added = _ADDED_AT_CHANCE + (_ADDED_WHEN_PERFECT - _ADDED_AT_CHANCE) * skill
        if ranks:
            added *= _MORE_FOR_RANKS
        variances = variances * self._inflation(added) * self._group_effect(influences, among)
        quantile = _Z if self.groups is None else self._quantile
        plausible = np.r_[value, _GRID[(_GRID - value) ** 2 <= quantile**2 * variances]]
        return Measured(Estimate(value, float(plausible.min()), float(plausible.max())), influences, 1 / among.sum())

    def mean_loss(self, losses: NDArray, most: float = np.inf) -> Measured:
        """The mean of positive losses, with a t interval on its logarithm."""
        value = float(losses.mean())
        if not value:
            return Measured(Estimate(0.0, 0.0, 0.0), np.zeros(len(losses)))
        on_log = losses / losses.sum() - 1 / len(losses)
        factor = _exp(self._reach(on_log))
        return Measured(Estimate(value, value / factor, min(value * factor, most)), value * on_log)

    def unexplained_share(self, errors: NDArray, deviations: NDArray) -> Measured:
        """The errors' sum of squares over that of the target's deviations from its mean, with a t interval likewise.

        The deviations are from the samples' own mean, which makes them too small by one unit's share. And for a model
        that always gives about the mean, the two sums rise and fall together, so that what is left of the variance is
        of the second order.
        """
        if not (errors.any() and deviations.any()):
            value = 0.0 if deviations.any() else np.nan
            return Measured(Estimate(value, value, value), np.zeros(len(errors)))
        value = float(errors @ errors / (deviations @ deviations))
        on_log = errors**2 / (errors @ errors) - deviations**2 / (deviations @ deviations)
        one_unit = min(self._variance(deviations) / len(errors) / (deviations @ deviations), 0.5)
        boldness = min(float(np.var(errors + deviations) / np.var(deviations)), 1)  # The predictions' variance.
        first_order = self._reach(on_log, _ADDED_BY_FEW_SAMPLES * one_unit * boldness)
        reach = float(np.hypot(first_order, _SECOND_ORDER * self._quantile * one_unit))
        middle = value * (1 - one_unit)
        return Measured(Estimate(value, middle / _exp(reach), max(middle * _exp(reach), value)), value * on_log)

    def mean(self, parts: list[Measured], stretch: float = 1) -> Measured:
        """Of scores from 0 to 1. Their distances to their limits are combined as their errors are correlated."""
        if len(parts) == 1:
            return parts[0]
        values, lows, highs = np.array([part.estimate for part in parts]).T
        totals = np.array([self._unit_totals(part.influences) for part in parts])
        norms = np.linalg.norm(totals, axis=1, keepdims=True)
        directions = totals / np.where(norms > 0, norms, 1)
        correlations = directions @ directions.T
        np.fill_diagonal(correlations, 1)

        def combined(distances: NDArray) -> float:
            return stretch * float(np.sqrt(max(distances @ correlations @ distances, 0))) / len(parts)

        value = float(values.mean())
        estimate = Estimate(value, max(value - combined(values - lows), 0), min(value + combined(highs - values), 1))
        step = float(np.mean([part.step for part in parts])) / len(parts)
        return Measured(estimate, np.mean([part.influences for part in parts], 0), step)

    def difference(self, first: Measured, second: Measured) -> Estimate:
        """Of two models' scores on the same predictions. Pairing them makes the t interval narrow.

        Models that happen to agree here may differ on other samples, so a few disagreements are always allowed for.
        """
        value = first.estimate.value - second.estimate.value
        widths = [measured.estimate.high - measured.estimate.low for measured in (first, second)]
        unseen = _UNSEEN_DISAGREEMENT * float(np.mean(widths)) / self._n_independent**0.5
        unseen = max(unseen, _Z * first.step * len(self.rows) / len(np.unique(self.rows)))
        reach = float(np.hypot(self._reach(first.influences - second.influences), unseen))
        return Estimate(value, value - reach, value + reach)

    def _reach(self, influences: NDArray, added: float = 0.0) -> float:
        """Half the width of a t interval."""
        added += _ADDED_TO_A_LOSS + _ADDED_BY_OVERFITTING * self.overfitting
        if self._n_independent < 2:
            return np.inf
        return self._quantile * float(np.sqrt(self._variance(influences) * self._inflation(added)))

    def _inflation(self, added: NDArray | float) -> NDArray | float:
        return self._times_predicted * (1 + added * self.training_share)

    @cached_property
    def _times_predicted(self) -> float:
        return len(self.rows) / len(np.unique(self.rows))

    def _variance(self, influences: NDArray) -> float:
        totals = self._unit_totals(influences)
        return float(totals @ totals) * self._n_independent / max(self._n_independent - 1, 1)

    def _group_effect(self, influences: NDArray, among: NDArray[np.bool_]) -> float:
        """By what factor the groups raise a variance: 1 if they hardly matter, and at most their size."""
        if self.groups is None:
            return 1.0
        sizes = self._unit_totals(among.astype(float))
        most = float(sizes @ sizes / sizes.sum())
        if not influences.any():
            return 1 + self.usual_likeness * (most - 1)
        return float(np.clip(self._variance(influences) / (influences @ influences), 1, most))

    def _unit_totals(self, values: NDArray) -> NDArray:
        return np.bincount(self._units, values)

    @cached_property
    def _units(self) -> NDArray[np.int64]:
        """A unit is a group or, without groups, a sample. Each time that it is predicted again, it is another."""
        members = self.rows if self.groups is None else self.groups
        return np.unique_inverse(members + (members.max() + 1) * earlier_occurrences(self.rows))[1]

    @cached_property
    def _n_independent(self) -> int:
        return len(np.unique(self.rows if self.groups is None else self.groups))

    @cached_property
    def _quantile(self) -> float:
        if self._n_independent < 2:
            return 1e9  # One group says nothing of another.
        return float(special.stdtrit(self._n_independent - 1, 0.975))


def grid() -> NDArray[np.float64]:
    """The true values that `Design.bounded` tries."""
    return _GRID


def _exp(power: float) -> float:
    with np.errstate(over="ignore"):
        return float(np.exp(power))
