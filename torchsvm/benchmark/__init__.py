"""The timing harness, for `torchsvm bench` and for bench/. It loads torch late, so that a peer runs without it."""
