"""Sets each call beside its fastest peer's."""

from typing import Any

from bench.interfaces import atlas, commands, estimators, kernels, peaks, research
from bench.interfaces.case import OURS, times
from bench.interfaces.inputs import SIZES

CASES = {case.name: case for group in (estimators, kernels, commands, atlas, peaks, research) for case in group.CASES}
Record = dict[str, Any]
Times = dict[tuple[str, str, str], float]

_INTRODUCTION = """\
# The time of every call

`python -m bench.interfaces` writes this page, and [Benchmarks](../../docs/benchmarks.md#every-call) gives the method.
The processor was {processor}.

Each cell has torchsvm's time in milliseconds and, after the slash, the fastest peer's. The target is at most 1.1 times
the peer's time plus 10 ms. A call is timed on several types of input, and the cell shows the type that does worst
against that target, or the slowest if there is no peer. A cell that misses the target is bold, and names the type.
"""


def measure(name: str, contender: str) -> Times:
    return times(CASES[name], contender)


def compared(name: str, by_contender: dict[str, Times]) -> list[Record]:
    records = []
    for key, seconds in by_contender[OURS].items():
        peers = [(own[key], who) for who, own in by_contender.items() if who != OURS and key in own]
        peer_seconds, peer = min(peers, default=(None, None))
        where = dict(zip(("size", "way", "action"), key, strict=True))
        records.append({"case": name, **where, "seconds": seconds, "peer": peer, "peer_seconds": peer_seconds})
    return records


def over_the_limit(record: Record) -> bool:
    return _share_of_limit(record) > 1


def as_page(records: list[Record], processor: str) -> str:
    return f"{_INTRODUCTION.format(processor=processor)}\n{as_markdown(records)}\n"


def as_markdown(records: list[Record]) -> str:
    """A row for each action. A cell is the way in that comes nearest to the limit, or else the slowest."""
    lines = ["| Call | " + " | ".join(size.title() for size in SIZES) + " |", "|---" * (1 + len(SIZES)) + "|"]
    for name, action in dict.fromkeys((record["case"], _row(record)) for record in records):
        own = [record for record in records if (record["case"], _row(record)) == (name, action)]
        cells = (_cell([record for record in own if record["size"] == size]) for size in SIZES)
        lines.append(f"| {name}: {action} | {' | '.join(cells)} |")
    return "\n".join(lines)


def _row(record: Record) -> str:
    return "save, load" if record["action"] in ("save", "load") else record["action"]


def _share_of_limit(record: Record) -> float:
    return record["seconds"] / (1.1 * record["peer_seconds"] + 0.01) if record["peer"] else 0


def _cell(records: list[Record]) -> str:
    if not records:
        return ""
    worst = max(records, key=lambda record: (_share_of_limit(record), record["seconds"]))
    shown = " / ".join(_milliseconds(worst[key]) for key in ("seconds", "peer_seconds") if worst[key])
    return f"**{shown}** ({worst['way']})" if over_the_limit(worst) else shown


def _milliseconds(seconds: float) -> str:
    return f"{1000 * seconds:,.{int(seconds < 0.01)}f}"
