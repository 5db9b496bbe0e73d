"""A picture of `torchsvm bench`'s times."""

from collections.abc import Sequence
from pathlib import Path

from matplotlib.figure import Figure

from torchsvm.benchmark.scaling import Row, crossovers
from torchsvm.io.files import replacing


def write_plot(rows: Sequence[Row], path: Path) -> None:
    jobs, devices = (list(dict.fromkeys(getattr(row, name) for row in rows)) for name in ("job", "device"))
    figure = Figure(figsize=(3 * len(jobs), 3.2), layout="constrained")
    axes = figure.subplots(1, len(jobs), squeeze=False)[0]
    for ax, job in zip(axes, jobs, strict=True):
        for device in devices:
            own = [row for row in rows if (row.job, row.device) == (job, device)]
            [line] = ax.loglog([row.samples for row in own], [row.seconds for row in own], "o-", label=device)
            if size := crossovers(rows, device).get(job):
                ax.axvline(size, color=line.get_color(), linestyle=":")
        times = [(row.samples, row.peer_seconds) for row in own if row.peer_seconds]
        ax.loglog([size for size, _ in times], [time for _, time in times], "s--", color="0.5", label="scikit-learn")
        ax.set(title=job, xlabel="Samples")
        ax.set_xticks(sizes := [row.samples for row in own], [f"{size:,}" for size in sizes])
        ax.set_xticks([], minor=True)
    axes[0].set_ylabel("Seconds")
    axes[0].legend()
    with replacing(path) as draft:
        figure.savefig(draft)
