"""Trains a model for each of many files of peaks, so that a bad one does not stop the rest.

This process reads the genome, whose candidate windows all files share. Workers fit and save the models.
"""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd
import torch
from joblib import Parallel, delayed

from torchsvm.persist import save
from torchsvm.runtime import CPU, choose_device, free_bytes
from torchsvm.sequences.candidates import Candidates
from torchsvm.sequences.training import Examples, Findings, train

_FILES_A_WORKER = 8  # With fewer, starting the worker takes longer than it saves.
_BYTES_A_WORKER = 2 << 30


@dataclass
class Outcome:
    """What became of one file."""

    path: Path
    findings: Findings | None = None
    error: str = ""
    warnings: list[str] = field(default_factory=list)

    @contextmanager
    def recording(self) -> Iterator[None]:
        """Keep the warnings, and any error that the file causes."""
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", UserWarning)
            try:
                yield
            except (ValueError, OSError, MemoryError) as error:
                self.error = self._naming_the_file(error)
        self.warnings += dict.fromkeys(self._naming_the_file(warning.message) for warning in caught)

    def _naming_the_file(self, message: object) -> str:
        if str(self.path) in str(message):
            return str(message)
        return f"{self.path}: {message}"

    @property
    def headline(self) -> str:
        if self.findings is None:
            return f"no model. {self.error}"
        figures = self.findings.figures
        return (
            f"AUC {figures.roc_auc:.3f} on held-out {figures.held_out}, from {figures.n_peaks:,} peaks. "
            f"Motifs: {figures.motifs or 'none'}"
        )


@dataclass(frozen=True)
class Batch:
    candidates: Candidates
    excluded: list[pd.DataFrame]
    estimator: Any
    n_folds: int | None
    folder: Path

    def run(self, files: dict[str, Path], n_jobs: int) -> Iterator[tuple[str, Outcome]]:
        """Each file's name and outcome, in order. A file is read only when a worker is nearly ready for it."""
        tasks = (self._task(name, path) for name, path in files.items())
        return zip(files, Parallel(n_jobs, return_as="generator", batch_size=1)(tasks), strict=True)

    def _task(self, name: str, path: Path) -> Any:
        outcome = Outcome(path)
        examples = None
        with outcome.recording():
            examples = Examples.read(path, self.candidates, self.excluded)
        return delayed(_finished)(outcome, examples, self.estimator, self.n_folds, self.folder / f"{name}.tsvm")


def _finished(outcome: Outcome, examples: Examples | None, estimator: Any, n_folds: int | None, path: Path) -> Outcome:
    if examples is not None:
        with outcome.recording():
            model, findings = train(estimator, examples, n_folds)
            save(model, path)
            outcome.findings = findings
    return outcome


def usual_jobs(n_files: int, device: str) -> int:
    """A small fit keeps one core busy, but not several. On a GPU, workers would only compete for its memory."""
    if choose_device(device, work=float("inf")) != CPU:
        return 1
    return max(min(torch.get_num_threads(), n_files // _FILES_A_WORKER, free_bytes(CPU) // _BYTES_A_WORKER), 1)
