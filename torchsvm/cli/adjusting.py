"""The options that say what to do about new samples that are shifted, or on another scale."""

import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any

from torchsvm.cli import console
from torchsvm.cli.inputs import Study, read_data, read_study
from torchsvm.cli.options import option
from torchsvm.cli.reading import Labelling, Reading

_ADJUST = "Match each gene's mean and spread in DATA to the training samples'. For another platform or laboratory."
_PRIORS = "The classes' shares in DATA, as A=0.3,B=0.7, for --adjust. By default, those in training."
_CHECK_SCALE = "Refuse data on another scale than the model's, and a cohort whose shift would decide its calls."
_PANEL = "Other cohorts"


@dataclass(frozen=True)
class Adjusting:
    adjust: Annotated[bool, option(_PANEL, _ADJUST, "--adjust")] = False
    priors: Annotated[str | None, option(_PANEL, _PRIORS)] = None
    check_scale: Annotated[bool, option(_PANEL, _CHECK_SCALE)] = True

    def model_for(self, model: Any, data: Any) -> Any:
        """The model to give this data to: the one that was loaded, or a copy that is adjusted."""
        from torchsvm import ExpressionClassifier

        if self.priors is not None and not self.adjust:
            raise ValueError("--priors gives the classes' shares for --adjust. Add that too.")
        if not isinstance(model, ExpressionClassifier):
            if self.adjust:
                raise ValueError("Only a model from `torchsvm train`, an ExpressionClassifier, can be adjusted.")
            return model
        model.set_params(check_scale=self.check_scale)
        if not self.adjust:
            return model
        adjusted = model.adjusted_to(data, self._shares())
        console.say(adjusted.notes_[-1:])
        return adjusted

    def _shares(self) -> dict[str, float] | None:
        if self.priors is None:
            return None
        shares = {}
        # A comma parts two classes only after a share, since a name such as "CD4, naive" may hold one too.
        for part in re.split(r"(?<=\d),(?=.*=)", self.priors):
            name, _, share = part.rpartition("=")
            name = name.strip()
            if not name or name in shares or not re.fullmatch(r"\d+\.?\d*|\.\d+", share.strip()):
                raise ValueError(f"--priors must give each class's share once, as A=0.3,B=0.7. It has {part!r}.")
            shares[name] = float(share)
        return shares


def read_for(model: Any, path: Path, reading: Reading) -> Any:
    """New samples for a model. One that was not trained on centred values gets them as they were before that."""
    if wants_uncentred(model):
        reading = _uncentred(path, reading)
    return read_data(path, reading, model=model, backed=takes_backed_rows(model))


def read_labelled(path: Path, reading: Reading, labelling: Labelling, *, uncentred: bool, backed: bool = True) -> Study:
    """A study, if it has to be `uncentred` as its values were before any centring."""
    if uncentred:
        reading = _uncentred(path, reading)
    return read_study(path, reading, labelling, backed=backed)


def takes_backed_rows(model: Any) -> bool:
    return hasattr(model, "_preparation")


def wants_uncentred(model: Any) -> bool:
    return hasattr(model, "_preparation") and not model._preparation.scale.has_negatives


def _uncentred(path: Path, reading: Reading) -> Reading:
    """The same reading or, for an h5ad file whose `.X` has been centred, as by `scanpy.pp.scale`, that of `.raw`."""
    import h5py

    from torchsvm.io.expression import hdf5
    from torchsvm.io.expression.formats.h5ad import is_centred

    if reading.layer is not None or not path.is_file() or not h5py.is_hdf5(path):
        return reading
    with hdf5.opened(path, path) as root:
        has_raw = "raw/X" in root
    if not (has_raw and is_centred(path)):
        return reading
    console.say(["The values in .X have been centred, which other data sets cannot match, so .raw is read."])
    return replace(reading, layer="raw")
