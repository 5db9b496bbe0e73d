"""Models of sequences, in our files or in LS-GKM's. A file is known by its content, and not by its name."""

from pathlib import Path
from typing import Any

_LENGTH_BYTES = 8  # A safetensors file begins with the length of its header, and then that header, in JSON.


def is_ours(path: Path) -> bool:
    head = _head(path)
    return head[_LENGTH_BYTES - 1 :].startswith(b'\0{"')


def is_lsgkms(path: Path) -> bool:
    from torchsvm.io.files import reading

    with reading(path) as file:
        return file.read(64).lstrip().startswith("svm_type")


def read_model(path: Path) -> Any:
    """A fitted model that gives one score to a string. Of a search, it is the best."""
    from torchsvm.io.models.lsgkm import read_lsgkm
    from torchsvm.persist import load

    if not is_ours(path):
        return read_lsgkm(path)
    model = load(path)
    model = getattr(model, "best_estimator_", model)
    expansion = getattr(model, "_expansion", None)
    if expansion is None or not expansion.kernel.reads_text or expansion.kernel.reads_numbers:
        raise ValueError(
            f"{path} holds {type(model).__name__}, but no fitted model of sequences. `torchsvm peaks train` and "
            "`torchsvm gkm train` write those, and `torchsvm predict` takes models of expression."
        )
    if len(expansion.biases) > 1:
        raise ValueError(f"{path} gives {len(expansion.biases)} scores a sequence. Use it from Python, with machine=.")
    return model


def _head(path: Path) -> bytes:
    """The first bytes of a file on disk. A pipe gives its bytes only once, so it is left unread."""
    if not path.is_file():
        return b""
    with path.open("rb") as file:
        return file.read(2 * _LENGTH_BYTES)
