"""Studies whose truth is known."""

import numpy as np
import pandas as pd

FIXED = {"C": 3, "n_genes": "all", "standardize": False}  # One fit, for tests that are not about the tuning.
N_GENES = 200
_GENES = np.random.default_rng(0)
LEVELS = _GENES.normal(7, 1.5, N_GENES)
EFFECTS = np.where(np.arange(N_GENES) < 30, _GENES.choice([-1, 1], N_GENES), 0)


def named(values):
    return pd.DataFrame(values).add_prefix("GENE").add_prefix("S", axis=0)


def arrays(n_samples, seed, *, share=0.5, effect=0.6):
    """Logged intensities with a noise of 0.5, and labels. This share is "sick", and differs in the first 30 genes."""
    is_sick = np.arange(n_samples) < share * n_samples
    noise = np.random.default_rng(seed).normal(0, 0.5, (n_samples, N_GENES))
    return named(LEVELS + effect * np.outer(is_sick, EFFECTS) + noise), np.where(is_sick, "sick", "well")


def on_another_platform(X):
    """Each gene gets a gain and an offset of its own."""
    random = np.random.default_rng(99)
    return (X - LEVELS) * random.uniform(0.5, 1.5, N_GENES) + LEVELS + random.normal(0, 1, N_GENES) + 0.5 * EFFECTS


def reads(n_samples, seed, *, depth=1000):
    """Poisson counts of the same study, at about this total, and labels."""
    logs, labels = arrays(n_samples, seed, effect=1.2)
    random = np.random.default_rng(seed)
    rates = np.exp(logs).div(np.exp(logs).sum(axis=1), axis=0)
    return named(random.poisson(rates * depth * random.lognormal(0, 0.3, (n_samples, 1))).astype(float)), labels


def logged(counts, total, base=np.e):
    return np.log1p(counts.div(counts.sum(axis=1), axis=0) * total) / np.log(base)
