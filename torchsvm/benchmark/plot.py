"""A picture of `torchsvm bench`'s times."""

from collections.abc import Sequence
from pathlib import Path

from matplotlib.figure import Figure

from torchsvm.benchmark.scaling import Row, crossovers
from torchsvm.io.files import replacing


def write_plot(rows: Sequence[Row], path: Path) -> None:
    """A panel for each job, of seconds against samples. A dotted line marks where a device starts to beat the CPU."""
    jobs = list(dict.fromkeys(row.job for row in rows))
    devices = list(dict.fromkeys(row.device for row in rows))
    figure = Figure(figsize=(3 * len(jobs), 3.2), layout="constrained")
    axes = figure.subplots(1, len(jobs), squeeze=False)[0]
    for ax, job in zip(axes, jobs, strict=True):
        for device in devices:
            series = [row for row in rows if row.job == job and row.device == device]
            sizes = [row.samples for row in series]
            [line] = ax.loglog(sizes, [row.seconds for row in series], "o-", label=device)
            crossover = crossovers(rows, device).get(job)
            if crossover:
                ax.axvline(crossover, color=line.get_color(), linestyle=":")
        # Every device's rows have the same sizes and the same times for scikit-learn, so the last device's will do.
        peer_sizes = [row.samples for row in series if row.peer_seconds]
        peer_seconds = [row.peer_seconds for row in series if row.peer_seconds]
        ax.loglog(peer_sizes, peer_seconds, "s--", color="0.5", label="scikit-learn")
        ax.set(title=job, xlabel="Samples")
        ax.set_xticks(sizes, [f"{size:,}" for size in sizes])
        ax.set_xticks([], minor=True)
    axes[0].set_ylabel("Seconds")
    axes[0].legend()
    with replacing(path) as draft:
        figure.savefig(draft)
