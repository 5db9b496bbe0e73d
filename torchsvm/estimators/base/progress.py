"""The progress bars of `verbose=True`."""

import math
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

import torch


def progress_bar(estimator: Any, device: torch.device) -> AbstractContextManager[Callable[..., None]]:
    return progress(f"{type(estimator).__name__} on {device}", is_shown=bool(estimator.verbose))


@contextmanager
def progress(title: str, *, is_shown: bool) -> Iterator[Callable[..., None]]:
    """Yields a function that takes the share that is done and any optimality gap, and draws on standard error."""
    if not is_shown:
        yield lambda done, gap=None: None
        return

    from rich.console import Console
    from rich.progress import (
        BarColumn,
        Progress,
        TaskProgressColumn,
        TextColumn,
        TimeElapsedColumn,
        TimeRemainingColumn,
    )

    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TextColumn("{task.fields[remark]}", markup=False),
        TimeElapsedColumn(),
        TextColumn("so far,"),
        TimeRemainingColumn(),
        TextColumn("left"),
    )
    # The speed is averaged over the whole job, since a pass over a large file may be longer than rich's usual window.
    with Progress(*columns, console=Console(stderr=True), redirect_stdout=False, speed_estimate_period=math.inf) as bar:
        task = bar.add_task(title, total=1, remark="")

        def report(done: float, gap: float | None = None) -> None:
            remark = "" if gap is None else f"gap {gap:.1e}"
            bar.update(task, completed=done, remark=remark)

        yield report
