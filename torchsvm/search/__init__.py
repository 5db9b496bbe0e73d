"""Many fits on shared work."""

from torchsvm.search.grid import GridSearchCV
from torchsvm.search.running import held_out_scores, in_parallel, run, verdicts
from torchsvm.search.sharing import SharedSamples
from torchsvm.search.trial import Trial

__all__ = ["GridSearchCV", "SharedSamples", "Trial", "held_out_scores", "in_parallel", "run", "verdicts"]
