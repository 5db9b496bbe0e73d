"""One fit across the processes that `torchrun` starts."""
