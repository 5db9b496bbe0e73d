"""Many fits on shared work."""

from torchsvm.search.running import held_out_scores, run, verdicts
from torchsvm.search.trial import Outcome, Trial

__all__ = ["Outcome", "Trial", "held_out_scores", "run", "verdicts"]
