"""Every estimator, kernel and command, through each way in, beside its peers. No other benchmark uses these inputs."""
