"""The progress bar of `verbose=True`."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch


@contextmanager
def progress_bar(estimator: Any, device: torch.device) -> Iterator[Callable[[float, float], None]]:
    """Yields a function that takes the share that is done and the optimality gap, and draws on standard error."""
    if not estimator.verbose:
        yield lambda done, gap: None
        return

    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

    title = f"{type(estimator).__name__} on {device}"
    columns = (BarColumn(), TaskProgressColumn(), TextColumn("gap {task.fields[gap]:.1e}"), TimeElapsedColumn())
    with Progress(title, *columns, console=Console(stderr=True), redirect_stdout=False) as bar:
        task = bar.add_task(title, total=1, gap=float("inf"))
        yield lambda done, gap: bar.update(task, completed=done, gap=gap)
