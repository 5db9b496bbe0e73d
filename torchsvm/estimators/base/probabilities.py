"""What follows from a classifier's logits, (samples, classes), whichever model they come from."""

import torch
from torch import Tensor


def as_logits(scores: Tensor) -> Tensor:
    """A single score is the second class's logit over the first's."""
    if scores.shape[1] == 1:
        return torch.cat([torch.zeros_like(scores), scores], 1)
    return scores


def log_odds(logits: Tensor) -> Tensor:
    """log(p / (1 - p)) of each class, or of the second of two. It stays finite where p rounds to 1."""
    if logits.shape[1] == 2:
        return logits[:, 1] - logits[:, 0]
    is_top = torch.zeros_like(logits, dtype=torch.bool).scatter_(1, logits.argmax(1, keepdim=True), True)
    log_p = logits.log_softmax(1)
    # Only the most probable class can have a p near 1. Its 1 - p is found as the sum of the other classes' p.
    log_rest_of_top = log_p.masked_fill(is_top, -torch.inf).logsumexp(1, keepdim=True)
    log_rest = torch.log1p(-log_p.masked_fill(is_top, -1).exp())
    return log_p - torch.where(is_top, log_rest_of_top, log_rest)
