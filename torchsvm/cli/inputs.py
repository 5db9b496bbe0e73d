"""Reads what a command was given, and says what it found."""

import warnings
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from torchsvm.cli.console import say
from torchsvm.cli.reading import Labelling, Reading


@dataclass(frozen=True)
class Study:
    data: Any
    target: str | None
    groups: Any
    notes: list[str]
    network: Any

    @property
    def y(self) -> Any:
        return self.data.obs[self.target].values


def read_data(
    path: Path,
    reading: Reading,
    labels: Path | None = None,
    columns: Sequence[str] = (),
    model: Any = None,
    *,
    backed: bool = False,
) -> Any:
    from torchsvm import read
    from torchsvm.io.networks.nodes import NO_GENES, read_nodes

    if list(getattr(model, "feature_names_in_", ())) == NO_GENES:
        return read_nodes(path)
    options = asdict(reading)
    annotations = [*columns, *(options.pop("ignore") or ())]
    genes = getattr(model, "feature_names_in_", ())
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Dropped")  # It is among the notes.
        data = read(path, labels, annotations=annotations, genes=genes, backed=backed, **options)
    say(data.uns["notes"])
    return data


def read_study(
    path: Path, reading: Reading, labelling: Labelling, *, needs_target: bool = True, backed: bool = False
) -> Study:
    from torchsvm.expression.design import labelled, matching
    from torchsvm.io.expression.labels import column_named
    from torchsvm.io.networks.nodes import holds_only_nodes, read_nodes

    conditions = [condition.partition("=")[::2] for condition in labelling.where or ()]
    named = [name for name in (labelling.target, labelling.groups, *(name for name, _ in conditions)) if name]
    if labelling.network and holds_only_nodes(path, named):
        data = read_nodes(path, labelling.labels)
        say(data.uns["notes"])
    else:
        data = read_data(path, reading, labelling.labels, named, backed=backed)
    before = data.uns["notes"]
    notes = list[str]()
    for name, value in conditions:
        data = matching(data, column_named(data.obs, name, "--where"), value, notes)
    groups = labelling.groups and column_named(data.obs, labelling.groups, "--groups")
    try:
        target = column_named(data.obs.drop(columns=groups or []), labelling.target, "--target")
    except ValueError:
        if needs_target or labelling.target:
            raise
        target = None
    if target:
        data = labelled(data, target, notes)
    network = labelling.network and network_of(data, labelling.network, notes)
    say(notes)
    return Study(data, target, data.obs[groups].to_numpy() if groups else None, [*before, *notes], network)


def network_of(data: Any, path: Path, notes: list[str]) -> Any:
    from torchsvm import read_network
    from torchsvm.expression.nodes import nodes_of
    from torchsvm.kernels.graphs import Network

    edges = read_network(path, nodes=data.obs_names)
    notes += edges.attrs["notes"]
    nodes_of(data, network := Network.of(edges))
    return network


def load_model(path: Path, device: str = "auto") -> Any:
    """A fitted one, or a search's best, set to run on `device`."""
    from sklearn.utils.validation import check_is_fitted

    from torchsvm import load
    from torchsvm.runtime import choose_device

    choose_device(device, work=0)
    model = load(path)
    model = getattr(model, "best_estimator_", model)
    if not hasattr(model, "predict"):
        raise ValueError(f"{path} holds a {type(model).__name__}, which does not predict.")
    check_is_fitted(model)
    return model.set_params(**{name: device for name in model.get_params() if name.rpartition("__")[2] == "device"})
